"""Answers follow a table's contents, through whatever is done to its name."""

import json

import pytest

import kg
from tests.questions.histories import changed, nodes, ran, sources, spark
from tests.support import at, columns, feed, field, job, pinned, table

pytestmark = pytest.mark.held

FILL, READ = "create table t as select x, y from a", "create table r as select x, y from t"


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        (["create or replace table t as select x, y from b"], "b"),
        (["drop table t", "create table t as select x, y from b"], "b"),
        (["truncate table t", "insert into t select x, y from b"], "b"),
        (["delete from t; insert into t select x, y from b"], "b"),
        (["insert into t select x, y from b; truncate table t; insert into t select x, y from c"], "c"),
        (["insert into t select x, y from b"], "ab"),
        (["delete from t where x > 1"], "a"),
        (["create or replace table t as select x, y from t union all select x, y from b"], "ab"),
        (["create table if not exists t as select x, y from b"], "a"),
        (["alter table t rename to o", "create table t as select x, y from b"], "b"),
        (
            [
                "alter table t rename to o",
                "create table t as select x, y from b",
                "drop table t; alter table o rename to t",
            ],
            "a",
        ),
    ],
)
def test_a_read_sees_what_no_write_has_ended(store, between, expected):
    feed(store, ran(FILL, *between, READ))
    assert sources(store, "r") == sources(store, "r", at="now") == sources(store, "t", at="now") == expected


def test_a_cut_path_is_a_lead_that_names_the_replacement(store, run):
    feed(store, ran(FILL, "create or replace table t as select x, y from b", READ))
    [lead] = store.depends("r", "a").leads
    assert (lead.kind, [(edge.source.name, edge.target.name) for edge in lead.path]) == (
        "replaced",
        [("a", "t"), ("t", "r")],
    )
    assert "t was replaced by task10" in run("depends", "r", "a").stdout
    assert (nodes(store.trace("r"))["a"], "a" in nodes(store.trace("r", at="now"))) == ("possible", False)


def test_a_yes_of_the_past_says_since_when_it_no_longer_holds(store, run):
    feed(
        store,
        ran(
            FILL,
            "truncate table t",
            "insert into t select x, y from a",
            "create or replace table t as select x, y from b",
        ),
    )
    old = run.json("depends", "t", "a")
    assert (old["verdict"], old["current"], old["ended_at"]) == ("yes", False, "2026-03-01T00:31:00Z")
    assert "no longer holds: t was replaced by task30" in old["reason"]
    assert store.depends("t", "b").current is True
    assert [sources(store, "t", at=at(minute)) for minute in (-5, 5, 15, 25, 30.5, 35)] == ["", "a", "", "a", "", "b"]
    assert store.depends("t", "a", at=at(5)).current is False


@pytest.mark.held(False)
def test_at_combines_with_as_of(store):
    feed(store, ran(FILL))
    known = store.history().writes[-1].recorded_at
    feed(store, ran("drop table t", start=10))
    assert [view.depends("t", "a", at="now").verdict for view in (store.as_of(known), store)] == ["yes", "unknown"]
    assert "t was dropped by task10" in store.depends("t", "a", at="now").reason


@pytest.mark.parametrize("options", [{"at": "soon"}, {"at": "now", "latest": True}, {"at": "now", "intended": True}])
def test_a_time_that_cannot_be_asked_about_is_refused(store, options):
    feed(store, ran(FILL))
    with pytest.raises(kg.KgError, match=r"is not a time|cannot go with"):
        store.trace("t", **options)


def test_impact_now_leaves_out_a_table_that_only_passed_the_rows_on(store):
    feed(store, ran(FILL, READ, "drop table t"))
    answer = store.impact("a", at="now")
    assert nodes(answer) == {"r": "evidenced"}
    assert [(link.near.name, link.edge.reached_by) for link in answer.links] == [
        ("a", "by way of t, which no longer holds it")
    ]


