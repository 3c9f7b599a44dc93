"""The gate on a batch refuses what a validation of the whole graph would, and reads little to do so."""

import random
from collections.abc import Iterable
from itertools import islice

import pyoxigraph as ox
import pytest

from benchmarks.lineage import Estate
from kg.gate.validator import Validator
from kg.index.embedded import EmbeddedIndex
from kg.model.findings import Finding, Severity
from kg.rdf.terms import Triple, term
from kg.shacl.engine import stored_triples
from kg.shacl.graphs import StoredGraph
from kg.sparql.protocol import Row
from tests.gate.support import HEAD, lineage, mutation, store_of, turtle, violations

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(12))
def test_a_write_is_refused_exactly_when_the_whole_graph_would_be(seed: int) -> None:
    chance, validator, graph = random.Random(seed), Validator(), set(lineage())
    standing = set(validator.validate_store(store := store_of(graph)).findings)
    verdicts = set()
    for _ in range(20):
        added, removed = mutation(chance, graph)
        if chance.random() < 0.3:
            more, fewer = mutation(chance, graph - removed | added)
            added, removed = added - fewer | more, removed | fewer
        found = set(validator.check_write(store, added, removed))
        whole = set(validator.validate_store(after := store_of(graph - removed | added)).findings)
        assert violations(found) == violations(whole), (added, removed)
        assert _keys(whole) - _keys(standing) <= _keys(found) <= _keys(whole), (added, removed)
        verdicts.add(not violations(found))
        if not violations(found):
            graph, store, standing = graph - removed | added, after, whole
    assert verdicts == {True, False}


@pytest.mark.parametrize("stored", [3, 49, 50, 300])
def test_many_nodes_are_found_in_a_store_of_any_size(stored: int) -> None:
    subjects, objects = ([f"<urn:{side}:{n}>" for n in range(stored)] for side in "so")
    graph = StoredGraph(store_of({(s, "<urn:p>", o) for s, o in zip(subjects, objects, strict=True)}))
    nodes = {*subjects[1:], *objects[1:], *(f"<urn:new:{n}>" for n in range(500))}
    assert graph.mentioned(nodes, as_subjects=True) == set(subjects[1:])
    assert graph.mentioned(nodes, as_subjects=False) == set(objects[1:])


def _keys(findings: Iterable[Finding]) -> set[tuple[str | None, str]]:
    return {(finding.focus, finding.message) for finding in findings}


class Meter:
    """A store that counts the rows that it returns."""

    def __init__(self, store: EmbeddedIndex) -> None:
        self._store, self.rows = store, 0

    def select(self, query: str) -> list[Row]:
        rows = list(self._store.select(query))
        self.rows += len(rows)
        return rows

    def ask(self, query: str) -> bool:
        return self._store.ask(query)

    def construct(self, query: str) -> Iterable[ox.Triple]:
        raise AssertionError("the whole store was read")


def _history(days: int) -> tuple[set[Triple], list[Triple]]:
    *past, today = islice(Estate(seed=1, pipelines=1, tasks=3, columns=2).batches(), days + 1)
    return {triple for batch in past for triple in batch}, today


def test_a_write_reads_no_more_as_history_grows() -> None:
    rows = []
    for days in (30, 120):
        past, today = _history(days)
        meter = Meter(store_of(past))
        assert not Validator().check_write(meter, today, [])
        rows.append(meter.rows)
    assert rows[1] <= 1.5 * rows[0]


def test_a_join_through_a_hub_is_followed_from_the_new_triples_alone() -> None:
    shapes = """:S sh:targetClass :Closed ; sh:sparql [
        lin:scope ( [ sh:inversePath :in ] [ sh:inversePath :into ] ) ;
        sh:select 'SELECT $this { ?part <urn:x:in> $this . ?edge <urn:x:into> ?part }' ] ."""
    validator = Validator([HEAD + shapes])
    meter = Meter(store_of(turtle(":hub a :Closed . " + " ".join(f":p{n} :in :hub ." for n in range(300)))))
    assert not validator.check_write(meter, turtle(":new :in :hub ."), [])
    assert meter.rows < 50
    assert violations(validator.check_write(meter, turtle(":new :in :hub . :edge :into :new ."), []))


DERIVATION = """
    :S sh:targetSubjectsOf :from ; sh:sparql [
        lin:scope :from , ( [ sh:inversePath :end ] [ sh:alternativePath ( :start :sound ) ] ) ;
        lin:witness [ rdf:predicate :from ; rdf:subject :end ; rdf:object :start ] ;
        sh:select '''PREFIX : <urn:x:> SELECT $this ?value {
            $this :from ?value FILTER NOT EXISTS { ?e :end $this ; :start ?value ; :sound true } }''' ] .
"""


