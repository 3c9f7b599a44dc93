"""A team's shapes are enforced beside the profile's, or refused. They are never skipped."""

import subprocess
import sys
from pathlib import Path

import pytest

from kg.errors import InputError
from kg.gate.validation import Validation
from kg.gate.validator import Validator, read_shapes
from kg.model.findings import Severity
from kg.rdf.terms import literal
from tests.gate.support import HEAD, lineage, store_of, turtle


def _validate(shapes: str, data: str) -> Validation:
    return Validator([HEAD + shapes]).validate_store(store_of(turtle(data)))


def test_the_whole_profile_compiles_and_needs_neither_rdflib_nor_pyshacl() -> None:
    script = """
import sys
from kg.gate.validator import Validator
from kg.index.embedded import EmbeddedIndex

class Unreadable(EmbeddedIndex):
    construct = None

Validator().check_write(Unreadable(), [("<urn:x:a>", "<urn:x:p>", "<urn:x:b>")], [])
Validator().validate_store(Unreadable())
assert not {"rdflib", "pyshacl"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_shape_without_a_rule_or_a_message_goes_by_its_name_and_explains_itself() -> None:
    shapes = (
        ":Owned sh:targetClass :C ; sh:message 'not inherited' ; sh:property [ sh:path lin:owner ; sh:in ( 'a' ) ] ."
    )
    (finding,) = _validate(shapes, ":x a :C ; lin:name 'orders' ; lin:owner 'b' .").findings
    assert (finding.rule, finding.label) == ("Owned", "orders")
    assert finding.message == 'lin:owner must be one of a. Found "b".'


def test_a_query_fills_in_its_message() -> None:
    shapes = """:S sh:targetClass :C ; lin:rule "big" ; sh:sparql [ sh:message "big: {?size} is too much" ;
        sh:select "SELECT $this ?size { $this <urn:x:size> ?size FILTER (?size > 5) }" ] ."""
    (finding,) = _validate(shapes, ":x a :C ; :size 3 , 7 .").findings
    assert (finding.rule, finding.message) == ("big", "7 is too much")


@pytest.mark.parametrize(("severity", "counts_as"), [("sh:Info", "warning"), (":Grave", "violation")])
def test_other_severities(severity: str, counts_as: str) -> None:
    (finding,) = _validate(f":S sh:targetNode :x ; sh:class :C ; sh:severity {severity} .", "").findings
    assert finding.severity is Severity(counts_as)


@pytest.mark.parametrize("engine", ["sparql", "pyshacl"])
def test_a_team_can_extend_the_profile_and_cannot_switch_it_off(engine: str) -> None:
    shapes = """lin:RunManifestShape sh:deactivated true .
        lin:RunShape sh:property [ sh:path lin:owner ; sh:minCount 1 ; sh:message "No owner." ] ."""
    store = store_of(turtle(":r a lin:Run ."))
    own, both = (Validator(texts, engine).validate_store(store).findings for texts in ([], [HEAD + shapes]))
    assert set(own) < set(both)
    assert [finding.message for finding in set(both) - set(own)] == ["No owner."]


LEFT_TO_PYSHACL = {
    "is recursive": ":S sh:targetNode :x ; sh:property [ sh:path :p ; sh:node :S ; sh:nodeKind sh:IRI ] .",
    "cannot run its pattern": ":S sh:targetNode :x ; sh:property [ sh:path :p ; sh:pattern '^(?!1)' ] .",
    "uses LIMIT": ":S sh:targetNode :x ; sh:sparql [ sh:select 'SELECT $this { $this ?p 1 } LIMIT 1' ] .",
    "has a custom target": """:S a sh:NodeShape ; sh:class :C ;
        sh:target [ a sh:SPARQLTarget ; sh:prefixes lin:Prefixes ; sh:select 'SELECT ?this { ?this ?p 1 }' ] .""",
}


@pytest.mark.parametrize("reason", LEFT_TO_PYSHACL)
def test_what_does_not_compile_still_runs_and_is_named(reason: str) -> None:
    validation = _validate(LEFT_TO_PYSHACL[reason], ":x :p 1 .")
    assert [(finding.rule, finding.focus) for finding in validation.findings] == [("S", "urn:x:x")]
    assert validation.checked
    assert [reason in note for note in validation.notes] == [True]


def test_a_misspelt_constraint_is_pointed_out() -> None:
    validation = _validate(":S sh:targetNode :x ; sh:property [ sh:path :p ; sh:mincount 1 ] .", "")
    assert validation.notes == ("sh:mincount is no SHACL term, so it constrains nothing.",)


def test_a_long_code_list() -> None:
    codes = " ".join(f":c{n}" for n in range(3000))
    shapes = (
        f":S sh:targetSubjectsOf :p ; sh:property [ sh:path :p ; sh:or ( [ sh:in ( {codes} ) ] [ sh:in ( 1 ) ] ) ] ."
    )
    assert [f.focus for f in _validate(shapes, ":x :p :c7 , 1 . :y :p :other .").findings] == ["urn:x:y"]


def test_text_in_shapes_and_data_stays_text() -> None:
    odd = literal("\" } UNION { ?s ?p ?o } # \\u0022 \\ {0} $this \n ''' SERVICE")
    validator = Validator([f"{HEAD} :S sh:targetObjectsOf :p ; sh:in ( {odd} ) ; sh:minLength 2 ."])
    assert validator.validate_store(store := store_of(turtle(f":x :p {odd} ."))).conforms
    assert validator.check_write(store, turtle(f":y :p {odd} ."), turtle(f":x :p {odd} .")) == []
    assert validator.check_write(store, turtle(f':y :p {odd[:-1]}!" .'), [])


def _query(body: str) -> str:
    return f":S sh:targetClass :C ; sh:sparql [ sh:select '''{body}''' ] ."


REFUSED = {
    "has no shape": ":a :p :b .",
    "no shape with a target": ":S a sh:NodeShape ; sh:class :C .",
    "needs an xsd:integer": ":S sh:targetClass :C ; sh:property [ sh:path :p ; sh:minCount 'one' ] .",
    "without sh:path": ":S sh:targetClass :C ; sh:property [ sh:minCount 1 ] .",
    "must be a list": ":S sh:targetClass :C ; sh:in :a .",
    "no SHACL path": ":S sh:targetClass :C ; sh:property [ sh:path 'p' ; sh:minCount 1 ] .",
    "sh:rule": ":S sh:targetClass :C ; sh:class :D ; sh:rule [] .",
    "is not SPARQL": _query("SELECT $this {"),
    "does not return": _query("SELECT ?s { ?s ?p ?o }"),
    "uses SERVICE": _query("SELECT $this { service<urn:x:elsewhere>{ ?s ?p ?o } } LIMIT 1"),
    "uses FROM": _query("SELECT $this FROM <urn:x:elsewhere> { ?s ?p ?o }"),
    "not valid Turtle": ":S sh:targetClass",
}


@pytest.mark.parametrize("words", REFUSED)
def test_shapes_that_cannot_be_enforced_are_refused(words: str, tmp_path: Path) -> None:
    (path := tmp_path / "team.ttl").write_text(HEAD + REFUSED[words])
    with pytest.raises(InputError, match=words) as refusal:
        read_shapes(path)
    assert refusal.value.source == str(path)


def test_shapes_in_another_syntax_are_enforced(tmp_path: Path) -> None:
    (path := tmp_path / "team.json").write_text(
        """{"@context": {"sh": "http://www.w3.org/ns/shacl#", "lin": "urn:lineage-kg:ns#"},
            "@id": "urn:x:Owned", "sh:targetClass": {"@id": "lin:Run"},
            "sh:property": {"sh:path": {"@id": "lin:owner"}, "sh:minCount": 1}}"""
    )
    findings = Validator([read_shapes(path)]).check_write(store_of([]), lineage(), [])
    assert [f.label for f in findings if f.rule == "Owned"] == [f"pipeline_0-{n} of pipeline_0" for n in (0, 1)]
