"""The plain PROV and DCAT export says who did what with which data, and comes back under its own names."""

import json

import pytest
import rdflib
from rdflib import DCTERMS, FOAF, OWL, PROV, RDFS, Literal, URIRef

import kg
from kg.errors import KgError
from kg.exports.closure import closed
from kg.index.embedded import EmbeddedIndex
from kg.rdf.terms import term
from tests.authored.support import PIN, a_run
from tests.exchange.support import CATALOG, edge_between, parsed, triples_of
from tests.support import DBT, EXAMPLES, SPARK, columns, event, feed, field, job, pinned, public, table

pytestmark = pytest.mark.held

DCAT = rdflib.Namespace("http://www.w3.org/ns/dcat#")
OWNED = table(
    "a",
    ownership={"owners": [{"name": "Finance"}]},
    tags={"tags": [{"key": "tier", "value": "gold"}, {"key": "pii", "value": "true", "field": "mail"}]},
    documentation={"description": "All orders"},
)


def graph_of(store, **options):
    return rdflib.Graph().parse(data=store.export("prov", **options))


def labelled(graph, path):
    return {tuple(str(graph.value(node, RDFS.label)) for node in pair) for pair in graph.subject_objects(path)}


def read_back(store, tmp_path, text=None):
    (tmp_path / "plain.ttl").write_text(text or store.export("prov"), encoding="utf-8")
    other = kg.open(tmp_path / "other")
    result = other.ingest(tmp_path / "plain.ttl")
    assert result.rejected == 0, result.findings
    return other


def listed(store, *keys):
    return [(d.namespace, d.name, *(getattr(d, key) for key in keys)) for d in store.datasets().datasets]


def ends(edges):
    return {(str(edge.source), edge.source.namespace, str(edge.target), edge.target.namespace) for edge in edges}


def test_each_activity_has_its_inputs_outputs_plan_and_agent(store):
    store.ingest(EXAMPLES / "retry-and-correction")
    graph = graph_of(store)
    assert ("C1", "mart.balance @s1") in labelled(graph, PROV.used)
    assert ("mart.balance @s2", "C1") in labelled(graph, PROV.wasGeneratedBy)
    assert ("R2/write-report/1", "mart.balance @s2") in labelled(graph, PROV.used)
    assert ("mart.report @r1", "report R2") in labelled(graph, PROV.wasGeneratedBy / DCTERMS.isPartOf)
    plans = dict(labelled(graph, PROV.qualifiedAssociation / PROV.hadPlan))
    assert (plans["report R2"], plans["R2/write-report/1"], "C1" in plans) == ("report 1", "report 1", False)
    agents = dict(labelled(graph, PROV.wasAssociatedWith))
    assert (agents["report R2"], "C1" in agents) == ("warehouse listener", True)


def test_what_was_only_listed_is_neither_used_nor_generated(store):
    feed(store, job("ran", 0, ["a"], ["b"]), job("failed", 0, [], ["c"], "FAIL"), event("START", "open", 0, [], ["d"]))
    feed(store, job("said", 0, ["e"], ["f"], producer=DBT))
    graph = graph_of(store)
    assert {entity for _, entity in labelled(graph, PROV.used)} == {"a"}
    assert {entity for entity, _ in labelled(graph, PROV.wasGeneratedBy)} == {"b", "f"}


def test_a_run_that_has_not_begun_has_used_nothing(store, tmp_path):
    runs = [
        a_run(id=state, state=state, attempts=[], pin=PIN | {"inputs": [{"dataset": state}]})
        for state in ("queued", "succeeded")
    ]
    (tmp_path / "runs.yaml").write_text(json.dumps({"namespace": "db", "runs": runs}))
    assert store.ingest(tmp_path / "runs.yaml").rejected == 0
    assert {entity for _, entity in labelled(graph_of(store), PROV.used)} == {"succeeded"}


def test_owners_tags_and_descriptions_go_out(store):
    feed(store, job("one", 0, [OWNED], ["b"]))
    graph = graph_of(store)
    assert labelled(graph, PROV.wasAttributedTo) == {("a", "Finance")}
    assert labelled(graph, PROV.qualifiedAttribution / DCAT.hadRole) == {("a", "owner")}
    keywords = {(str(graph.value(s, RDFS.label)), str(o)) for s, o in graph.subject_objects(DCAT.keyword)}
    assert keywords == {("a", "tier=gold"), ("a.mail", "pii")}
    described = (set(map(str, graph.objects(d, DCTERMS.description))) for d in graph.objects(None, DCAT.dataset))
    assert sorted(described, key=len)[-1] == {"All orders", "db"}


def test_a_harvest_goes_out_again_with_its_languages_and_iris(store):
    store.ingest(CATALOG)
    graph = graph_of(store)
    dataset = graph.value(None, OWL.sameAs, URIRef("https://example.org/gauges"))
    titles = {Literal("Pegelstände", lang="de"), Literal("Gauge readings", lang="en")}
    assert set(graph.objects(dataset, DCTERMS.title)) == {Literal("https://example.org/gauges"), *titles}
    assert graph.value(dataset, DCTERMS.publisher) == URIRef("https://example.org/office")


