"""What catalogs and producers say of a dataset in words is shown and searched, and identifies nothing."""

import json

import pytest

import kg
from kg.errors import NotFoundError
from tests.dbt.artifacts import model, target
from tests.exchange.support import CATALOG, harvest
from tests.redaction.planted import SECRETS
from tests.support import event, feed, job, pairs, stored_bytes, table

pytestmark = pytest.mark.held

GAUGES, LEVELS, YEARBOOK = (f"https://example.org/{name}" for name in ("gauges", "levels", "yearbook"))


def names(store, text=None):
    return [dataset.name for dataset in store.datasets(text).datasets]


def only(store, text=None):
    [dataset] = store.datasets(text).datasets
    return dataset


def test_a_catalog_gives_datasets_with_all_that_it_says_of_them(store):
    [warning] = store.ingest(CATALOG).findings
    assert warning.message.endswith("prov:Plan (1), prov:used (1), dct:title (1).")
    said = only(store, "gauges").to_json()
    assert {key: said[key] for key in list(said)[-7:]} == {
        "title": "Gauge readings",
        "description": "Hourly readings.\n\nPrimary key: station",
        "keywords": ["Wasser", "water"],
        "identifiers": ["10.1000/182", "G-1"],
        "publishers": [{"name": "River office", "iri": "https://example.org/office", "addresses": []}],
        "contacts": [{"name": "Help desk", "iri": None, "addresses": ["mailto:desk@example.org"]}],
        "described_by": ["catalog.ttl (PROV-O, undated)"],
    }
    assert (said["owners"], said["tags"]) == ([], [])


@pytest.mark.parametrize("text", ["PEGELSTÄNDE", "hourly", "wasser", "10.1000", "river office"])
def test_a_search_looks_in_the_words_of_every_language(store, text):
    store.ingest(CATALOG)
    assert names(store, text) == [GAUGES]


def test_equal_titles_merge_nothing_and_name_nothing(store):
    store.ingest(CATALOG)
    assert names(store) == [GAUGES, LEVELS, YEARBOOK]
    assert not any(dataset.aliases or dataset.alias_candidates for dataset in store.datasets().datasets)
    with pytest.raises(NotFoundError, match="is a title") as error:
        store.trace("Daily levels")
    assert list(error.value.suggestions) == [LEVELS, YEARBOOK]


def test_the_terminal_shows_titles_and_descriptions_as_text(store, run):
    store.ingest(CATALOG)
    harvest(store, ':odd a dcat:Dataset ; dct:title "\\u001b[31mred" ; dct:description "a\\u0007b" .')
    listing = run("datasets").stdout
    assert all(
        part in listing for part in ("Gauge readings", "Hourly readings. Primary key", "\\x1b[31mred", "a\\x07b")
    )
    assert "Help desk (desk@example.org)" in run("datasets", "gauge").stdout


@pytest.mark.parametrize(
    "text",
    [
        ":job prov:used :a . :b prov:wasGeneratedBy :job .",
        ":a prov:wasUsedBy :job . :job prov:generated :b .",
        ":job prov:qualifiedUsage [ prov:entity :a ] . :b prov:qualifiedGeneration [ prov:activity :job ] .",
    ],
)
def test_usage_with_generation_is_a_lead_and_no_derivation(store, text):
    harvest(store, text)
    assert pairs(store.edges().edges, "capture_method", "confidence") == [("urn:x:a", "urn:x:b", "inferred", "lowest")]
    answer = store.depends("urn:x:b", "urn:x:a")
    assert (answer.verdict, len(answer.leads)) == ("unknown", 1)
    assert not any(word in store.export("prov") for word in ("wasDerivedFrom", "wasInfluencedBy", "prov:used"))


@pytest.mark.held(False)
def test_a_stated_derivation_needs_no_lead_and_leaves_none_when_it_is_erased(store):
    harvest(store, ":job prov:used :a , :z . :b prov:wasGeneratedBy :job ; prov:wasDerivedFrom :a .")
    edges = store.edges().edges
    assert pairs(edges, "capture_method") == [("urn:x:a", "urn:x:b", "declared"), ("urn:x:z", "urn:x:b", "inferred")]
    for edge in edges:
        store.tombstone(edge.id, agent="Counsel")
    assert not store.edges().edges
    assert b'","urn:x:b"]' not in stored_bytes(store)


