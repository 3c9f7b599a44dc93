"""A standing perimeter gives a no only where every write on the way is closed, and else names what is in the way."""

import json

import pytest

import kg
from tests.questions.histories import COLUMNS, changed
from tests.support import AIRFLOW, SPARK, at, columns, event, feed, job, table

pytestmark = pytest.mark.held

DB = "duckdb://db"
SIGNED = {"agent": "Steward", "date": "2026-03-02"}


def sql(minute, query, reads, writes, pipeline="bank", end="COMPLETE"):
    """A run of one script. The tables a, b and c have the columns x and y."""
    inputs = [table(name, DB, **({"schema": COLUMNS} if name in ("a", "b", "c") else {})) for name in reads.split()]
    more = {"job": pipeline, "producer": AIRFLOW, "job_facets": {"sql": {"query": query, "dialect": "duckdb"}}}
    return job(f"run{minute}", minute, inputs, [table(name, DB) for name in writes.split()], end, **more)


def fill(minute, target, source, verb="create or replace table {} as", **more):
    return sql(minute, f"{verb.format(target)} select x, y from {source}", source, target, **more)


def append(minute, target, source, **more):
    return fill(minute, target, source, "insert into {} (x, y)", **more)


def standing(id="risk", pipelines=("bank",), closes=None, **more):
    closes = {"pipelines": list(pipelines), "from": at(0), **(closes or {})}
    known = {"id": id, "revision": 1, "systems": [DB], "granularity": ["dataset", "field"], "world": "closed"}
    return known | {"closes": closes, **SIGNED, **more}


def record(store, *perimeters, **sections):
    path = store.path.parent / "steward.yaml"
    path.write_text(json.dumps({"namespace": DB, "perimeters": list(perimeters), **sections}))
    return store.ingest(path)


def closed(store, *events, perimeters=None, **sections):
    """The table c exists, and only goes into the table w."""
    feed(store, fill(1, "w", "c"), *events)
    result = record(store, *(perimeters or [standing()]), **sections)
    assert not result.rejected, result.findings


def in_the_way(store, target="t", source="c", **options):
    answer = store.depends(target, source, perimeter="risk", **options)
    assert (answer.verdict == "no") == (answer.obstacle is None), answer
    return answer.obstacle


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    """The perimeters come before the runs, and the later pipeline before the earlier."""
    store = kg.open(tmp_path_factory.mktemp("standing") / "store")
    assert not record(store, standing(), standing("loading", ["load"])).rejected
    feed(store, sql(20, "create or replace table t as select x from s", "s", "t"), fill(40, "w", "c"))
    feed(store, fill(10, "s", "a", pipeline="load"), fill(30, "s", "b", pipeline="load"))
    return store


def test_a_no_spans_pipelines_and_lists_what_it_rests_on(estate):
    answer = estate.depends("t", "c", perimeter="risk")
    assert (answer.verdict, [ref.name for ref in answer.inputs]) == ("no", ["a"])
    assert answer.to_json()["rests_on"] == {
        "perimeters": [{"id": "risk", "revision": 1}, {"id": "loading", "revision": 1}],
        "runs": ["run10", "run20"],
    }


def test_a_no_goes_by_columns_and_by_time(estate):
    verdicts = [
        estate.depends("t", source, source_column=column, perimeter="risk").verdict
        for source, column in (("a", "x"), ("a", "y"), ("b", None))
    ]
    assert verdicts == ["yes", "no", "no"]


def test_the_world_stays_open_unless_a_perimeter_or_a_run_is_named(estate):
    assert estate.depends("t", "c").verdict == "unknown"
    in_run = estate.depends("t", "c", run="run20")
    assert (in_run.verdict, in_run.perimeter.id, [ref.name for ref in in_run.inputs]) == ("no", "risk", ["s"])


