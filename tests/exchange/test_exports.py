"""What leaves the store is whole, valid, stable, and claims no more than the store does."""

import gzip
import json
import multiprocessing
import tracemalloc
from functools import cache

import jsonschema
import pyshacl
import pytest
import rdflib
from prov.model import ProvDerivation, ProvDocument
from referencing import Registry, Resource

import kg
from kg import resources
from kg.errors import KgError, StoreError
from kg.exports import rdf
from kg.index.embedded import EmbeddedIndex
from kg.rdf.terms import LIN, term
from tests.exchange.support import ESTATE, SYNTAXES, edge_between, parsed, triples_of
from tests.support import EXAMPLES, Command, feed, job, pairs, public

DERIVED = {term("prov:wasDerivedFrom"), term("prov:wasInfluencedBy")}


def ingested(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    workspace = kg.open(tmp_path / f"store-{name}")
    result = workspace.ingest(tmp_path / name)
    assert result.rejected == 0, result.findings
    return workspace


def violations(text):
    shapes = rdflib.Graph()
    for path in resources.shape_files():
        shapes.parse(path)
    _, report, _ = pyshacl.validate(rdflib.Graph().parse(data=text), shacl_graph=shapes)
    results = report.subjects(rdflib.SH.resultSeverity, rdflib.SH.Violation)
    return [str(report.value(result, rdflib.SH.resultMessage)) for result in results]


@pytest.fixture(scope="module")
def index(estate):
    return {tuple(map(str, row)) for row in estate.query("SELECT ?s ?p ?o { ?s ?p ?o }").rows}


@pytest.fixture(scope="module")
def exported(estate):
    """Gives the estate's export in a format."""
    return cache(estate.export)


@pytest.fixture(scope="module")
def estate_triples(estate):
    return triples_of(estate)


@pytest.mark.parametrize("form", SYNTAXES)
def test_every_syntax_holds_the_index_exactly(index, exported, form):
    text = exported(form)
    assert parsed(text, form) == index
    other_reader = rdflib.Dataset(default_union=True).parse(data=text, format=form.replace("jsonld", "json-ld"))
    assert len(set(other_reader.triples((None, None, None)))) == len(index)


@pytest.mark.parametrize("form", [*SYNTAXES, "prov", "openlineage"])
def test_an_export_names_its_profile(exported, form):
    start = exported(form)[:3000]
    assert resources.profile_digest() in start
    assert resources.profile_version() in start


def test_turtle_keeps_its_order_and_grows_only_by_what_was_added(store):
    feed(store, job("one", 0, ["a"], ["line\nbreak"]))
    before = store.export()
    store.rebuild()
    assert store.export() == before
    assert parsed(before) == triples_of(store)
    feed(store, job("two", 5, ["c"], ["d"]))
    later = iter(store.export().splitlines())
    assert all(line in later for line in before.splitlines())


def peak(writer, subjects):
    index = EmbeddedIndex()
    index.bulk_load("".join(f'<urn:test:{number:09}> <{LIN}name> "x" .\n' for number in range(subjects)))
    tracemalloc.start()
    try:
        assert sum(part.count("urn:test:") for part in writer(index)) == subjects
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("writer", [rdf.ntriples, rdf.turtle])
def test_memory_does_not_follow_the_size_of_the_graph(writer):
    # In a process of its own, since the peak counts what other tests' threads and caches allocate.
    with multiprocessing.get_context("spawn").Pool(1) as apart:
        assert apart.apply(peak, (writer, 20_000)) < 1.5 * apart.apply(peak, (writer, 2000))


def test_stock_pyshacl_finds_no_violation(store):
    store.ingest(EXAMPLES / "retry-and-correction", ESTATE)
    store.tombstone(edge_between(store, "lab.private", "lab.summary"), agent="Counsel")
    store.retract(edge_between(store, "core.ledger", "mart.balance"), agent="Auditor")
    assert violations(store.export()) == []
    assert violations(f"<urn:test:edge> a <{LIN}LineageAssertion> .")


@pytest.mark.parametrize(
    "options",
    [
        {"dataset": "mart.revenue"},
        {"dataset": "lab.summary", "depth": 1},
        {"dataset": "clinic.mart.ward_export", "depth": 1},
        {"dataset": "core.holidays"},
        {"run": "R2"},
        {"run": "01a05f6a-5800-73d2-9d69-8929735da022"},
    ],
)
def test_a_part_is_valid_by_itself_and_says_nothing_new(estate, estate_triples, tmp_path, options):
    (tmp_path / "part.ttl").write_text(text := estate.export(**options), encoding="utf-8")
    assert estate.validate(tmp_path / "part.ttl").conforms
    records = {triple for triple in parsed(text) if not triple[0].startswith("<urn:lineage-kg:hop:")}
    assert records < estate_triples
    assert options.get("dataset", options.get("run")) in text


def test_the_part_around_a_dataset_has_its_lineage_and_its_history(estate, tmp_path):
    part = ingested(tmp_path, "part.ttl", estate.export(dataset="lab.summary", depth=1))
    assert pairs(part.edges().edges) == [("lab.samples", "lab.summary")]
    assert (len(part.query("withdrawn-edges").rows), len(part.query("tombstones").rows)) == (1, 1)
    whole = ingested(tmp_path, "whole.ttl", estate.export(dataset="mart.report"))
    assert whole.trace("mart.report").to_json() == estate.trace("mart.report").to_json()
    assert "mart.revenue" not in whole.export()


def test_a_closed_perimeter_travels_only_with_all_the_edges_of_its_run(estate, tmp_path):
    # The perimeter recognises the correction, and so comes with the part around the report.
    part = ingested(tmp_path, "part.ttl", estate.export(dataset="vendor.feed", depth=1))
    assert part.query("closed-perimeters").rows == () or part.edges(run="R1") == estate.edges(run="R1")
    part = ingested(tmp_path, "other.ttl", estate.export(dataset="mart.report", depth=2))
    assert part.query("closed-perimeters").rows
    run = ingested(tmp_path, "run.ttl", estate.export(run="R1"))
    for view in (part, run):
        assert view.depends("mart.balance", "core.ledger", run="R1").verdict == "yes"
    assert [found.id for found in run.runs().runs] == ["R1"]


def test_the_prov_package_reads_the_projection(estate):
    text = estate.export("prov")
    assert LIN not in text
    document = ProvDocument.deserialize(content=text, format="rdf", rdf_format="turtle")

    def label(name):
        return str(document.get_record(name)[0].label)

    derivations = {(label(found.args[1]), label(found.args[0])) for found in document.get_records(ProvDerivation)}
    assert {
        ("core.ledger @l1", "mart.balance @s1"),
        ("raw.orders.amount @s41", "mart.revenue.amount @v7"),
    } < derivations
    assert not [pair for pair in derivations if pair[0].startswith(("vendor.drop", "lab.wrong", "lab.samples"))]


def test_the_closure_adds_what_follows_and_derives_nothing_from_a_guess(store):
    store.ingest(EXAMPLES / "partial-evidence")
    plain = triples_of(store)
    closed = parsed(store.export(closure=True, ontologies=sorted(public("w3c-ns").glob("prov-o*.ttl"))))
    direct = {(s, o) for s, p, o in plain if p in DERIVED}
    assert plain < closed
    assert {(s, o) for s, p, o in closed if p == term("prov:wasInfluencedBy") and "endpoint" in o} >= direct
    assert {(s, o) for s, p, o in closed if p == term("prov:wasDerivedFrom")} == direct


def test_a_contradiction_has_no_closure(store, tmp_path):
    feed(store, job("one", 0, ["a"], ["b"]))
    assert term("dcat:Resource") in store.export("ntriples", closure=True)
    (tmp_path / "odd.ttl").write_text(f"<{LIN}Run> {term('owl:disjointWith')} {term('prov:Activity')} .")
    with pytest.raises(KgError, match="contradicts"):
        store.export(closure=True, ontologies=[tmp_path / "odd.ttl"])


def test_events_pass_the_official_schemas(estate):
    schemas = [json.loads(path.read_text()) for path in public("openlineage/spec").glob("*.json")]
    schemas += [json.loads(path.read_text()) for path in public("openlineage/spec/facets").glob("*.json")]
    registry = Registry().with_resources((schema["$id"], Resource.from_contents(schema)) for schema in schemas)
    checked = set()

    def check(value, url):
        checked.add(url.rpartition("/")[2])
        formats = jsonschema.FormatChecker()
        jsonschema.Draft202012Validator({"$ref": url}, registry=registry, format_checker=formats).validate(value)

    for event in map(json.loads, estate.export("openlineage", note=lambda _: None).splitlines()):
        check(event, event["schemaURL"].partition("#")[0])
        for holder in (event["run"], *event["inputs"], *event["outputs"]):
            for facet in (holder["facets"] | holder.get("outputFacets", {})).values():
                check(facet, facet["_schemaURL"])
    assert {"OpenLineage.json", "ColumnLineageDatasetFacet", "LineageDatasetFacet", "ParentRunFacet"} < checked


def test_events_carry_the_evidenced_edges_of_runs_and_say_what_they_leave_out(store, run, tmp_path):
    store.ingest(EXAMPLES / "retry-and-correction", EXAMPLES / "partial-evidence", ESTATE)
    store.retract(edge_between(store, "core.ledger", "mart.balance"), agent="Auditor")
    result = run("export", "--format", "openlineage")
    edges = store.edges().edges
    kept = [edge for edge in edges if edge.capture_method == "observed"]
    assert f"Left out: {len(edges) - len(kept)} of {len(edges)}" in result.stderr
    again = ingested(tmp_path, "events.jsonl", result.stdout)
    assert pairs(again.edges().edges, "mode", "subtype", "masking") == pairs(kept, "mode", "subtype", "masking")
    assert sorted(len(found.attempts) for found in again.runs().runs) == [1, 1, 1, 2, 3]


def test_a_failed_export_leaves_the_file_as_it_was(estate, run, tmp_path, monkeypatch):
    def failing(_):
        yield "half"
        raise StoreError("the server went away")

    (folder := tmp_path / "out").mkdir()
    (file := folder / "graph.ttl").write_text("precious")
    assert run("export", "-o", file).exit_code == 2
    assert Command(estate)("export", "-o", file, "--dataset", "nothing").exit_code == 2
    monkeypatch.setattr(rdf, "turtle", failing)
    assert Command(estate)("export", "-o", file).exit_code == 2
    assert [path.read_text() for path in folder.iterdir()] == ["precious"]


def test_a_file_is_compressed_by_its_name(estate, tmp_path):
    Command(estate)("export", "--format", "ntriples", "-o", tmp_path / "graph.nt.gz")
    assert gzip.decompress((tmp_path / "graph.nt.gz").read_bytes()).decode() == estate.export("ntriples")
    assert "cannot be written" in Command(estate)("export", "-o", tmp_path / "no" / "graph.ttl").stderr
