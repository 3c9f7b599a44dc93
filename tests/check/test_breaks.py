"""Ways for a change to break something, and changes that only look as if they did."""

import hashlib

import pytest

import kg
from tests.check.test_check import short, sql_files
from tests.dbt.artifacts import catalog, model, source, target

FULL, LESS = "select id, n, email from dw.s.raw", "select id, email from dw.s.raw"
RAW, STG = source("raw", columns={"email": {"tags": ["pii"]}}), "model.p.stg"


def stg(sql, **more):
    return model("stg", sql, "source.p.raw", **more)


def rpt(sql, parent=STG, **more):
    return model("rpt", sql, parent, **more)


@pytest.fixture
def compare(tmp_path):
    def compare(before, after, *same, listed=False, **manifest):
        for name, nodes in (("base", before), ("head", after)):
            target(tmp_path / name, RAW, nodes, *same, **manifest)
        if listed:
            catalog(tmp_path / "base", raw=["id", "n", "email"])
        return kg.open(tmp_path / "none").check(tmp_path / "head", base=tmp_path / "base")

    return compare


def broken(result):
    return {(short(change.at), found.reason) for change in result.changes for found in change.breaks}


@pytest.mark.parametrize(
    "reader",
    [
        "select s.id from dw.s.stg s join dw.s.raw r on s.n = r.id",
        "select id from dw.s.stg where n > 0",
        "select s.n from (dw.s.stg s join dw.s.raw r on s.id = r.id)",
        "select x.v from dw.s.stg s, lateral (select s.n as v) x",
        "with recursive r as (select * from dw.s.stg union all select * from r where n < 1) select id from r",
        "select sum(id) over (partition by n) as t from dw.s.stg",
        "select sum(id) over w as t from dw.s.stg window w as (order by n)",
        "select id from dw.s.stg order by n limit 1",
        "select count(*) as c from dw.s.stg group by n",
        "select 1 as x from dw.s.raw r where exists (select 1 from dw.s.stg s where s.n = r.id)",
        "select id from dw.s.stg join dw.s.raw using (id, n)",
        'with a as (select * from dw.s.stg), b as (select a.* from a) select "n" from b',
    ],
)
def test_any_use_of_a_dropped_column_breaks(compare, reader):
    assert broken(compare(stg(FULL), stg(LESS), rpt(reader))) == {("stg.n", "it names n of dw.s.stg")}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("select * from dw.s.raw", LESS),
        ("select * from dw.s.raw", "select * exclude (n) from dw.s.raw"),
        ("select *, 1 as n from dw.s.raw", "select * from dw.s.raw where id > 0"),
    ],
)
def test_a_drop_is_found_without_a_catalog(compare, before, after):
    mid = model("mid", "select * from dw.s.stg", STG)
    result = compare(stg(before), stg(after), rpt("select n from dw.s.mid"), mid, adapter="duckdb")
    assert "stg.n" in {at for at, _ in broken(result)}


@pytest.mark.parametrize("after", ["select * from dw.s.raw", "select id n, from from"])
def test_columns_that_are_not_known_are_not_said_to_go(compare, after):
    result = compare(stg(FULL), stg(after), rpt("select n from dw.s.stg"))
    assert not {change.kind for change in result.changes} & {"column-dropped", "column-added"}
    assert "not all known" in result.gaps[0].reason


def test_a_column_that_an_ephemeral_model_drops_breaks_its_reader(compare):
    def version(sql):
        reader = f"with __dbt__cte__stg as ({sql}) select sum(n) as n from __dbt__cte__stg"
        return stg(sql, config={"materialized": "ephemeral"}) | rpt(reader, raw_code="the same")

    assert broken(compare(version(FULL), version(LESS))) == {("stg.n", "it names n of stg")}


@pytest.mark.parametrize(
    ("edited", "reason"),
    [
        ("select id, typo from dw.s.stg", "it names typo, which none of its inputs has"),
        ("select id from dw.s.stg a, dw.s.stg b", "it names id, which two of its inputs have"),
        ("select id from dw.s.stg union all select * from dw.s.stg", "wrong number of columns"),
    ],
)
def test_a_model_can_break_by_its_own_edit(compare, edited, reason):
    [(at, said)] = broken(compare(rpt("select id from dw.s.stg"), rpt(edited), stg(FULL)))
    assert (at, reason in said) == ("rpt", True)