def test_a_perimeter_must_be_known_and_cover_the_target(estate):
    with pytest.raises(kg.NotFoundError, match="no perimeter has the id 'risks'"):
        estate.depends("t", "c", perimeter="risks")
    with pytest.raises(kg.KgError, match="give a run or a standing perimeter"):
        estate.depends("t", "c", perimeter="risk", run="run20")
    assert "no run of bank is known to have written s" in in_the_way(estate, "s")


def test_expect_sets_the_exit_code(store, run):
    closed(store, fill(10, "t", "a"))
    asked = "depends", "t", "c", "--perimeter", "risk", "--expect"
    met, missed = run(*asked, "no"), run(*asked, "unknown")
    assert (met.exit_code, missed.exit_code) == (0, 1)
    assert "perimeter risk, revision 1\n  1 closed run: run10" in met.output


UNSEEN = "create or replace table t as select secret(x) as x, y from a"
DECLARED = {"id": "d", "evidence": ["wiki"], "edges": [{"source": "w", "target": "t"}], **SIGNED}
FIX = {"dataset": "t", "from_snapshot": "1", "to_snapshot": "2", "reason": "typo", "control": "review"}
OBSTACLES = {
    "no perimeter closes its pipeline other": ([append(20, "t", "b", pipeline="other")], {}),
    "with a gap": ([sql(20, UNSEEN, "a", "t")], {}),
    "ran code that was not seen": ([sql(20, "call tidy(); insert into u select x from a", "a", "u")], {}),
    "did not succeed, and may have written t from c": ([append(20, "t", "c", end="FAIL")], {}),
    "did not succeed, and may have written t": ([sql(20, UNSEEN, "a", "t", end="FAIL")], {}),
    "has reported no end": ([event("START", "open", 20, outputs=[table("t", DB)], job="bank")], {}),
    "outside any run": ([], {"corrections": [FIX | {"evidence": ["T-1"], "agent": "Clerk", "date": at(20)}]}),
}


@pytest.mark.slow
@pytest.mark.parametrize("reason", OBSTACLES)
def test_what_is_not_closed_blocks_a_no_while_its_contents_last(store, reason):
    events, sections = OBSTACLES[reason]
    closed(store, fill(10, "t", "a"), *events, fill(30, "r", "t"), fill(40, "t", "a"), **sections)
    assert reason in in_the_way(store, "r", at="now")
    assert reason in in_the_way(store)
    assert in_the_way(store, at=at(15)) is None
    assert (in_the_way(store, at="now") is None) == (reason != "has reported no end")


def test_a_failed_attempt_is_followed_to_what_it_read(store):
    closed(store, fill(10, "t", "a"), sql(20, "insert into t (x) select y from b", "b", "t", end="FAIL"))
    assert in_the_way(store) is None
    assert in_the_way(store, source="b", source_column="x") is None
    assert in_the_way(store, source="b", source_column="y", target_column="y") is None
    assert "from b.y" in in_the_way(store, source="b", source_column="y", target_column="x")


def test_a_table_needs_a_fresh_start_within_the_span(store):
    closed(store, append(10, "t", "a"), fill(-20, "u", "b"), append(20, "u", "a"))
    assert "t was not made or certainly replaced" in in_the_way(store)
    assert not record(store, standing(closes={"starts_empty": True}, revision=2)).rejected
    assert "t held nothing when the span began" in store.depends("t", "c", perimeter="risk").assumptions[-1]
    assert "outside the span" in in_the_way(store, "u")
    assert not record(store, standing(closes={"starts_empty": True, "until": at(15)}, revision=3)).rejected
    assert "its span ended" in in_the_way(store)
    assert in_the_way(store, at=at(12)) is None
    assert "the run is outside its span" in store.depends("u", "c", run="run20").reason


def test_any_path_to_a_point_of_entry_or_a_claim_blocks_a_no(store):
    late = fill(20, "a", "w", pipeline="other")
    closed(store, fill(10, "u", "a"), late, fill(30, "t", "b"), declarations=[DECLARED])
    assert in_the_way(store, "u") == "outside the perimeter, c may reach the point of entry a"
    assert "c may reach w, which is said to feed t" in in_the_way(store)


