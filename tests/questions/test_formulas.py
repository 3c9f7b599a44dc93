"""`kg explain` shows the SQL of the edge's own run, or says that none is on record."""

import kg
from tests.dbt.artifacts import model, source, target
from tests.logs.support import Log
from tests.support import columns, feed, field, job, table

RAW = source("raw")


def into(store, column):
    edges = [edge for edge in store.edges().edges if edge.target.column == column]
    return sorted(edges, key=lambda edge: edge.occurred_at)


def sql_of(store, edge):
    return [expression.sql for expression in store.explain(edge.id).formula.expressions]


def build(tmp_path, day, sql):
    node = model("m", f"select {sql} from dw.s.raw", "source.p.raw", original_file_path="models/m.sql")
    return target(tmp_path / f"build-{day}", RAW, node, day=day)


def test_each_run_has_the_expression_of_its_own_code(store, run, tmp_path):
    store.ingest([build(tmp_path, day, f"x * {rate} as y") for day, rate in enumerate([2, 3, 2])])
    edges = into(store, "y")
    assert [sql_of(store, edge) for edge in edges] == [["x * 2 as y"], ["x * 3 as y"], ["x * 2 as y"]]
    assert "SQL in models/m.sql\n  x * 3 as y\n" in run("explain", edges[1].id).stdout


def test_a_string_is_shown_as_left_out(store, run, tmp_path):
    store.ingest(build(tmp_path, 0, "md5(x || 'CANARY-salt') /* CANARY-note */ as y"))
    [edge] = into(store, "y")
    assert sql_of(store, edge) == ["md5(x || '…') as y"]
    assert "CANARY" not in run("explain", edge.id).stdout + run("dossier", "dw.s.m", "--column", "y").stdout


def test_the_sql_does_not_bring_back_an_erased_edge(store, run, tmp_path):
    store.ingest(build(tmp_path, 0, "x + hidden_salary as y"))
    erased, kept = sorted(into(store, "y"), key=lambda edge: edge.source.column)
    store.tombstone(erased.id, agent="Steward")
    assert "withheld" in store.explain(kept.id).formula.missing
    assert "hidden_salary" not in run("explain", kept.id).stdout + run("dossier", "dw.s.m", "--column", "y").stdout


def test_an_events_sql_is_quoted_with_its_file(store):
    sql = {"query": "insert into b (y) select -x from a"}
    feed(store, job("j", 0, ["a"], ["b"], job_facets={"sql": sql, "sourceCodeLocation": {"path": "jobs/b.sql"}}))
    formula = store.explain(into(store, "y")[0].id).formula
    assert ([each.sql for each in formula.expressions], formula.file) == (["-x"], "jobs/b.sql")


def test_without_sql_it_says_so(store, run, tmp_path):
    feed(store, job("j", 0, ["a"], [table("b", columnLineage=columns(y=[field("a", "x", "DIRECT/IDENTITY")]))]))
    assert "No expression: the SQL that ran is not on record." in run("explain", into(store, "y")[0].id).stdout


def test_a_copy_of_the_graph_has_no_sql_to_show(store, run, tmp_path):
    store.ingest(build(tmp_path, 0, "-x as y"))
    run("export", "-o", tmp_path / "all.ttl")
    copy = kg.open(tmp_path / "copy")
    copy.ingest(tmp_path / "all.ttl")
    assert copy.explain(into(copy, "y")[0].id).formula.missing == "the SQL that ran is not on record"


def test_a_logged_call_shows_the_routine_that_was_in_force_and_no_number(store, run, tmp_path):
    define = "CREATE OR REPLACE PROCEDURE fix() LANGUAGE plpgsql AS $$ BEGIN UPDATE t SET y = x {} 5000; END $$"
    log = Log()
    log.session("dba", "CREATE TABLE t (x int, y int)", define.format("+"))
    log.session("dba", "CALL fix()")
    log.session("dba", define.format("-"))
    log.session("dba", "CALL fix()")
    store.ingest(log.save(tmp_path / "log.json"), namespace="postgres://db:5432")
    assert [sql_of(store, edge) for edge in into(store, "y")] == [
        ["UPDATE t SET y = x + …"],
        ["UPDATE t SET y = x - …"],
    ]
    page = run("dossier", into(store, "y")[0].target.name, "--column", "y").stdout
    assert "recorded definitions of procedure fix" in page