@pytest.mark.parametrize(
    ("change", "x", "y"),
    [
        ("update t set x = (select max(y) from b)", "b", "a"),
        ("update t set x = (select max(y) from b) where y > 0", "ab", "a"),
        ("update t set x = x + 1", "a", "a"),
        ("alter table t drop column x", "", "a"),
        ("create or replace table t as select y from a where y > 0", "", "a"),
    ],
)
def test_each_column_has_contents_of_its_own(store, change, x, y):
    feed(store, ran(FILL, change))
    flows = {c: store.trace("t", column=c, at="now", values=True, evidenced=True).nodes for c in "xy"}
    assert ["".join(sorted({node.name for node in found} - {"t"})) for found in flows.values()] == [x, y]


def test_a_dropped_column_no_longer_carries_its_tag_and_is_never_a_yes(store, run):
    tag = {"eventTime": at(0), "producer": "urn:test"}
    tag["dataset"] = table("a", "duckdb://db", tags={"tags": [{"key": "pii", "value": "true", "field": "x"}]})
    feed(store, tag, ran(FILL, READ, "create or replace table t as select y from a where y > 0"))
    assert [str(flow) for flow in store.tagged("pii").flows] == ["r.x", "t.x"]
    assert [(flow["name"], flow["basis"]) for flow in run.json("tagged", "pii", "--at", "now")["flows"]] == [
        ("r", "evidenced")
    ]
    answer = store.depends("t", "a", target_column="x", at="now")
    assert (answer.verdict, "t has no column 'x'" in answer.reason) == ("unknown", True)


def test_a_view_is_read_at_the_time_of_its_reader(store):
    views = "create view v as select x, y from t", "create view w as select x, y from v"
    rebuilt = "create or replace table t as select x, y from b"
    redefined = "create or replace view v as select x, y from c"
    feed(
        store,
        ran(FILL, *views, rebuilt, "create table r as select x from w", redefined, "create table s as select x from w"),
    )
    assert [sources(store, name) for name in "rsw"] == ["b", "c", "abc"]
    assert [sources(store, "w", at=at(minute)) for minute in (15, 25, 35, 55)] == ["", "a", "b", "c"]


def test_a_view_never_showed_what_its_table_held_before_or_after_it(store):
    refill = "create or replace table t as select x, y from {}".format
    feed(store, ran(FILL, refill("b"), "create view v as select x from t", "drop view v", refill("c")))
    assert sources(store, "v") == "b"


@pytest.mark.parametrize(("system", "expected"), [("postgres", "ac"), ("duckdb", "b")])
def test_a_view_follows_a_renamed_table_or_its_name_as_its_dialect_does(store, system, expected):
    moved = "alter table t rename to o", "create table t as select x, y from b", "insert into o select x, y from c"
    feed(
        store, ran(FILL, "create view v as select x from t", *moved, "create table r as select x from v", system=system)
    )
    assert sources(store, "r") == expected


def test_a_renamed_view_goes_on_showing_its_table(store):
    refill = "create or replace table t as select x, y from b"
    feed(
        store,
        ran(
            FILL,
            "create view v as select x from t",
            "alter view v rename to w",
            refill,
            "create table r as select x from w",
        ),
    )
    assert sources(store, "r") == "b"


def test_the_old_name_finds_a_renamed_table_until_another_takes_it(store):
    feed(store, ran(FILL, "alter table t rename to o", "insert into o select x, y from b"))
    assert [store.depends("t", name, at="now").verdict for name in "ab"] == ["yes", "yes"]
    assert store.trace("t", at="now").start.name == "o"
    feed(store, ran("create table t as select x, y from c", start=50))
    assert (sources(store, "t", at="now"), sources(store, "o", at="now")) == ("c", "ab")


def test_a_swap_in_one_event_exchanges_the_contents_with_their_columns(store):
    def copy(source):
        return columns(x=[field(source, "x", "DIRECT/IDENTITY")])

    feed(
        store,
        spark(0, ["a"], table("t", columnLineage=copy("a"))),
        spark(5, ["b"], table("u", columnLineage=copy("b"))),
    )
    feed(store, spark(10, [], changed("t", "RENAME", "u"), changed("u", "RENAME", "t")))
    feed(store, spark(20, ["t"], table("r", columnLineage=copy("t"))))
    assert [sources(store, name, at="now") for name in "tur"] == ["b", "a", "b"]
    assert nodes(store.trace("r", column="x", at="now")) == dict.fromkeys(["t.x", "u.x", "b.x"], "evidenced")