def test_rows_that_are_only_counted_still_depend_on_what_filtered_them(store):
    filtered = sql(10, "create table s as select x from a where y > 0", "a", "s")
    closed(store, filtered, sql(20, "create table t as select count(*) as n from s", "s", "t"))
    assert store.depends("t", "a", target_column="n", source_column="y", perimeter="risk").verdict != "no"


def test_an_overwrite_that_may_be_partial_keeps_the_earlier_contents(store):
    def spark(minute, source, change):
        output = changed("t", change, columnLineage=columns(x=[{"namespace": "db", "name": source, "field": "x"}]))
        return job(f"run{minute}", minute, [source], [output], job="bank", producer=SPARK)

    events = spark(10, "p", "CREATE"), spark(20, "q", "OVERWRITE")
    closed(store, *events, perimeters=[standing(closes={"starts_empty": True})])
    assert "p may have gone into t" in in_the_way(store, source="p", at="now")
    assert in_the_way(store, at="now") is None


def test_a_read_of_an_older_version_is_followed_to_that_version(store):
    def spark(minute, source, target, change=None):
        outputs = [changed(target, change, version={"datasetVersion": str(minute)}) if change else target]
        return job(f"run{minute}", minute, [source] if source else [], outputs, job="bank", producer=SPARK)

    def pinned(version):
        return table("s", version={"datasetVersion": version})

    events = [spark(10, "p", "s", "CREATE"), spark(20, None, "s", "TRUNCATE"), spark(30, pinned("7"), "t")]
    closed(store, *events, spark(40, pinned("20"), "u"), perimeters=[standing(closes={"starts_empty": True})])
    assert "version 7 of s" in in_the_way(store, source="p")
    assert in_the_way(store, "u", "p") is None


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (standing(closes={"pipelines": []}), "names the pipelines that it closes"),
        (standing(closes={"until": at(-5)}), "not after its end"),
        (standing(scope={"run": "r"}), "Remove one of the two"),
        (standing(denominator=["mart.*"]), "fits nothing that is known"),
    ],
)
def test_a_faulty_perimeter_is_refused(store, faulty, message):
    result = record(store, faulty)
    assert result.rejected
    assert any(message in finding.message for finding in result.findings), result.findings


def test_patterns_are_fixed_when_the_revision_is_recorded(store):
    feed(store, fill(10, "mart_one", "a"))
    patterns = ["mart*", {"dataset": "a", "column": "*"}]
    assert not record(store, standing(denominator=patterns)).rejected
    before = store.coverage("risk").denominator
    feed(store, fill(20, "mart_two", "a"))
    assert record(store, standing(denominator=patterns)).duplicates == 1
    assert store.coverage("risk").denominator == before
    assert not record(store, standing(denominator=patterns, revision=2)).rejected
    assert (before, store.coverage("risk").denominator) == (3, 4)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"pipeline": "bank"}, {"run": "run10"}])
def test_a_filled_in_template_is_enough_for_a_no(store, tmp_path, options):
    feed(store, fill(1, "w", "c"), fill(10, "t", "a"))
    (tmp_path / "filled.yaml").write_text(store.template("perimeter", **options).text)
    assert not store.ingest(tmp_path / "filled.yaml").rejected
    assert store.depends("t", "c", run=options.get("run"), perimeter=options.get("pipeline")).verdict == "no"


def test_a_name_that_a_script_rebuilt_and_renamed_finds_the_renamed_table(store):
    script = "create or replace table t as select x, y from t; alter table t rename to u"
    closed(store, fill(10, "t", "a"), sql(20, script, "t", "t u"), append(30, "u", "b"))
    assert store.depends("t", "a").current is True
    assert store.depends("t", "b", at="now", perimeter="risk").verdict == "yes"
    assert in_the_way(store, at="now") is None


