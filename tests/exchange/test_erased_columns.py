"""An erased column's name leaves copied records as it leaves derived ones, and `kept` says where it stays."""

import pytest

import kg
from kg.journal import inbox
from kg.model.findings import Finding, Severity
from kg.model.times import now
from kg.questions.standing.layouts import Layouts
from tests.core.test_readers import receive
from tests.questions import test_standing as within
from tests.support import EXAMPLES, columns, feed, field, job, stored_bytes, table

SIGNED = {"agent": "Privacy officer", "evidence": "GOV-1"}


def exported(folder, *events):
    other = kg.open(folder / "other")
    feed(other, *events)
    (path := folder / "other.ttl").write_text(other.export())
    return path


def erase(store):
    [edge] = (edge for edge in store.edges().edges if "diagnosis" in (edge.source.column, edge.target.column))
    return store.tombstone(edge.id, **SIGNED)


@pytest.mark.parametrize("again", [False, True])
def test_a_reported_order_is_erased_and_does_not_come_back(store, tmp_path, again):
    source = table("a", schema={"fields": [{"name": "x"}, {"name": "diagnosis"}]})
    made = columns(x=[field("a", "x", "DIRECT/IDENTITY")], y=[field("a", "diagnosis", "DIRECT/IDENTITY")])
    path = exported(tmp_path, job("copy", 0, [source], [table("b", columnLineage=made)]))
    store.ingest(path)
    assert b"diagnosis" in stored_bytes(store)
    erase(store)
    if again:
        path = exported(tmp_path, job("more", 5, ["c"], ["d"]))
        assert store.ingest(path).accepted == 1
    assert b"diagnosis" not in stored_bytes(store)
    assert store.verify().ok


def ran(query, inputs=("a",), outputs=("b",), minute=5, **more):
    return job(
        f"run{minute}", minute, inputs, outputs, job_facets={"sql": {"query": query, "dialect": "duckdb"}}, **more
    )


def listing(*names, name="a", namespace="db"):
    return table(name, namespace, schema={"fields": [{"name": each} for each in names]})


def places(decision):
    return [kept for kept in decision.kept if "diagnosis" in kept]


MAKE, READ = "create table b as select x, w as diagnosis from a", "create table b as select diagnosis as y from a"
TAGGED = table("a", tags={"tags": [{"key": "pii", "value": "yes", "field": "diagnosis"}]})
DISPUTED = table("b", columnLineage=columns(x=[field("a", "diagnosis", "DIRECT/IDENTITY")]))
CHECKS = {"dataQualityAssertions": {"assertions": [{"assertion": "not_null", "success": True, "column": "diagnosis"}]}}
WORK = {
    "a write": ran(MAKE),
    "a view": ran("create view b as select * from a", [listing("x", "diagnosis")]),
    "an update": ran("update b set diagnosis = (select max(w) from a)"),
    "a gap": ran("create table b as select a.w + z as diagnosis from a, c", ["a", "c"]),
    "a disagreement": ran("create table b as select x from a", outputs=[DISPUTED]),
    "a tag": ran(READ, [TAGGED]),
    "a check": ran(READ, [table("a") | {"inputFacets": CHECKS}]),
}


@pytest.mark.parametrize("what", ["a view", *(pytest.param(w, marks=pytest.mark.slow) for w in WORK if w != "a view")])
def test_copied_work_loses_the_name_with_its_last_edge_as_derived_work_does(store, tmp_path, what):
    store.ingest(exported(tmp_path, WORK[what]))
    earlier = exported(tmp_path, job("more", 9, ["x"], ["y"]))
    other, before = kg.open(tmp_path / "other"), now()
    ids = [edge.id for edge in store.edges().edges]
    for each in (other, store):
        assert b"diagnosis" in stored_bytes(each)
        assert places(each.tombstone(ids, **SIGNED)) == []
        assert each.ingest(earlier).accepted == 1
        assert b"diagnosis" not in stored_bytes(each)
    assert "diagnosis" not in store.export() + store.as_of(before).export()
    assert "tombstone" in {gap.cause for gap in store.as_of(before).trace("b").gaps}
    assert (store.verify().ok, store.validate().conforms) == (True, True)


@pytest.mark.parametrize(
    ("minute", "staying", "erased"),
    [
        (0, "select diagnosis", "select x"),
        pytest.param(5, "select diagnosis", "select diagnosis", marks=pytest.mark.slow),
        pytest.param(0, None, "select diagnosis", marks=pytest.mark.slow),
    ],
)
def test_a_column_that_stays_keeps_its_tag(store, tmp_path, minute, staying, erased):
    sql = {"sql": {"query": f"create table c as {staying} from a", "dialect": "duckdb"}} if staying else None
    other_work = job("other", minute, [TAGGED], ["c"], job_facets=sql)
    store.ingest(exported(tmp_path, other_work, ran(f"create table b as {erased} from a", [TAGGED])))
    store.tombstone([edge.id for edge in store.edges(run="run5").edges], **SIGNED)
    for _ in range(2):
        answer = store.tagged("pii")
        assert ([end.column for end in answer.tagged], len(answer.flows)) == (["diagnosis"], 1)
        store.ingest(exported(tmp_path, job("more", 9, ["x"], ["y"])))


