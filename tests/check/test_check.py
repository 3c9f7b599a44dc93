import json

import pytest

from kg.errors import KgError
from tests.dbt.artifacts import catalog, model, source, target
from tests.support import SPARK, columns, feed, field, job, table

RAW = source("raw", columns={"email": {"tags": ["pii"]}})
GROUPS = {"group.p.g": {"name": "g", "owner": {"name": "Finance", "email": ["finance@example.test"]}}}
BOARD = {
    "exposure.p.board": {
        "name": "board",
        "resource_type": "exposure",
        "owner": {"name": "Sales", "email": "sales@example.test"},
        "depends_on": {"nodes": ["model.p.rpt"]},
    }
}
SQL = {
    "stg": "select id, amount, discount, md5(email) as who from dw.s.raw where state = 'paid'",
    "mid": "select * from dw.s.stg",
    "rpt": "select id, amount - discount as net from dw.s.mid",
}
PARENTS = {"stg": "source.p.raw", "mid": "model.p.stg", "rpt": "model.p.mid"}


def project(folder, *more, schema="s", **edits):
    nodes = {}
    for name, sql in (SQL | edits).items():
        if sql:
            depends = [PARENTS[name]] if name in PARENTS else []
            nodes |= model(name, sql, *depends, original_file_path=f"models/{name}.sql", group="g" * (name == "rpt"))
    for node in nodes.values():
        node["relation_name"] = f'"dw"."{schema}"."{node["name"]}"'
        for name in SQL:
            node["compiled_code"] = node["compiled_code"].replace(f"dw.s.{name}", f"dw.{schema}.{name}")
    target(folder, RAW, nodes, *more, groups=GROUPS, exposures=BOARD)
    return catalog(folder, raw=["id", "amount", "discount", "email", "state"])


@pytest.fixture(params=["base", "store"])
def check(request, store, tmp_path):
    base = project(tmp_path / "base")
    if request.param == "store":
        store.ingest(base)
    return lambda *more, **edits: store.check(
        project(tmp_path / "head", *more, **edits), base=None if store.path.exists() else base
    )


def short(ref):
    return str(ref).removeprefix("dw.s.")


def found(result):
    return {(change.kind, short(change.at), change.breaking) for change in result.changes}


def test_a_dropped_column_breaks_the_model_that_names_it_behind_a_star(check):
    result = check(stg=SQL["stg"].replace(" discount,", ""))
    assert found(result) == {("column-dropped", "stg.discount", True), ("column-dropped", "mid.discount", True)}
    first = result.changes[0]
    assert [(short(b.at), b.file) for b in first.breaks] == [("rpt", "models/rpt.sql")]
    assert list(map(short, first.reaches)) == ["mid.discount", "rpt"]
    assert [exposure.name for exposure in first.exposures] == ["board"]
    assert first.owners == ("Finance", "Sales", "finance@example.test", "sales@example.test")


def test_a_column_that_the_change_also_stops_using_breaks_nothing(check):
    result = check(stg=SQL["stg"].replace(" discount,", ""), rpt="select id, amount as net from dw.s.mid")
    assert not result.breaking
    assert ("logic-changed", "rpt.net", False) in found(result)


def test_reformatting_and_another_target_are_no_change(check):
    edited = "SELECT r.id, amount, discount,\n  MD5(email) who -- hashed\nFROM dw.s.raw AS r WHERE state='paid'"
    result = check(stg=edited, schema="pr_7")
    assert (result.changes, result.gaps) == ((), ())


def test_a_changed_literal_is_a_change(check):
    [change] = check(stg=SQL["stg"].replace("paid", "open")).changes
    assert (change.kind, short(change.at), list(map(short, change.reaches))) == ("logic-changed", "stg", ["mid", "rpt"])


def test_changed_logic_reaches_only_the_columns_made_from_it(check):
    [change] = check(stg=SQL["stg"].replace("amount,", "amount * 2 as amount,")).changes
    assert list(map(short, change.reaches)) == ["mid.amount", "rpt.net"]


def test_new_and_unmasked_flows_of_a_tag_are_found(check):
    result = check(stg=SQL["stg"].replace("md5(email)", "email"), rpt=SQL["rpt"].replace("id,", "id, md5(who) as h,"))
    flows = {(short(change.at), change.tag, change.masked) for change in result.changes if change.tag}
    assert flows == {("stg.who", "pii", False), ("mid.who", "pii", False), ("rpt.h", "pii", True)}


def test_a_dropped_model_breaks_what_names_it_outright(check):
    result = check(mid=None, extra="select 1 as one")
    assert found(result) == {("dataset-dropped", "mid", True), ("dataset-added", "extra", False)}


