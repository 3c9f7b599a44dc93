"""Stores that exchange their exports."""

import re

import pytest
import rdflib
from rdflib.compare import isomorphic

import kg
from tests.support import EXAMPLES, columns, event, feed, field, job, pairs, stored_bytes, table

pytestmark = pytest.mark.slow


@pytest.fixture
def other(tmp_path):
    return kg.open(tmp_path / "other")


def send(source, target, form="turtle", edit=lambda text: text):
    path = target.path.parent / "export"
    path.write_text(edit(source.export(form)), encoding="utf-8")
    return target.ingest(path)


def exchange(first, second):
    for source, target in ((first, second), (second, first)):
        result = send(source, target)
        assert result.rejected == 0, result.findings
    assert first.export() == second.export()
    assert first.verify().ok
    assert second.verify().ok


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    store = kg.open(tmp_path_factory.mktemp("everything") / "store")
    assert store.ingest(*(EXAMPLES / name for name in ("partial-evidence", "retry-and-correction"))).rejected == 0
    feed(store, job("j", 0, ["a", 'b"\n\\'], ["c"]))
    feed(store, event("COMPLETE", "j", 5))
    first, second = store.edges(run="j").edges
    store.retract(first.id, agent="data steward")
    store.tombstone(second.id, agent="data steward")
    return store


@pytest.mark.parametrize("form", ["turtle", "ntriples", "trig", "jsonld"])
def test_an_export_comes_through_an_empty_store_unchanged(everything, other, form):
    assert send(everything, other, form).rejected == 0
    assert other.export() == everything.export()
    assert other.trace("mart.report", snapshot="r1") == everything.trace("mart.report", snapshot="r1")
    assert send(everything, other).duplicates == 1


def test_an_export_that_another_tool_wrote_again_is_the_same_graph(airflow, other):
    def rewritten(text):
        return rdflib.Graph().parse(data=text).serialize(format="xml")

    assert send(airflow, other, edit=rewritten).rejected == 0
    assert isomorphic(*(rdflib.Graph().parse(data=store.export()) for store in (airflow, other)))


def test_two_stores_converge_without_duplicates_and_the_earlier_knowledge_stands(store, other):
    shared = job("shared", 0, ["a"], ["b"])
    feed(store, shared, job("here", 5, ["b"], ["c"]))
    feed(other, shared, job("there", 9, ["c"], ["d"]))
    [edge] = store.edges(run="shared").edges
    first = store.explain(edge.id).history[0].recorded_at
    exchange(store, other)
    assert pairs(other.edges().edges) == [("a", "b"), ("b", "c"), ("c", "d")]
    assert other.explain(edge.id).history[0].recorded_at == first


def test_a_retraction_travels_and_holds_against_later_events(store, other):
    for each in (store, other):
        feed(each, job("j", 0, ["a"], ["b"]))
    store.retract(store.edges().edges[0].id, agent="data steward")
    exchange(other, store)
    feed(other, event("COMPLETE", "j", 7))
    assert other.edges().edges == ()


@pytest.mark.parametrize("ending", ["retract", "tombstone"])
@pytest.mark.parametrize("confirmer_first", [False, True])
def test_an_ending_stands_against_a_later_confirmation_that_did_not_know_of_it(store, other, ending, confirmer_first):
    for each in (store, other):
        feed(each, job("j", 0, ["a"], ["b"]))
    [edge] = store.edges().edges
    getattr(store, ending)(edge.id, agent="data steward")
    other.confirm(edge.id, agent="analyst")
    exchange(*((other, store) if confirmer_first else (store, other)))
    assert (store.edges().edges, other.edges().edges, "analyst" in store.export()) == ((), (), True)


def test_a_run_that_has_ended_replaces_its_copy_from_when_it_had_not(store, other):
    start, end = job("j", 0, ["a"], ["b"])
    feed(store, start)
    exchange(store, other)
    feed(store, end)
    exchange(store, other)
    assert (other.runs().runs[0].status, other.depends("b", "a").verdict) == ("succeeded", "yes")


def test_late_evidence_is_not_refused_for_a_copy_and_its_verdict_travels(store, other):
    feed(store, job("j", 0, ["a"], ["b"]))
    exchange(store, other)
    feed(store, event("FAIL", "j", 7))
    assert store.edges().edges == ()
    exchange(other, store)
    assert (other.runs().runs[0].status, other.edges().edges) == ("failed", ())


def test_a_tombstone_wins_over_any_copy(store, other):
    feed(store, job("j", 0, [], [table("b", columnLineage=columns(y=[field("a", "diagnosis")]))]))
    exchange(store, other)
    store.tombstone(store.edges().edges[0].id, agent="data steward")
    assert send(other, store).rejected == send(store, other).rejected == 0
    for each in (store, other):
        assert b"diagnosis" not in stored_bytes(each)
        assert "tombstone" in {gap.cause for gap in each.trace("b").gaps}
        assert each.verify().ok


@pytest.mark.parametrize(
    ("pattern", "replacement", "rule"),
    [
        (r"    lin:captureMethod \S+ ;\n", "", "assertion-complete"),
        (r"    lin:producedBy \S+ ;\n", "", "assertion-producer"),
        (r"lin:confidence lin:Medium", "lin:confidence lin:High", "append-only"),
        (r"lin:state lin:Succeeded", "lin:state lin:Failed", "observed-needs-success"),
        (r"prov:wasInfluencedBy", "prov:wasDerivedFrom", "no-minted-edges"),
    ],
)
def test_an_edited_export_is_refused_whole(store, pattern, replacement, rule):
    feed(store, job("j", 0, ["a"], ["b"]))
    before = store.history()
    result = send(store, store, edit=lambda text: re.sub(pattern, replacement, text))
    assert (result.accepted, result.rejected) == (0, 1)
    assert rule in {finding.rule for finding in result.findings}
    assert store.history() == before


def test_a_copy_can_be_retracted_and_what_the_store_knew_itself_stays(store, other):
    feed(store, job("shared", 0, ["a"], ["b"]), job("there", 5, ["b"], ["c"]))
    feed(other, job("shared", 0, ["a"], ["b"]))
    other.retract(send(store, other).ingest, agent="data steward")
    assert ([run.id for run in other.runs().runs], pairs(other.edges().edges)) == (["shared"], [("a", "b")])
