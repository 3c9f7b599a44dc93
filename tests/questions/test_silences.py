"""Answers that would reassure by what they leave out."""

import pytest

from kg.errors import NotFoundError
from kg.presentation.pictures import to_mermaid
from tests.authored.support import INPUT, a_correction, a_run, attempt, record
from tests.dbt.artifacts import model, source, target
from tests.questions.histories import changed, nodes, ran, spark
from tests.questions.test_contents_in_a_run import closed
from tests.support import SPARK, at, columns, feed, field, job, pinned, table

pytestmark = pytest.mark.held

HASH, COPY = "create or replace table t as select md5(x) as x from a", "create table u as select x from t"


def tag(store, *places, namespace="duckdb://db"):
    entries = [
        {"dataset": name, "tags": [{"name": "pii", "column": column or None}], "agent": "S", "date": "2026-01-01"}
        for name, _, column in (place.partition(".") for place in places)
    ]
    record(store, namespace=namespace, datasets=entries)


def masks(store, **options):
    return {flow.name: flow.masked for flow in store.tagged("pii", **options).flows}


def reasons(answer):
    return " ".join(gap.reason for gap in answer.gaps)


@pytest.mark.parametrize("when", [None, "now"])
@pytest.mark.parametrize(
    ("history", "masked"),
    [
        ([HASH, COPY], True),
        ([HASH, "truncate table t", "insert into t (x) select md5(x) from a", COPY], True),
        ([HASH, "delete from t where x is null", COPY], True),
        (["create table t as select 'plain' as x", HASH, COPY], True),
        ([HASH, "create or replace table t as select 'plain' as x", COPY], False),
        ([HASH, "copy t from 'people.csv'; insert into t (x) values ('plain')", COPY], False),
        ([COPY, HASH], False),
        ([COPY, HASH, "insert into u (x) select x from t"], False),
    ],
)
def test_a_tagged_hash_masks_only_what_came_through_the_digest(store, history, masked, when):
    feed(store, ran(*history))
    tag(store, "a.x", "t.x")
    assert masks(store, at=when)["u"] is masked


def test_a_tag_that_went_with_its_column_still_marks_the_copies(store, tmp_path):
    def build(day, selected, tags, *more):
        config = {"config": {"materialized": "table"}}
        described = {"x": {"name": "x", "tags": tags}} if tags else {}
        made = model("t", f"select {selected} from dw.s.a", "source.p.a", columns=described, **config)
        copies = [model(name, "select x from dw.s.t", "model.p.t", **config) for name in more]
        store.ingest(target(tmp_path / f"day{day}", source("a"), made, *copies, day=day))

    build(0, "x, y", ["pii"], "u")
    build(2, "y", [])
    assert masks(store, at="now") == {"dw.s.u": False}
    build(1, "x, y", [])  # It arrives late, and shows that the tag was taken off before the column went.
    with pytest.raises(NotFoundError):
        store.tagged("pii")


def test_a_name_that_moved_answers_for_each_of_its_places(store, tmp_path):
    def at_path(path):
        return table(path, symlinks={"identifiers": [{"namespace": "db", "name": "t", "type": "TABLE"}]})

    feed(store, spark(0, ["a"], at_path("/one")), spark(10, ["t"], "r"))
    feed(store, spark(20, ["b"], at_path("/two")), spark(30, ["t"], "s"))
    closed(store, tmp_path, "spark10", "db")
    tag(store, "t", namespace="db")
    assert [store.depends("r", "t", run=run).verdict for run in (None, "spark10")] == ["yes", "yes"]
    assert [(answer.verdict, answer.current) for answer in (store.depends("t", name) for name in "ab")] == [
        ("yes", False),
        ("yes", True),
    ]
    assert [store.depends("t", name, at=at(15)).verdict for name in "ab"] == ["yes", "unknown"]
    assert [set(nodes(store.trace("t", at=when))) for when in (at(15), "now")] == [{"a"}, {"b"}]
    assert masks(store) == {"r": False, "s": False}
    assert [write.target.name for write in store.writes("t").writes] == ["/one", "/two"]
    assert "stood for /one" in reasons(store.impact("t"))