def test_an_overwrite_that_only_spark_reports_leaves_the_earlier_contents_possible(store):
    feed(store, spark(0, ["a"], "t"), spark(10, ["b"], changed("t", "OVERWRITE")), spark(20, ["t"], "r"))
    assert nodes(store.trace("r", at="now")) == {"t": "evidenced", "b": "evidenced", "a": "possible"}
    assert nodes(store.impact("a", at="now")) == {"t": "possible", "r": "possible"}
    [lead] = store.depends("r", "a").leads
    assert (lead.kind, "t may have been replaced by spark10" in lead.reason) == ("uncertain", True)
    assert store.depends("t", "a").current is None


def test_an_answer_lists_the_writes_that_it_takes_to_have_kept_the_contents(store):
    feed(
        store,
        ran(FILL, "delete from t where x > 1"),
        job("blind", 15, [], [table("t", "duckdb://db")]),
        ran(READ, start=30),
    )
    for answer in (store.depends("r", "a"), store.trace("r"), store.impact("a")):
        assert [("blind" in text, "task10" in text) for text in answer.assumptions] == [(True, False), (False, True)]
    assert store.depends("r", "t").assumptions == ()


def test_a_script_that_failed_half_way_may_have_emptied_its_table(store):
    feed(store, ran(FILL), ran("create or replace table t as select x, y from b", start=10, end="FAIL"))
    assert sources(store, "t", at="now") == "a"
    feed(store, ran("truncate table t; insert into t select x, y from b", start=20, end="FAIL"))
    assert nodes(store.trace("t", at="now")) == {"a": "possible"}
    assert [len(part) for part in (store.writes("t").writes, store.writes("t").possible)] == [1, 2]


def test_a_pinned_read_sees_the_appends_up_to_its_version(store):
    def appended(minute, source, version):
        facets = {"sql": {"query": f"insert into t select * from {source}"}}
        return job(f"j{minute}", minute, [source], [pinned("t", version)], job_facets=facets)

    feed(
        store, appended(0, "a", "1"), appended(10, "b", "2"), appended(20, "c", "3"), spark(30, [pinned("t", "2")], "r")
    )
    assert sources(store, "r") == "ab"


def test_a_version_that_is_used_again_after_a_drop_is_another_snapshot(store):
    feed(
        store, spark(0, ["a"], pinned("t", "0")), spark(5, [], changed("t", "DROP")), spark(10, ["b"], pinned("t", "0"))
    )
    feed(store, spark(20, [pinned("t", "0")], "r"))
    assert sources(store, "r") == "b"


def test_a_shared_name_stands_for_each_place_in_its_time(store):
    def at_path(path):
        return table(path, symlinks={"identifiers": [{"namespace": "db", "name": "t", "type": "TABLE"}]})

    feed(
        store,
        spark(0, ["a"], at_path("/one")),
        spark(10, ["t"], "r"),
        spark(20, ["b"], at_path("/two")),
        spark(30, ["t"], "s"),
    )
    assert [sources(store, name) for name in "rs"] == ["a", "b"]
    feed(store, spark(40, ["a"], at_path("/one")))
    assert [sources(store, name) for name in "rs"] == ["", ""]
    assert any("points at /one and /two" in gap.reason for gap in store.trace("r").gaps)


@pytest.mark.parametrize(
    ("written", "read"), [(("day", "s3://x"), ("day/d=1/h=2", "s3://x")), (("f", "s3a://x"), ("f/", "s3://x"))]
)
def test_places_that_may_hold_the_same_files_give_a_lead_and_a_candidate(store, written, read):
    feed(store, spark(0, ["a"], table(*written)), spark(10, [table(*read)], "r"))
    assert [lead.kind for lead in store.depends("r", "a").leads] == ["look-alike"]
    assert [other.name for d in store.datasets().datasets if d.name == read[0] for other in d.alias_candidates] == [
        written[0]
    ]
    assert "may share its files" in store.impact("a").gaps[0].reason


