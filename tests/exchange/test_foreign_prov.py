"""Someone else's PROV is a claim: it lands as declared edges, and what is not understood is counted."""

import hashlib
import json

import pytest
import rdflib

import kg
from kg.model.findings import Severity
from tests.exchange.support import PREFIXES, harvest
from tests.support import pairs, public, stored_bytes

pytestmark = pytest.mark.held


def found(store):
    return sorted((edge.source.name, edge.target.name) for edge in store.edges().edges)


@pytest.mark.parametrize(
    "text",
    [
        ":b prov:wasDerivedFrom :a .",
        ":b prov:wasRevisionOf :a .",
        ":b prov:hadPrimarySource :a .",
        ":a prov:hadDerivation :b .",
        ":b prov:qualifiedDerivation [ a prov:Derivation ; prov:entity :a ] .",
        ":b prov:qualifiedQuotation :q . :q prov:entity :a . :b prov:wasQuotedFrom :a .",
        ":a a prov:Entity . :b a prov:Entity ; prov:wasInfluencedBy :a .",
        ":a a prov:Entity . :b a prov:Entity ; prov:qualifiedInfluence [ prov:influencer :a ] .",
        ":bundle { :b prov:wasDerivedFrom :a }",
    ],
)
def test_each_form_of_derivation_is_one_declared_edge(store, text):
    result = harvest(store, text, "claims.trig")
    assert pairs(store.edges().edges, "capture_method", "confidence") == [("urn:x:a", "urn:x:b", "declared", "low")]
    assert not [finding for finding in result.findings if finding.rule.startswith("prov-")]


def test_a_claim_is_a_lead_with_its_document_and_no_proof(store, run):
    harvest(store, ":b prov:wasDerivedFrom :a .")
    assert store.depends("urn:x:b", "urn:x:a").verdict == "unknown"
    assert "wasDerivedFrom" not in store.export()
    explained = run("explain", store.edges().edges[0].id, "--json").stdout
    digest = hashlib.sha256((store.path.parent / "claims.ttl").read_bytes()).hexdigest()
    assert all(part in explained for part in ("harvest", "claims.ttl", digest))


def test_what_is_no_derivation_is_counted_and_makes_no_edge(store):
    text = ":job prov:used :a . :b a dcat:Dataset ; prov:wasInfluencedBy :job ; prov:wasDerivedFrom 'a' ."
    result = harvest(store, text + ":c prov:qualifiedDerivation [] .")
    messages = {finding.rule: finding.message for finding in result.findings}
    assert (result.accepted, found(store)) == (1, [])
    assert messages["prov-not-understood"].startswith("4 of 5 statements")
    assert "prov:used (1)" in messages["prov-not-understood"]
    assert "prov-no-derivation" in messages


def test_blank_nodes_and_relative_names_stay_within_their_document(store):
    harvest(store, ":c prov:wasDerivedFrom _:x . _:x prov:wasDerivedFrom <#in> .", "one.ttl")
    harvest(store, ":d prov:wasDerivedFrom _:x . _:x prov:wasDerivedFrom <#in> .", "two.ttl")
    assert len({name for pair in found(store) for name in pair}) == 6
    assert len(store.trace("urn:x:c").edges) == 2
    assert "file:/" not in store.export()


def test_two_stores_make_the_same_records_of_one_document(store, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    other = kg.open(tmp_path / "elsewhere" / "store")
    for workspace in (store, other):
        harvest(workspace, ":c prov:wasDerivedFrom [ prov:wasDerivedFrom <a> ] .")
    assert store.edges() == other.edges()
    assert harvest(store, ":c prov:wasDerivedFrom [ prov:wasDerivedFrom <a> ] .").duplicates == 1


@pytest.mark.held(False)
def test_literals_and_passwords_are_not_kept(store):
    result = harvest(store, ":b prov:wasDerivedFrom <https://me:hunter2@example.org/a> ; prov:value 'hunter2' .")
    assert found(store) == [("https://example.org/a", "urn:x:b")]
    assert b"hunter2" not in stored_bytes(store) + json.dumps(result.to_json()).encode()


@pytest.mark.held(False)
def test_an_erased_claim_does_not_come_back(store):
    harvest(store, ":b prov:wasDerivedFrom :a , :z .")
    store.tombstone(next(edge.id for edge in store.edges().edges if edge.source.name == "urn:x:z"), agent="Counsel")
    harvest(store, ":b prov:wasDerivedFrom :a , :z .")
    assert found(store) == [("urn:x:a", "urn:x:b")]
    assert b'["urn:x:z","urn:x:b"]' not in stored_bytes(store)


@pytest.mark.parametrize(("form", "name"), [("json-ld", "claims.json"), ("xml", "claims.rdf")])
def test_other_syntaxes_are_told_by_content(store, form, name):
    text = rdflib.Graph().parse(data=PREFIXES + ":b prov:wasDerivedFrom :a .").serialize(format=form)
    harvest(store, text, name, namespace="partner")
    assert [(edge.source.namespace, edge.source.name) for edge in store.edges().edges] == [("partner", "urn:x:a")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [(":b prov:wasDerivedFrom :a .\n:c prov:was", "not valid Turtle"), (":a :b :c .", "no PROV-O"), ("", "is empty")],
)
def test_a_document_is_refused_whole_for_a_named_cause(store, text, cause):
    result = harvest(store, text)
    [finding] = result.findings
    assert (result.accepted, result.rejected) == (0, 1)
    assert cause in finding.message
    assert finding.source.endswith("claims.ttl")


@pytest.mark.parametrize("context", ['"{}"', '[{{"@import": "{}"}}]', '[{{"lin": "urn:lineage-kg:ns#"}}, "{}"]'])
def test_a_remote_context_is_refused_and_not_fetched(store, mock, context):
    text = f'{{"@context": {context.format(mock.url)}, "@id": "urn:x:b", "wasDerivedFrom": "urn:x:a"}}'
    result = harvest(store, text, "claims.jsonld")
    assert (result.rejected, mock.asked) == (1, [])
    assert "nothing is fetched" in result.findings[0].message


def test_every_public_test_case_with_lineage_is_ingested(store):
    files = sorted(path for path in public("openprov-testcases").iterdir() if path.suffix in (".ttl", ".trig"))
    result = store.ingest(files)
    refused = [finding for finding in result.findings if finding.severity is Severity.VIOLATION]
    assert all(finding.message.startswith("nothing in it was understood") for finding in refused)
    assert not any("prov:wasDerivedFrom" in finding.message for finding in refused)
    assert result.accepted + result.duplicates == len(files) - len(refused) > 20
    assert {edge.capture_method for edge in store.edges().edges} == {"declared", "inferred"}
    stated = (
        rdflib.Graph().parse(public("openprov-testcases") / "primer.ttl").subject_objects(rdflib.PROV.wasDerivedFrom)
    )
    assert set() < {(str(source), str(target)) for target, source in stated} < set(found(store))