def test_the_export_of_a_part_has_no_standing_perimeter(store, tmp_path):
    closed(store, fill(10, "t", "a"), perimeters=[standing(opaque=[{"entry": ["b"], "exit": ["a"]}])])
    assert in_the_way(store) == "a leaves an opaque segment"
    (tmp_path / "part.ttl").write_text(store.export(dataset="t"))
    part = kg.open(tmp_path / "part")
    assert not part.ingest(tmp_path / "part.ttl").rejected
    assert "opaque-segment" in {gap.cause for gap in part.trace("t").gaps}
    with pytest.raises(kg.NotFoundError):
        part.depends("t", "a", perimeter="risk")


def test_a_name_that_a_script_passed_through_two_tables_finds_the_later(store):
    moves = (("t", "spare"), ("s", "t"), ("spare", "s"), ("s", "u"))
    script = "; ".join(f"alter table {old} rename to {new}" for old, new in moves)
    closed(
        store, fill(10, "s", "a"), fill(15, "t", "b"), sql(20, script, "", "s t u"), sql(30, "drop table t", "", "t")
    )
    verdicts = [store.depends("s", source, perimeter="risk", at="now").verdict for source in "ab"]
    assert verdicts == ["no", "yes"]


def renames(*moves):
    return "; ".join("alter table {} rename to {}".format(*move.split()) for move in moves)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "now"),
    [
        (renames("t u", "u t"), "t"),
        (f"{renames('t u')}; insert into u (x) values (1); {renames('u v')}", "v"),
        (f"{renames('t u')}; create table t as select x, y from b; drop table t; {renames('u t')}", "t"),
        (f"create table if not exists t as select x, y from b; {renames('t u', 'u v')}", "v"),
    ],
)
def test_a_name_that_a_script_gave_and_took_off_finds_its_table(store, script, now):
    before = fill(5, "u", "b"), sql(7, "drop table u", "", "u"), fill(10, "t", "a")
    closed(store, *before, sql(20, script, "b" * ("from b" in script), "t"))
    assert store.depends(now, "a").current is True
    assert store.depends("u", "a", at="now", perimeter="risk").verdict == "yes"
    assert in_the_way(store, "u", at="now") is None


def test_a_table_that_a_script_made_and_dropped_blocks_a_no_as_source_and_as_target(store):
    script = "create or replace table u as select x, y from b; insert into t (x, y) select x, y from u; drop table u"
    closed(store, fill(5, "u", "a"), fill(10, "t", "a"), sql(20, script, "b", "t u"))
    assert "made u and dropped or renamed it" in in_the_way(store, "t", "u")
    assert "b may have gone into u" in in_the_way(store, "u", "b")
    assert in_the_way(store, "u") is in_the_way(store, "u", "b", at="now") is None


@pytest.mark.slow
@pytest.mark.parametrize("end", ["COMPLETE", "FAIL"])
def test_a_source_that_a_script_made_and_renamed_blocks_a_no_though_its_name_is_in_use_again(store, end):
    script = f"create or replace table u as select x, y from b; {renames('u t')}; create table u as select x from a"
    closed(store, sql(20, script, "a b", "t u", end=end))
    assert "made u and dropped or renamed it" in in_the_way(store, "t", "u")
    assert store.depends("t", "u", run="run20").verdict == "unknown"


@pytest.mark.slow
def test_a_view_shows_a_table_that_a_script_made_for_a_moment(store):
    view = sql(7, "create view v as select x, y from u", "u", "v")
    script = "create or replace table u as select x, y from b; create table t as select x, y from v; drop table u"
    closed(store, fill(5, "u", "a"), view, sql(20, script, "b v", "t u"))
    assert in_the_way(store, "t", "b") is not None
    assert in_the_way(store) is None