def test_a_walk_by_columns_goes_on_across_a_write_that_names_none(store):
    first, last = columns(x=[field("a", "x")], y=[field("a", "y")]), columns(z=[field("u", "k")])
    feed(
        store,
        spark(0, ["a"], table("t", columnLineage=first)),
        spark(5, ["t"], "u"),
        spark(9, ["u"], table("r", columnLineage=last)),
    )
    assert nodes(store.impact("a", column="x")) == {"t.x": "evidenced", "u": "possible", "r.z": "possible"}
    trace = store.trace("r", column="z")
    assert nodes(trace) == {"u.k": "evidenced", "t": "possible", "a.x": "possible", "a.y": "possible"}
    assert [gap.reason for gap in trace.gaps if gap.at.name == "u"] == [
        "a write from t to u does not say which columns it used"
    ]
    [lead] = store.depends("r", "a", source_column="y").leads
    assert (lead.kind, str(lead.path[0].source), str(lead.path[-1].target)) == ("other-grain", "a.y", "r.z")


def test_one_write_without_columns_among_many_with_them_is_found(store):
    detailed = table("t", columnLineage=columns(x=[field("a", "x")]))
    feed(store, spark(0, ["a"], detailed), spark(10, ["a"], detailed))
    assert nodes(store.impact("a", column="x")) == {"t.x": "evidenced"}
    feed(store, spark(5, ["a"], "t"))
    assert nodes(store.impact("a", column="x")) == {"t.x": "evidenced", "t": "possible"}


def test_an_edge_from_a_table_to_itself_hides_no_gap(store):
    feed(store, spark(0, ["t"], "t"))
    assert [[gap.at.name for gap in ask("t").gaps] for ask in (store.trace, store.impact)] == [["t"], ["t"]]


@pytest.mark.held(False)
def test_a_manual_step_no_longer_taints_what_is_made_after_a_rebuild(store, tmp_path):
    feed(store, ran(FILL, READ, "create or replace table t as select x, y from a", "create table s as select x from t"))
    correct(store, tmp_path, "duckdb://db", from_snapshot="unknown", date=at(5))
    assert {edge.target.name for edge in store.edges().edges if edge.manual_upstream} == {"r"}


@pytest.mark.parametrize(("minute", "touched"), [(5, False), (900, True)])
def test_a_correction_dated_by_its_day_lies_anywhere_after_the_snapshot_it_started_from(
    store, tmp_path, minute, touched
):
    feed(store, spark(60, ["a"], pinned("t", "1")), spark(minute, ["t"], pinned("r", "1")))
    correct(store, tmp_path, "db", from_snapshot="1", date="2026-03-01")
    assert any(edge.manual for edge in store.trace("r", snapshot="1").edges) is touched


def correct(store, tmp_path, namespace, **details):
    fix = {"id": "fix", "dataset": "t", "to_snapshot": "fixed", "reason": "a typo", "step": "fixing", **details}
    fix |= {"control": "none", "agent": "Analyst", "evidence": "T-1"}
    (tmp_path / "fix.yaml").write_text(json.dumps({"namespace": namespace, "corrections": [fix]}))
    assert store.ingest(tmp_path / "fix.yaml").rejected == 0


def test_a_part_of_the_graph_keeps_the_writes_that_cut_its_paths(store, tmp_path):
    feed(store, ran(FILL, "truncate table t", READ))
    (tmp_path / "part.ttl").write_text(store.export(dataset="r"))
    other = kg.open(tmp_path / "other")
    assert other.ingest(tmp_path / "part.ttl").rejected == 0
    assert [lead.kind for lead in other.depends("r", "a").leads] == ["replaced"]


def test_writes_lists_each_effect_in_order(store, run):
    feed(
        store,
        ran(FILL, "insert into t select x, y from b; update t set x = 1", "alter table t rename to o", "drop table o"),
    )
    listed = run.json("writes", "t")["writes"]
    assert [(w["effect"], w["target"]["name"], w["produced_by"]["id"]) for w in listed] == [
        ("replace", "t", "task0"),
        ("append", "t", "task10"),
        ("update", "t", "task10"),
        ("rename", "o", "task20"),
    ]
    assert [write.effect for write in store.writes("o").writes] == ["rename", "drop"]
    assert "ends the values of x" in run("writes", "t").stdout
