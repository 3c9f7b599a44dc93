"""Random shapes on random graphs: SPARQL, the walk over files, the gate on a write and pySHACL agree."""

import random
from collections.abc import Iterable

import pytest

from kg.rdf.terms import Triple
from kg.shacl import writes
from kg.shacl.checks import Outcome
from kg.shacl.engine import Engine
from kg.shacl.graphs import MemoryGraph
from kg.shacl.shapes import ShapesGraph
from tests.gate.support import store_of, turtle

NODES, PROPERTIES, CLASSES = [":a", ":b", ":c", ":d", ":e"], [":p", ":q", ":r"], [":C", ":D"]
LITERALS = ["1", "2", '"ab"', '"b"@en', '"c"@en']
# Each query with its scope. Between them they take every form that the compiler restates.
QUERIES = {
    "$this :p ?x FILTER NOT EXISTS { ?x :q ?y ; :r ?z }": "( :p [ sh:alternativePath ( :q :r ) ] )",
    "$this :p ?x FILTER NOT EXISTS { ?y :q $this ; :r ?z FILTER (sameTerm(?z, ?x)) }": (
        ":p , ( [ sh:inversePath :q ] :r )"
    ),
    "FILTER NOT EXISTS { $this :p ?x , ?y FILTER (!sameTerm(?x, ?y)) FILTER NOT EXISTS { ?x :q ?z } }": ("( :p :q )"),
    "FILTER EXISTS { ?y :r ?z . ?x :q ?y . $this :p ?x }": "( :p :q :r )",
    "$this :p ?x . ?y :q ?x FILTER NOT EXISTS { ?y :r ?z }": "( :p [ sh:inversePath :q ] :r )",
    "$this :p ?x . ?x :p ?y ; a :D FILTER EXISTS { ?y :q :a }": "( :p [ sh:alternativePath ( rdf:type ( :p :q ) ) ] )",
    "?x :q $this , ?y . ?y :q ?y": "( [ sh:inversePath :q ] :q :q )",
    "$this :p+ ?x . ?x ^:q/:r ?y": "( [ sh:oneOrMorePath :p ] [ sh:inversePath :q ] :r )",
    "{ $this :p :a } UNION { FILTER ($this = :b) }": ":p",
    "OPTIONAL { $this :q ?x } FILTER (!BOUND(?x))": ":q",
}


class Maker:
    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.pick = self.chance.choice

    def triples(self, count: int) -> set[Triple]:
        pick = self.pick
        facts = [
            f"{pick(NODES)} a {pick(CLASSES)} ."
            if self.chance.random() < 0.25
            else f"{pick(NODES)} {pick(PROPERTIES)} {pick(NODES * 2 + LITERALS)} ."
            for _ in range(count)
        ]
        return set(turtle(" ".join(facts)))

    def path(self, depth: int = 2) -> str:
        if depth == 0 or self.chance.random() < 0.5:
            return self.pick([*PROPERTIES, f"[ sh:inversePath {self.pick(PROPERTIES)} ]"])
        a, b = self.path(depth - 1), self.path(depth - 1)
        repeated = [f"[ sh:{kind}Path {a} ]" for kind in ("zeroOrMore", "oneOrMore", "zeroOrOne")]
        return self.pick([f"( {a} {b} )", f"[ sh:alternativePath ( {a} {b} ) ]", self.pick(repeated)])

    def constraint(self, depth: int, has_path: bool) -> str:
        pick = self.pick
        options = [
            f"sh:class {pick(CLASSES)}",
            f"sh:in ( {pick(NODES)} {pick(NODES)} {pick(LITERALS)} )",
            f"sh:hasValue {pick(NODES + LITERALS)}",
            f"sh:{pick(['equals', 'disjoint'])} {pick(PROPERTIES)}",
            pick(["sh:datatype xsd:integer", "sh:nodeKind sh:IRI", 'sh:languageIn ( "en" )']),
            pick(["sh:minInclusive 2", 'sh:pattern "b$"', "sh:maxLength 1"]),
        ]
        if has_path:
            options += [f"sh:{end}Count {pick([0, 1, 1, 2])}" for end in ("min", "max")] * 2
            options.append("sh:uniqueLang true")
        else:
            options.append(self.query())
            options.append("sh:closed true ; sh:ignoredProperties ( rdf:type :p :q )")
        if depth and self.chance.random() < 0.7:
            a, b = self.shape(depth - 1), self.shape(depth - 1)
            options = [f"sh:not {a}", f"sh:{pick(['or', 'or', 'and', 'xone'])} ( {a} {b} )"]
            options += [
                f"sh:node {self.shape(depth - 1, False)}",
                f"sh:property {self.shape(depth - 1, True)}",
            ]
            if has_path:
                options.append(f"sh:qualifiedValueShape {a} ; sh:qualified{pick(['Min', 'Max'])}Count {pick([1, 2])}")
        return pick(options)

    def query(self) -> str:
        query = self.pick(list(QUERIES))
        select = f"PREFIX : <urn:x:> SELECT $this WHERE {{ {query} }}"
        return f'sh:sparql [ lin:scope {QUERIES[query]} ; sh:select "{select}" ]'

    def shape(self, depth: int, has_path: bool | None = None) -> str:
        has_path = self.chance.random() < 0.6 if has_path is None else has_path
        return f"[ {f'sh:path {self.path()} ;' if has_path else ''} {self.constraint(depth, has_path)} ]"

    def shapes(self) -> str:
        targets = ["Class :C", "SubjectsOf :p", "ObjectsOf :q", "Node :a , :absent"]
        body = self.query() if self.chance.random() < 0.2 else self.shape(self.pick([0, 1, 2, 3]))[1:-1]
        return f"[ sh:target{self.pick(targets)} ; {body} ] ."


def _rows(outcomes: Iterable[Outcome]) -> set[tuple[str | None, ...]]:
    return {(o.focus, o.value, o.origin.shape, o.origin.component) for o in outcomes}


def agree(seed: int) -> None:
    maker = Maker(seed)
    text = maker.shapes()
    shapes = ShapesGraph(turtle(text))
    engine, graph = Engine(shapes), maker.triples(maker.pick([4, 10, 20]))
    (program,) = engine.programs()
    assert not program.uncompiled
    before = _rows(engine.on_store(store := store_of(graph))[0])
    assert before == _rows(Engine(shapes, compiled=False).on_memory(MemoryGraph(graph))[0]), text
    assert before == _rows(engine.on_memory(MemoryGraph(graph))[0]), text
    for _ in range(6):
        added = maker.triples(maker.pick([0, 1, 3, 6]))
        removed = set(maker.chance.sample(sorted(graph), maker.pick([0, 1, 1]))) - added
        after = _rows(engine.on_memory(MemoryGraph(graph - removed | added))[0])
        outcomes = engine.on_write(store, writes.overlay(store, MemoryGraph(added), MemoryGraph(removed)))
        assert outcomes is not None
        # A focus node that failed a check before need not be reported for it again.
        standing = {(focus, *check) for focus, _, *check in before}
        new = {row for row in after if (row[0], *row[2:]) not in standing}
        assert new <= _rows(outcomes) <= after, (text, graph, added, removed)


@pytest.mark.parametrize("batch", range(10))
def test_all_ways_of_running_a_shape_agree(batch: int) -> None:
    for seed in range(batch * 60, (batch + 1) * 60):
        agree(seed)