@pytest.mark.slow
def test_a_failed_attempt_may_have_taken_a_name_that_a_rename_left_free(store):
    closed(store, fill(10, "t", "a"), sql(20, renames("t u"), "", "u"), fill(30, "t", "b", end="FAIL"))
    assert "did not succeed, and may have written t from b" in in_the_way(store, "t", "b", at="now")
    assert in_the_way(store, "u", "b", at="now") is None


@pytest.mark.slow
def test_a_rename_in_a_failed_script_is_followed_both_ways(store):
    script = f"{renames('t u')}; insert into u (x, y) select x, y from u"
    events = fill(10, "t", "a"), sql(20, script, "u", "u", end="FAIL"), append(30, "u", "b")
    closed(store, *events, perimeters=[standing(closes={"starts_empty": True})])
    assert in_the_way(store, "u", "a", at="now")
    assert in_the_way(store, "t", "b", at="now")
    assert in_the_way(store, "t") is in_the_way(store, "u") is None


@pytest.mark.slow
def test_a_column_that_is_overwritten_keeps_nothing_of_a_failed_write_or_of_its_former_table(store):
    moved = fill(10, "s", "a"), sql(15, renames("s t"), "", "t")
    closed(store, *moved, append(20, "t", "b", end="FAIL"), sql(30, "update t set x = null", "", "t"))
    for source in "ab":
        column = {"target_column": "x", "source_column": "x"}
        assert store.depends("t", source, **column, perimeter="risk", at=at(25)).verdict != "no"
        assert in_the_way(store, "t", source, **column, at="now") is None


def test_a_table_that_the_pipeline_only_failed_to_write_is_inside(store):
    closed(store, fill(10, "t", "a", end="FAIL"), perimeters=[standing(closes={"starts_empty": True})])
    assert in_the_way(store) is None
    assert "did not succeed" in in_the_way(store, source="a")


@pytest.mark.slow
def test_a_rename_that_a_facet_reports_ends_what_a_failed_job_left_under_the_new_name(store):
    def spark(minute, inputs, output, end="COMPLETE"):
        return job(f"spark{minute}", minute, [*map(table, inputs)], [output], end, producer=SPARK, job="bank")

    feed(store, spark(10, "b", changed("t", "CREATE"), "FAIL"), spark(20, "a", changed("s", "CREATE")))
    feed(store, spark(30, "", changed("t", "RENAME", "s")))
    assert not record(store, standing(closes={"starts_empty": True})).rejected
    assert in_the_way(store, source="b", at="now") is None
    assert "did not succeed" in in_the_way(store, source="b")


@pytest.mark.slow
def test_each_name_of_a_swap_finds_only_its_new_table(store):
    swap = sql(20, renames("t spare", "u t", "spare u"), "", "t u")
    closed(store, fill(10, "t", "a"), fill(15, "u", "b"), swap, append(30, "u", "c"))
    assert in_the_way(store) is in_the_way(store, "t", "a", at="now") is None


@pytest.mark.slow
def test_a_view_that_a_failed_attempt_may_have_made_shows_what_its_table_gets_later(store):
    view = sql(20, "create view t as select x, y from s", "s", "t", end="FAIL")
    events = fill(10, "s", "a"), view, append(30, "s", "b")
    closed(store, *events, perimeters=[standing(closes={"starts_empty": True})])
    assert "b may have gone into s" in in_the_way(store, source="b", at="now")
    assert in_the_way(store) is in_the_way(store, source="b", at=at(25)) is None


@pytest.mark.slow
def test_a_view_whose_table_lost_a_column_may_show_another_in_its_place(store):
    view = sql(20, "create view t as select y as x, x as y from s", "s", "t")
    view[-1]["inputs"] = [table("s", DB, schema=COLUMNS)]
    closed(store, fill(10, "s", "a"), view, sql(30, "create or replace table s as select y from a", "a", "s"))
    columns = {"target_column": "y", "source_column": "y"}
    assert in_the_way(store, "t", "a", **columns, at=at(25)) is None
    assert "a.y may have gone into s" in in_the_way(store, "t", "a", **columns, at="now")