@pytest.mark.parametrize(
    ("reader", "edit", "reason"),
    [
        ("with c as (select id, who from dw.s.stg) select id from c", "id, amount, discount", "it names who"),
        (
            "select id from dw.s.stg s join dw.s.unseen u using (id) where who > ''",
            "id, amount, discount",
            "it names who",
        ),
        ("select * from dw.s.stg union all select 1, 2, 3, 'x'", "id, amount, discount", "wrong number"),
        ("select state from dw.s.stg s join dw.s.raw r on s.id = r.id", "*, '' as who", "two of its inputs"),
    ],
)
def test_other_ways_to_break_a_reader(store, tmp_path, reader, edit, reason):
    base = project(tmp_path / "base", other=reader)
    result = store.check(project(tmp_path / "head", other=reader, stg=f"select {edit} from dw.s.raw"), base=base)
    assert [short(b.at) for change in result.changes for b in change.breaks if reason in b.reason] == ["other"]
    assert not store.path.exists()


def test_a_test_on_a_dropped_column_breaks_and_a_python_reader_is_a_doubt(store, tmp_path):
    test = model("has_who", "select 1", "model.p.stg", kind="test", column_name="who", relation_name=None)
    script = model("py", "def model(dbt, session): ...", "model.p.stg", language="python")
    base, head = (
        project(tmp_path / n, test, script, **e)
        for n, e in (("base", {}), ("head", {"stg": SQL["stg"].replace(", md5(email) as who", "")}))
    )
    result = store.check(head, base=base)
    assert "the test has_who" in result.changes[0].breaks[0].reason
    assert [(short(gap.at), "whether it needs who" in gap.reason) for gap in result.gaps] == [("py", True)]


def test_the_store_shows_what_another_pipeline_would_lose_and_is_not_written(store, tmp_path):
    store.ingest(project(tmp_path / "base"), namespace="db")
    lineage = columns(out=[field("dw.s.rpt", "net", "DIRECT/IDENTITY")])
    owned = table("export", columnLineage=lineage, ownership={"owners": [{"name": "Exports"}]})
    feed(store, job("j", 5000, ["dw.s.rpt"], [owned], producer=SPARK))
    before = store.history()
    [change] = store.check(project(tmp_path / "head", rpt="select id from dw.s.mid")).changes
    assert (change.at.namespace, [b.at.name for b in change.breaks]) == ("db", ["export"])
    assert "Exports" in change.owners
    assert not store.check(project(tmp_path / "other", rpt="select amount - discount as net from dw.s.mid")).breaking
    assert store.history() == before


def test_impact_names_the_group_and_the_exposure_with_their_addresses(store, run, tmp_path):
    store.ingest(project(tmp_path / "base"))
    answer = run.json("impact", "dw.s.raw")
    assert [owned["owners"] for owned in answer["owners"]] == [["Finance", "finance@example.test"]]
    assert answer["exposures"][0]["owners"] == ["Sales", "sales@example.test"]
    assert "finance@example.test" in run("impact", "dw.s.raw").stdout


def sql_files(folder, **files):
    folder.mkdir()
    for name, sql in files.items():
        (folder / f"{name}.sql").write_text(f"-- dialect: postgres\n{sql}")
    return folder


@pytest.mark.parametrize("in_store", [False, True])
def test_sql_files_are_checked_too(store, tmp_path, in_store):
    files = {
        "a": "create table stg as select id, n, 'x' as kind from raw",
        "b": "create table rpt (id int, total int); insert into rpt (id, total) select id, n * 2 from stg",
        "c": "update fix set n = stg.n from stg where fix.id = stg.id",
    }
    base = sql_files(tmp_path / "base", **files)
    if in_store:
        store.ingest(base)

    def check(name, **edits):
        return store.check(sql_files(tmp_path / name, **files | edits), base=None if in_store else base)

    assert not check("same", a="CREATE TABLE stg AS\nSELECT r.id, n, 'x' kind FROM raw r;").changes
    assert found(check("logic", b=files["b"].replace("* 2", "* 3"))) == {("logic-changed", "rpt.total", False)}
    [dropped] = check("drop", a=files["a"].replace(" n,", "")).changes
    assert {found.at.name for found in dropped.breaks} == {"rpt", "fix"}


def test_the_command_exits_1_on_a_break_and_names_stay_text(run, tmp_path):
    base = project(tmp_path / "base")
    head = project(tmp_path / "head", stg='select id, amount, 1 as "@all <b>`x`" from dw.s.raw')
    comment = run("check", head, "--base", base, "--format", "markdown")
    assert comment.exit_code == 1
    assert "`` dw.s.stg.@all <b>`x` ``" in comment.stdout
    [report] = json.loads(run("check", head, "--base", base, "--format", "sarif").stdout)["runs"]
    first = report["results"][0]
    place = first["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert (first["ruleId"], first["level"], place) == ("column-dropped", "error", "models/stg.sql")
    assert run("check", base, "--base", base).exit_code == 0


def test_what_cannot_be_compared_is_refused(store, tmp_path):
    base = project(tmp_path / "base")
    parsed = target(tmp_path / "parsed", model("m", "select 1", compiled_code=None))
    for new, old, message in (
        (parsed, base, "Run dbt compile"),
        (base, None, "no store"),
        (base, sql_files(tmp_path / "sql", a="select 1"), "the other is not"),
        (sql_files(tmp_path / "empty"), base, "neither"),
    ):
        with pytest.raises(KgError, match=message):
            store.check(new, base=old)