@pytest.mark.slow
def test_a_copied_dbt_project_loses_what_it_expected_of_the_erased_columns(store, tmp_path):
    other = kg.open(tmp_path / "other")
    other.ingest(EXAMPLES / "dbt" / "01-build")
    store.ingest(exported(tmp_path, job("more", 9, ["x"], ["y"])))
    earlier = exported(tmp_path, job("most", 12, ["x"], ["y"]))
    ids = [edge.id for edge in store.edges().edges]
    assert b"country_rank" in stored_bytes(store)
    store.tombstone(ids, **SIGNED)
    assert store.ingest(earlier).accepted == 1
    assert b"country_rank" not in stored_bytes(store)
    # The store that has dbt's catalog keeps that, and says so.
    assert any("country_rank, which a write lists" in kept for kept in other.tombstone(ids, **SIGNED).kept)


def test_a_tombstone_that_travels_takes_the_name_out_of_an_earlier_copy(store, tmp_path):
    store.ingest(exported(tmp_path, ran(MAKE)))
    other = kg.open(tmp_path / "other")
    other.tombstone([edge.id for edge in other.edges().edges], **SIGNED)
    assert store.ingest(exported(tmp_path, job("more", 9, ["x"], ["y"]))).accepted == 1
    assert b"diagnosis" not in stored_bytes(store)


def test_another_copied_view_loses_the_name_from_its_binding(store, tmp_path):
    tables = [listing("x", "diagnosis"), listing("k", name="c")]
    view = ran("create view v as select x, k from a, c", tables, ["v"], minute=0)
    store.ingest(exported(tmp_path, view, ran(READ)))
    before = now()
    assert any("lin:binding" in line and "diagnosis" in line for line in store.export().splitlines())
    assert places(erase(store)) == []
    assert store.ingest(exported(tmp_path, job("more", 9, ["x"], ["y"]))).accepted == 1
    assert b"diagnosis" not in stored_bytes(store)
    assert [view.depends("v", "a").verdict for view in (store, store.as_of(before))] == ["yes", "yes"]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([ran(MAKE)], ["b.diagnosis, which a write lists"]),
        ([ran(READ), ran(MAKE.replace(" b ", " c "), outputs=["c"], minute=9)], []),
        (
            [ran(READ), ran("alter table a drop column diagnosis", [], ["a"], 9)],
            ["a.diagnosis, which a write sets or drops"],
        ),
        ([ran(READ), ran(READ, minute=0, end="FAIL")], ["a.diagnosis, which failed work may have read or written"]),
        (
            [
                ran(
                    "create view b as select diagnosis as y, k from a, c",
                    [listing("diagnosis"), listing("k", name="c")],
                )
            ],
            ["a.diagnosis, which a view's binding lists"],
        ),
    ],
)
def test_where_a_copied_name_stays_is_said(store, tmp_path, events, expected):
    store.ingest(exported(tmp_path, *events))
    [edge] = (e for e in store.edges(run="run5").edges if "diagnosis" in (e.source.column, e.target.column))
    assert places(store.tombstone(edge.id, **SIGNED)) == [f"the name {place}" for place in expected]
    assert b"diagnosis" in stored_bytes(store)


def test_a_name_in_other_evidence_or_in_the_reason_is_said_to_stay(store, tmp_path):
    feed(store, ran(READ), ran(READ, minute=0, end="FAIL"))
    receive(store, ran(READ, minute=9))
    with inbox.opened(store.path) as received:
        group = received.oldest(received.span().stop, 2**20)
        received.settle(group, {each.document.digest: [Finding("x", Severity.VIOLATION, "no")] for each in group})
    decision = store.tombstone([e.id for e in store.edges().edges], **SIGNED, reason="no diagnosis is to be kept")
    events = tmp_path / "events.jsonl"
    assert [place.removeprefix("the name a.diagnosis, ") for place in places(decision)] == [
        "in an event that `kg refused` lists",
        f"in the redacted evidence from {events}:3, {events}:4",
        "which failed work may have read or written",
        "which the reason for a decision names",
    ]


@pytest.mark.slow
def test_an_erased_order_gives_no_no_that_rests_on_it(store, tmp_path, monkeypatch):
    other = kg.open(tmp_path / "other")
    view = within.sql(20, "create view t (p, q) as select * from a", "a", "t")
    wider = within.sql(30, "create table u as select diagnosis as d from a", "a", "u")
    wider[-1]["inputs"] = [listing("x", "y", "diagnosis", namespace=within.DB)]
    within.closed(other, view, wider)
    (path := tmp_path / "other.ttl").write_text(other.export())
    store.ingest(path)
    asked = {"target_column": "p", "source_column": "y", "at": "now"}
    assert within.in_the_way(store, "t", "a", **asked) is None
    erase(store)
    layouts, since = [], Layouts.since
    monkeypatch.setattr(Layouts, "since", lambda *given: layouts.append(found := list(since(*given))) or found)
    assert "the columns of a may have changed" in within.in_the_way(store, "t", "a", **asked)
    assert set(layouts[0]) == {None, ("x", "y")}