def test_a_snapshot_of_unknown_effect_may_hold_the_one_before(store):
    feed(store, spark(0, ["a"], pinned("t", "1")), spark(10, ["b"], pinned("t", "2")))
    feed(store, spark(20, [pinned("t", "2")], "r"))
    assert [lead.kind for lead in store.depends("r", "a").leads] == ["uncertain"]
    assert nodes(store.impact("a", at="now"))["r"] == nodes(store.trace("r", at="now"))["a"] == "possible"


def test_a_walk_from_one_name_of_a_renamed_table_says_what_it_leaves_out(store):
    feed(store, ran("create table t as select x from a", "alter table t rename to u"))
    tag(store, "u.x")
    assert "called" not in reasons(store.impact("u")) + reasons(store.impact("t"))
    feed(store, ran("create table r as select x from t", start=5), ran("insert into u select x from b", start=30))
    assert "it was called t" in reasons(store.impact("u"))
    assert "it was called t" in reasons(store.tagged("pii", at="now"))
    assert "it is now called u" in reasons(store.impact("t"))


def test_impact_now_keeps_the_gaps_of_a_table_that_only_passed_the_rows_on(store):
    feed(store, ran("create table t as select x from a", COPY), ran("drop table t", start=40))
    feed(store, ran("create table w as select x from t", start=20, end="FAIL"))
    impact = store.impact("a", at="now")
    assert "at t, which held it earlier: an attempt that did not succeed read it" in reasons(impact)
    assert "by way of t" in to_mermaid(impact)
    assert "inferred" not in to_mermaid(impact)


@pytest.mark.parametrize(("minute", "assumed"), [(-10, False), (10, True)])
def test_a_yes_past_a_failed_overwrite_lists_that_assumption(store, minute, assumed):
    failed = job("broken", minute, ["b"], [changed("t", "OVERWRITE")], "FAIL", producer=SPARK)
    feed(store, spark(0, ["a"], "t"), failed, spark(20, ["t"], "r"))
    for answer in (store.depends("r", "a"), store.depends("t", "a"), store.trace("r")):
        assert any("did not succeed" in text for text in answer.assumptions) == assumed


@pytest.mark.parametrize(("digest", "level"), [("SHA256:1", "reproducible"), ("sha256:9", "explainable")])
def test_an_input_that_was_not_the_pinned_one_is_not_reproducible(store, digest, level):
    record(store, runs=[a_run(attempts=[attempt(reads=[INPUT | {"digest": digest}])])])
    assert store.reproducible("R").level == store.reproducible(dataset="out", snapshot="o1").level == level


def test_a_dossier_of_the_past_leaves_out_later_corrections(store, run):
    fixes = [
        a_correction(id=f"C{n}", from_snapshot=f"o{n}", to_snapshot=f"o{n + 1}", date=f"2026-03-0{2 * n}")
        for n in (1, 2, 3)
    ]
    record(store, runs=[a_run()], corrections=fixes)
    evidence = run.json("dossier", "out", "--at", "2026-03-05")["evidence"]
    assert {edge["produced_by"]["id"] for edge in evidence if edge["manual"]} == {"C1", "C2"}


@pytest.mark.held(False)
def test_a_dossier_of_an_old_name_covers_the_columns_that_the_table_has_now(store, run):
    rebuild = "create or replace table u as select x as z from b"
    feed(store, ran("create table t as select x from a", "alter table t rename to u", rebuild))
    assert [edge["target"]["column"] for edge in run.json("dossier", "t", "--at", "now")["column_edges"]] == ["z"]


def test_a_column_that_a_schema_leaves_out_is_said_to_be_dropped(store):
    made = table("t", columnLineage=columns(x=[field("a", "x", "DIRECT/IDENTITY")]))
    feed(store, spark(0, ["a"], made), spark(10, [], changed("t", "ALTER", schema={"fields": [{"name": "y"}]})))
    assert "a column of t was dropped by spark10" in store.depends("t", "a", target_column="x").reason