def test_the_export_says_what_dcat_ap_would_miss(store, run):
    feed(store, job("one", 0, [OWNED], ["b"]))
    result = run("export", "--format", "prov")
    assert result.stderr.splitlines() == [
        "DCAT-AP requires the catalog to have a publisher. Name one with --publisher.",
        "DCAT-AP requires a description of each dataset. The namespace stands in for it in 1 dataset: b.",
    ]
    assert all(f"# {line}" in result.stdout for line in result.stderr.splitlines())
    feed(store, job("two", 5, [table("b", documentation={"description": "Totals"})], []))
    result = run("export", "--format", "prov", "--publisher", "Data office")
    publishers = rdflib.Graph().parse(data=result.stdout).objects(None, DCTERMS.publisher / FOAF.name)
    assert (result.stderr, list(publishers)) == ("", [Literal("Data office")])
    with pytest.raises(KgError, match="--format prov"):
        store.export(publisher="Data office")


def test_an_estate_comes_back_under_its_own_names_as_claims(estate, tmp_path):
    other = read_back(estate, tmp_path)
    assert listed(other, "owners", "title", "description") == listed(estate, "owners", "title", "description")
    evidenced = [edge for edge in estate.edges().edges if edge.capture_method not in ("declared", "inferred")]
    assert ends(edge for edge in other.edges().edges if edge.capture_method == "declared") == ends(evidenced)
    assert {edge.capture_method for edge in other.edges().edges} <= {"declared", "inferred"}


def test_a_harvest_comes_back_with_its_words(store, tmp_path):
    store.ingest(CATALOG)
    keys = ("title", "description", "keywords", "identifiers", "publishers", "contacts")
    assert listed(read_back(store, tmp_path), *keys) == listed(store, *keys)


def test_names_that_look_like_parts_of_a_label_come_back_exactly(store, tmp_path):
    lineage = columns(
        [field("a.b @c", "x [y]", "INDIRECT/FILTER")], **{"p @q": [field("a.b @c", "r", "DIRECT/IDENTITY")]}
    )
    feed(store, job("one", 0, [pinned("a.b @c", "v @1")], [table("t", "other", columnLineage=lineage)], producer=SPARK))

    def exact(workspace):
        return {(edge.source, edge.target) for edge in workspace.edges().edges}

    assert exact(read_back(store, tmp_path)) == exact(store)
    assert {source.column for source, _ in exact(store)} >= {"r", "x [y]"}


def test_a_dataset_with_two_names_comes_back_under_the_preferred_one(store, tmp_path):
    linked = table("/files/a", symlinks={"identifiers": [{"namespace": "db", "name": "a"}]})
    feed(store, job("one", 0, ["z"], [linked]), job("two", 5, ["a"], ["b"]))
    other = read_back(store, tmp_path)
    assert listed(other) == listed(store)
    assert len(other.trace("b").edges) == 2


def test_an_export_without_identifiers_comes_back_too(store, tmp_path):
    feed(store, job("one", 0, ["a"], ["b"]))
    graph = graph_of(store)
    graph.remove((None, URIRef("http://www.w3.org/ns/adms#identifier"), None))
    graph.remove((URIRef("urn:lineage-kg:catalog"), None, None))
    assert listed(read_back(store, tmp_path, graph.serialize()), "title") == [("db", "a", None), ("db", "b", None)]


def test_a_reasoner_finds_no_inconsistency_and_no_derivation_beyond_the_projection(store):
    store.ingest(EXAMPLES / "retry-and-correction", CATALOG)
    feed(store, job("several", 0, [OWNED, "b"], ["c", "d"]))
    standards = sorted(public("w3c-ns").glob("*.ttl"))
    # `closed` raises an error on a contradiction.
    entailed = closed(EmbeddedIndex(), standards, parsed(store.export("prov", publisher="Data office")))
    rows = entailed.select(f"SELECT ?s ?o {{ ?s {term('prov:wasDerivedFrom')} ?o }}")
    projected = {(s, o) for s, p, o in triples_of(store) if p == term("prov:wasDerivedFrom")}
    assert {(str(row["s"]), str(row["o"])) for row in rows} == projected != set()


def test_the_closure_covers_usage_and_generation(store):
    feed(store, job("one", 0, ["a"], ["b"]))
    plain, entailed = graph_of(store), graph_of(store, closure=True)
    assert set(plain) < set(entailed)
    assert set() < set(plain.subject_objects(PROV.used)) < set(entailed.subject_objects(PROV.wasInfluencedBy))


@pytest.mark.held(False)
@pytest.mark.parametrize("decision", ["retract", "tombstone"])
def test_an_input_whose_edges_were_taken_back_does_not_return_as_a_lead(store, tmp_path, decision):
    feed(store, job("one", 0, ["right", "wrong"], ["t"]), job("other", 0, ["alone"], []))
    getattr(store, decision)(edge_between(store, "wrong", "t"), agent="Auditor", reason="Never read")
    assert store.export("prov").count("prov:used") == 2
    assert [edge.source.name for edge in read_back(store, tmp_path).edges().edges] == ["right"]


def test_a_password_in_an_owners_name_stays_out(store):
    owners = {"owners": [{"name": "postgres://loader:hunter2@host"}]}
    feed(store, job("one", 0, [], [table("t", ownership=owners)], job_facets={"ownership": owners}))
    exported = store.export("prov")
    assert "postgres://" in exported
    assert "hunter2" not in exported