@pytest.mark.parametrize(
    "edited",
    [
        "select id, ctid as t, current_role as r, my_diff(day, n, n) as d from dw.s.stg",
        "select id, n + 1 as m, m * 2 as o from dw.s.stg a where m > 0",
        "select id, n from dw.s.stg a semi join dw.s.stg b on a.id = b.n",
        "select a.n, c.id from dw.s.stg a left join (dw.s.stg b join dw.s.stg c using (id)) on a.id = b.n",
        "with c as (select count(*), max(n) from dw.s.stg) select count, max from c",
        "select a.id from dw.s.stg a, dw.s.stg b group by 1 having id > 0 order by id + 1",
        "select id, newer_than_the_catalog from dw.s.mid",
    ],
)
def test_a_name_that_the_engine_may_know_is_no_break(compare, edited):
    mid = model("mid", "select * from dw.s.raw", "source.p.raw")
    result = compare(rpt("select id from dw.s.stg"), rpt(edited), stg(FULL), mid, listed=True, adapter="duckdb")
    assert not result.breaking


@pytest.mark.parametrize(("adapter", "breaks"), [("postgres", True), ("snowflake", True), ("duckdb", False)])
def test_a_change_of_case_breaks_where_the_engine_tells_it(compare, adapter, breaks):
    before, after = stg('select n as "Net" from dw.s.raw'), stg("select n as Net from dw.s.raw")
    updated = model("other", "select net from dw.s.stg", STG)
    result = compare(before, after, rpt('select "Net" from dw.s.stg'), updated, adapter=adapter)
    assert [short(found.at) for change in result.changes for found in change.breaks] == ["rpt"] * breaks


def a_test(sql):
    return model("t", sql, STG, kind="test", relation_name=None)


BRANCH = "select id from {{ ref('stg') }} {% if is_incremental() %} where n > 1 {% endif %}"
USES = {"name": "u", "depends_on": {"nodes": [STG]}}


@pytest.mark.parametrize(
    ("own", "other", "manifest", "reason"),
    [
        ({}, a_test("select * from dw.s.stg where n < 0"), {}, "the test t names n"),
        ({}, a_test("select r.n from dw.s.raw r join dw.s.stg s on s.email = 'n'"), {}, None),
        ({"config": {"contract": {"enforced": True}}, "columns": {"n": {}}}, {}, {}, "its contract names n"),
        ({"config": {"materialized": "incremental", "unique_key": ["id", "n"]}}, {}, {}, "its unique_key names n"),
        ({"config": {"materialized": "view", "unique_key": "n"}}, {}, {}, None),
        ({"config": {"post-hook": ["create index on {{ this }} (n)"]}}, {}, {}, "its hook names n"),
        ({}, {}, {"unit_tests": {"u": USES | {"expect": {"rows": [{"n": 1}]}}}}, "the unit test u names n"),
        ({}, {}, {"semantic_models": {"u": USES | {"measures": [{"name": "n"}]}}}, "the semantic model u names n"),
        (
            {},
            rpt("select id from dw.s.stg", raw_code=BRANCH, config={"materialized": "incremental"}),
            {},
            "its incremental branch names n of dw.s.stg",
        ),
    ],
)
def test_what_names_a_column_outside_a_models_sql(compare, own, other, manifest, reason):
    result = compare(stg(FULL, **own), stg(LESS, **own), other, **manifest)
    assert broken(result) == ({("stg.n", reason)} if reason else set())


def test_a_tag_on_an_ephemeral_models_column_flows(compare):
    sql = "select id, n as m from dw.s.raw"
    tagged = stg(sql, config={"materialized": "ephemeral"}, columns={"m": {"tags": ["secret"]}})
    before, after = (rpt(f"with e as ({sql}) select {listed} from e") for listed in ("id", "id, m"))
    assert [(short(c.at), c.tag) for c in compare(before, after, tagged).changes if c.tag] == [("rpt.m", "secret")]


def test_a_macro_that_lists_the_warehouses_columns_counts_as_a_star(compare):
    listing = "select {{ adapter.get_columns_in_relation(ref('stg')) | join }} from {{ ref('stg') }}"
    mid = model("mid", "select id, n, email from dw.s.stg", STG, raw_code=listing)
    result = compare(stg(FULL), stg(LESS), mid, rpt("select n from dw.s.mid", "model.p.mid"))
    assert broken(result) == {(at, "it names n of dw.s.mid") for at in ("stg.n", "mid.n")}


def test_a_dashboard_does_not_follow_a_new_alias(compare):
    board = {"exposure.p.b": USES | {"resource_type": "exposure", "owner": {"name": "Sales"}}}
    result = compare(stg(FULL), stg(FULL, relation_name="dw.s.staged"), exposures=board)
    assert (broken(result), result.changes[0].owners) == ({("stg", "the exposure u uses it")}, ("Sales",))


def test_a_new_key_is_a_change_and_the_time_of_compilation_is_none(compare):
    def version(key, time):
        audit = rpt(f"select '2026-03-01 {time}' as at", raw_code="select '{{ run_started_at }}' as at")
        return stg(FULL, config={"materialized": "incremental", "unique_key": key}) | audit

    [change] = compare(version("id", "10:00:00.1"), version("n", "11:59:00.2")).changes
    assert change.reason == "its unique_key changed"