def _edges(count: int, sound: set[int]) -> list[Triple]:
    lines = [f":e{n} :end :b ; :start :a ; :sound {str(n in sound).lower()} ." for n in range(count)]
    return turtle(" ".join([":b :from :a .", *lines]))


def test_one_witness_among_many_is_enough_and_is_found_early() -> None:
    meter = Meter(store_of(_edges(500, sound=set(range(500)))))
    assert not Validator([HEAD + DERIVATION]).check_write(meter, [], turtle(":e7 :sound true ."))
    assert meter.rows < 200


@pytest.mark.parametrize("last", [0, 41, 99])
def test_the_search_for_a_witness_goes_on_to_the_last_candidate(last: int) -> None:
    validator, removed = Validator([HEAD + DERIVATION]), turtle(":e7 :sound true .")
    assert not validator.check_write(store_of(_edges(100, sound={7, last})), [], removed)
    assert violations(validator.check_write(store_of(_edges(100, sound={7})), [], removed))


@pytest.mark.parametrize("last", [0, 41, 99])
def test_a_hub_is_read_to_the_end_where_no_witness_turns_up(last: int) -> None:
    shapes = """:S sh:targetNode :hub ; sh:property [ sh:path ( [ sh:inversePath :in ] :ok ) ; sh:minCount 1 ] ."""
    members = turtle(" ".join(f":m{n} :in :hub ." for n in range(100)))
    validator, removed = Validator([HEAD + shapes]), turtle(":m7 :ok true .")
    assert not validator.check_write(store_of(members + removed + turtle(f":m{last} :ok true .")), [], removed)
    assert violations(validator.check_write(store_of(members + removed), [], removed))


def test_a_warning_is_reported_by_the_write_that_brings_it_about() -> None:
    first, second = islice(Estate(seed=1, pipelines=1, tasks=1, columns=1).batches(), 2)
    (warning,) = Validator().check_write(EmbeddedIndex(), first, [])
    assert (warning.rule, warning.severity, warning.label) == (
        "boundary-cause",
        Severity.WARNING,
        "raw.source_0",
    )
    assert Validator().check_write(store_of(first), second, []) == []


def test_the_store_is_not_written() -> None:
    store = store_of(lineage())
    assert Validator().check_write(store, turtle(":r a lin:Run ."), lineage()[:20])
    assert set(stored_triples(store)) == set(lineage())


def test_a_literal_is_judged_before_the_store_rewrites_it() -> None:
    (finding,) = Validator().check_write(EmbeddedIndex(), turtle(':a :p "300"^^xsd:byte .'), [])
    assert (finding.rule, finding.focus) == ("well-formed-literal", "urn:x:a")


def test_another_spelling_of_a_stored_value_is_no_second_value() -> None:
    attempt = next(s for s, p, o in lineage() if p == term("lin:sequence") and o.startswith('"1"'))
    added = turtle(f'{attempt} lin:sequence "01"^^xsd:integer .')
    assert Validator().check_write(store_of(lineage()), added, []) == []


WHOLE_GRAPH = {
    "a constraint without a scope": (
        """:S sh:targetClass :C ; sh:sparql [
            sh:select 'SELECT $this { $this a ?c . ?any <urn:x:bans> ?c }' ] .""",
        ":a a :C .",
        ":far :bans :C .",
    ),
    "a shape that only pySHACL runs": (
        ':S sh:targetClass :C ; sh:property [ sh:path ( :p :q ) ; sh:pattern "^(?!x)" ] .',
        ":a a :C ; :p :b .",
        ':b :q "x" .',
    ),
    "a new subclass": (
        ":S sh:targetClass :C ; sh:property [ sh:path :p ; sh:minCount 1 ] .",
        ":a a :D .",
        ":D rdfs:subClassOf :C .",
    ),
    "a stored blank node on the way": (
        ":S sh:targetClass :C ; sh:property [ sh:path ( :p :p :q ) ; sh:maxCount 0 ] .",
        ":a a :C ; :p [ :p :b ] .",
        ":b :q 1 .",
    ),
    "a class that is a blank node": (
        ":S sh:targetClass :C ; sh:property [ sh:path :p ; sh:maxCount 0 ] .",
        ":a a [ rdfs:subClassOf :C ] .",
        ":a :p 1 .",
    ),
}


@pytest.mark.parametrize("case", WHOLE_GRAPH)
def test_what_has_no_neighbourhood_is_still_enforced(case: str) -> None:
    shapes, stored, added = WHOLE_GRAPH[case]
    validator, store = Validator([HEAD + shapes]), store_of(turtle(stored))
    assert validator.check_write(store, turtle(":other :thing 1 ."), []) == []
    assert [finding.focus for finding in validator.check_write(store, turtle(added), [])] == ["urn:x:a"]
    assert not validator.validate_store(store_of(turtle(stored + added))).conforms