def test_an_activity_with_too_many_pairs_is_refused_by_name(store):
    used, made = (", ".join(f":{side}{n}" for n in range(101)) for side in "io")
    [finding] = harvest(store, f":job prov:used {used} ; prov:generated {made} .").findings
    assert "urn:x:job is past a limit" in finding.message


@pytest.mark.parametrize("text", [":job prov:used :a .", ":s a dcat:DataService ; dct:title 'S' .", ":a :b :c ."])
def test_a_file_of_which_nothing_was_understood_exits_1(store, run, tmp_path, text):
    assert harvest(store, text).rejected == 1
    assert run("ingest", tmp_path / "claims.ttl").exit_code == 1


@pytest.mark.parametrize("order", [1, -1])
def test_each_quality_comes_from_the_latest_harvest_that_gives_it(store, order):
    old = ":a a dcat:Dataset ; dct:title 'Old' ; dct:description 'Kept' ; dct:issued '2025-01-01' ."
    new = ":a a dcat:Dataset ; dct:title 'New' ; dct:issued '2025-01-01' ; dct:modified '2026-01-01' ."
    ingests = {text: harvest(store, text) for text in (old, new)[::order]}
    assert (only(store).title, only(store).description, names(store, "old")) == ("New", "Kept", [])
    store.retract(ingests[new].ingest, agent="Steward")
    assert only(store).title == "Old"


def test_descriptions_come_from_events_and_end_with_their_facet(store):
    feed(store, job("one", 0, [], [table("a", documentation={"description": "All orders"})]))
    feed(store, job("two", 5, ["a"], []))
    assert (only(store, "orders").description, only(store).described_by) == ("All orders", ("urn:test",))
    feed(store, job("three", 10, [], [table("a", documentation={"_deleted": True})]))
    assert only(store).description is None


def test_descriptions_come_from_dbt_and_end_with_the_next_manifest(store, tmp_path):
    store.ingest(target(tmp_path / "one", model("m", "select 1 as a", description="One row a day")))
    assert only(store, "row a day").description == "One row a day"
    store.ingest(target(tmp_path / "two", model("m", "select 1 as a"), day=1))
    assert only(store).description is None


@pytest.mark.held(False)
def test_every_description_passes_the_redactor(store, tmp_path):
    described = (table(f"t{number}", documentation={"description": secret}) for number, secret in enumerate(SECRETS))
    feed(store, event("COMPLETE", "r", 0, [], list(described)))
    models = (model(f"m{number}", "select 1", description=secret) for number, secret in enumerate(SECRETS))
    store.ingest(target(tmp_path / "target", *models))
    texts = " , ".join(map(json.dumps, SECRETS))
    properties = ("dct:title", "dct:description", "dcat:keyword", "dct:identifier", "dct:publisher")
    said = " ; ".join(f"{name} {texts}" for name in properties)
    contact = f"dcat:contactPoint [ vcard:fn {texts} ; vcard:hasEmail {texts} ; vcard:hasURL <https://u:HUSH@h/> ]"
    assert harvest(store, f":a a dcat:Dataset ; {said} ; {contact} .").accepted == 1
    assert all(dataset.description for dataset in store.datasets().datasets)
    assert b"HUSH" not in stored_bytes(store)


def test_a_full_export_and_a_remote_store_keep_the_words(store, tmp_path, remote):
    store.ingest(CATALOG)
    (tmp_path / "all.ttl").write_text(store.export(dataset=LEVELS), encoding="utf-8")
    other = kg.open(tmp_path / "other")
    assert other.ingest(tmp_path / "all.ttl").rejected == 0
    assert other.datasets() == store.datasets()
    remote.publish(store)
    assert remote.view(store).datasets("pegel") == store.datasets("pegel")


def test_a_date_that_cannot_be_read_is_counted_as_not_understood(store):
    result = harvest(store, ':a a dcat:Dataset ; dct:title "A" ; dct:modified "last week" ; dct:issued "2026-01-01" .')
    assert [finding.message for finding in result.findings] == [
        "1 of 4 statements were not understood: dct:modified (1)."
    ]