def test_a_seeds_columns_are_those_of_its_file(store, tmp_path):
    for name, header in (("base", b"code,label"), ("head", b"code,title")):
        checksum = {"name": "sha256", "checksum": hashlib.sha256(header).hexdigest()}
        seed = model("codes", None, kind="seed", original_file_path="codes.csv", checksum=checksum)
        target(tmp_path / name / "target", seed, rpt("select label from dw.s.codes", "seed.p.codes"))
        catalog(tmp_path / name / "target", codes=["code", "label"])
        (tmp_path / name / "dbt_project.yml").touch()
        (tmp_path / name / "codes.csv").write_bytes(header + b"\n")
    assert broken(store.check(tmp_path / "head", base=tmp_path / "base")) == {
        ("codes.label", "it names label of dw.s.codes")
    }
    (tmp_path / "head" / "codes.csv").unlink()
    assert "is not seen" in store.check(tmp_path / "head", base=tmp_path / "base").gaps[0].reason


def test_a_column_that_a_source_loses_breaks_its_readers(compare, tmp_path):
    catalog(tmp_path / "head", raw=["id", "email"])
    result = compare(
        stg("select * from dw.s.raw"), stg("select * from dw.s.raw"), rpt("select n from dw.s.stg"), listed=True
    )
    assert {at for at, _ in broken(result)} == {"raw.n", "stg.n"}


def test_tags_and_reach_keep_to_their_column_behind_a_star_that_is_not_expanded(compare):
    mid, other = model("mid", "select * from dw.s.stg", STG), model("other", "select id from dw.s.mid", "model.p.mid")
    before = stg("select *, 1 as k from dw.s.raw") | rpt("select id as x, k from dw.s.mid", "model.p.mid")
    after = stg("select *, 2 as k from dw.s.raw") | rpt("select email as x, k, n from dw.s.mid", "model.p.mid")
    result = compare(before, after, mid, other)
    assert [short(change.at) for change in result.changes if change.tag] == ["rpt.x"]
    [reaches] = [change.reaches for change in result.changes if short(change.at) == "stg.k"]
    assert list(map(short, reaches)) == ["mid.k", "rpt.k"]


@pytest.mark.parametrize(
    ("reader", "breaks"),
    [
        ("select id, n from t", True),
        ("create index i on t (n)", True),
        ("insert into t (id, n) values (1, 2)", True),
        ("insert into t select id, k from raw", True),
        ("update t set n = 0", True),
        ("delete from fix using t where fix.id = t.n", True),
        ("merge into fix f using t on f.id = t.id when matched then update set k = t.n", True),
        ("create temp table x as select * from t; create table y as select n from x", True),
        ("create procedure p() language plpgsql as $$ begin insert into y select n from t; end $$", True),
        ("update fix set n = t.id from t where fix.id = t.id -- n", False),
        ("merge into fix f using t on f.id = t.id when not matched then insert (id, n) values (id, 1)", False),
        ("create index i on other.t (n); comment on column u.t is 'n'", False),
        ("select raw.n from raw join t using (id)", False),
    ],
)
def test_every_statement_of_sql_files_is_a_reader(store, tmp_path, reader, breaks):
    base = sql_files(tmp_path / "base", a="create table t (id int, n int)", b=reader)
    head = sql_files(tmp_path / "head", a="create table t (id int)", b=reader)
    result = store.check(head, base=base)
    assert {(c.kind, str(c.at)) for c in result.changes if c.breaking} == (
        {("column-dropped", "t.n")} if breaks else set()
    )


@pytest.mark.parametrize(
    ("migration", "dropped"),
    [("alter table t drop column n", "t.n"), ("alter table t rename column n to m", "t.n"), ("drop table t", "t")],
)
def test_a_new_migration_breaks_a_report(store, tmp_path, migration, dropped):
    files = {"a": "create table t (id int, n int); insert into t (id, n) values (1, 2)", "report": "select n from t"}
    result = store.check(sql_files(tmp_path / "head", **files, b=migration), base=sql_files(tmp_path / "base", **files))
    assert [(str(c.at), b.reason.partition(".")[0]) for c in result.changes for b in c.breaks] == [
        (dropped, "the file report")
    ]


def test_a_new_statement_that_cannot_be_parsed_is_a_gap(store, tmp_path):
    base = sql_files(tmp_path / "base", a="create table t (id int)")
    head = sql_files(tmp_path / "head", a="create table t (id int)", b="alter tabel t drop id,,")
    assert [gap.at.name for gap in store.check(head, base=base).gaps] == [str(head / "b.sql")]


def test_the_defaults_of_a_later_dbt_are_no_change(compare):
    assert not compare(stg(FULL), stg(FULL, config={"lookback": 1, "column_types": {}, "unique_key": None})).changes
