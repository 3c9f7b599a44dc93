"""An export whose datasets and endpoints have foreign IRIs keeps them, and gives no false no."""

import re

import pytest

import kg
from kg.questions import foreign
from tests.questions import test_standing as within
from tests.questions.test_assumptions import REBUILD, sql
from tests.support import EXAMPLES, feed, job


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    store, load = kg.open(tmp_path_factory.mktemp("original") / "store"), within.fill(10, "s", "a")
    load[-1]["inputs"][0]["facets"]["tags"] = {"tags": [{"key": "pii", "value": "yes", "field": "x"}]}
    within.closed(store, load, within.fill(20, "t", "s"))
    return store


def copy_in(store, source, kinds):
    text = re.sub(f"urn:lineage-kg:({kinds}):", r"urn:other:\1:", source.export("ntriples"))
    (path := store.path.parent / "copy.ttl").write_text(text)
    result = store.ingest(path)
    assert (result.accepted, sum("Questions by name miss" in f.message for f in result.findings)) == (1, 1)


def verdicts(store):
    asked = [("s", {"run": "run20"}), ("a", {"perimeter": "risk"}), ("c", {"perimeter": "risk"})]
    return [store.depends("t", source, **options).verdict for source, options in asked]


def test_no_answer_about_them_is_a_no_or_silent(original, store):
    copy_in(store, original, "dataset|endpoint")
    assert store.query("ASK { ?end lin:dataset ?d FILTER STRSTARTS(STR(?d), 'urn:other:') }").boolean
    assert (verdicts(original), verdicts(store)) == (["yes", "yes", "no"], ["unknown"] * 3)
    walks = store.trace("t"), store.impact("a"), store.dossier("t").trace
    for answer in (*walks, store.tagged("pii"), store.depends("t", "a"), store.writes("t")):
        assert any("a foreign IRI" in note for note in answer.assumptions)
    for answer in (*walks, store.gaps()):
        assert {gap.reason for gap in answer.gaps} == {foreign.GAP}
    assert [denial.failed for denial in store.tagged("pii", deny=["t"]).denied] == [True]


def test_a_flow_is_not_said_to_have_ended_where_such_records_may_bring_it_back(store, tmp_path):
    feed(store, sql(1, REBUILD, "s", "t"), sql(5, REBUILD, "z", "t"))
    assert store.depends("t", "s").current is False
    feed(other := kg.open(tmp_path / "other"), job("again", 9, ["s"], ["t"]))
    copy_in(store, other, "dataset|endpoint")
    answer = store.depends("t", "s")
    assert (answer.verdict, answer.current, answer.ended_at) == ("yes", None, None)
    assert "a foreign IRI" in answer.assumptions[-1]


def test_answers_about_other_datasets_stand(original, store, tmp_path):
    feed(other := kg.open(tmp_path / "other"), job("elsewhere", 5, ["p"], ["q"]))
    copy_in(store, other, "dataset|endpoint")
    (tmp_path / "own.ttl").write_text(original.export())
    store.ingest(tmp_path / "own.ttl")
    assert (verdicts(store), store.trace("t")) == (verdicts(original), original.trace("t"))


def test_the_ingest_warns_of_endpoints_alone(original, store):
    copy_in(store, original, "endpoint")
    assert [dataset.name for dataset in store.datasets().datasets] == [d.name for d in original.datasets().datasets]


def test_a_copied_hop_is_no_record_even_without_its_class(store, tmp_path):
    other = kg.open(tmp_path / "untyped")
    feed(other, job("one", 0, ["a"], ["b"]))
    lines = other.export("ntriples").splitlines(keepends=True)
    (path := tmp_path / "untyped.nt").write_text("".join(line for line in lines if not line.endswith("#Hop> .\n")))
    assert store.ingest(path).accepted == 1
    assert (store.verify().findings, store.export("ntriples").count("#Hop> .")) == ((), 1)


@pytest.mark.parametrize("kind", ["urn:other:check", "urn:lineage-kg:expected"])
def test_a_failed_check_is_shown_whatever_its_iri(store, tmp_path, kind):
    (source := kg.open(tmp_path / "source")).ingest(EXAMPLES / "partial-evidence")
    (path := tmp_path / "copy.nt").write_text(source.export("ntriples").replace("urn:lineage-kg:quality:", f"{kind}:"))
    assert store.ingest(path).accepted == 1
    assert len(store.trace("mart.revenue").failed_checks) == len(source.trace("mart.revenue").failed_checks) == 1
