"""Query histories, written from the vendors' documented columns."""

import csv
import json

import pytest

from tests.logs.support import listed
from tests.support import journal_text


def times(second, zone):
    return {
        name: f"2026-03-02 04:00:{second:02}.{part} {zone}" for name, part in (("start_time", 100), ("end_time", 900))
    }


def test_snowflake_in_csv_follows_transactions_and_failures(store, tmp_path):
    sent = [
        ("update orders set total = 4711 where note = 'CANARY\n'", "SUCCESS", 1),
        ("delete from failed", "FAIL", 0),
        ("begin", "SUCCESS", 2),
        ("delete from undone", "SUCCESS", 2),
        ("rollback", "SUCCESS", 2),
        ("create temporary table picks as select email from customers", "SUCCESS", 3),
        ("insert into ops.mailing (email) select email from picks", "SUCCESS", 4),
        ("select salary from staff", "SUCCESS", 0),
    ]
    shared = {"user_name": "ANALYST", "session_id": 7, "database_name": "DW", "schema_name": "SALES"}
    rows = [
        {"query_id": f"q{n}", "query_text": sql, "execution_status": status, "transaction_id": transaction}
        | shared
        | times(n, "-0800")
        for n, (sql, status, transaction) in enumerate(sent)
    ]
    with (path := tmp_path / "history.csv").open("w", newline="") as file:
        csv.writer(file).writerows([map(str.upper, rows[0]), *(row.values() for row in reversed(rows))])
    assert store.ingest(path, namespace="snowflake://acme").rejected == 0
    answer = store.unexplained()
    assert listed(answer.writes) == [("update", "DW.SALES.ORDERS", "ANALYST"), ("insert", "DW.OPS.MAILING", "ANALYST")]
    assert ([ref.name for ref in answer.writes[1].reads], answer.writes[0].at.hour) == (["DW.SALES.CUSTOMERS"], 12)
    assert [span.name for span in answer.watched] == ["DW"]
    assert [word for word in (b"= 4711", b"CANARY", b"staff") if word in journal_text(store)] == []


def test_bigquery_in_json_has_loads_and_kept_results_and_no_script_twice(store, tmp_path):
    def job(n, query, kind, dataset=None, **more):
        target = dataset and {"project_id": "my-shop-1", "dataset_id": dataset, "table_id": "t"}
        row = {"job_id": f"j{n}", "query": query, "statement_type": kind, "destination_table": target, "state": "DONE"}
        return row | {"user_email": "a@example.test", "project_id": "my-shop-1", **times(n, "UTC"), **more}

    rows = [
        job(1, "select x from raw.a", "SELECT", "_hidden"),
        job(2, "select x from raw.a", "SELECT", "kept"),
        job(3, None, None, "loaded", job_type="LOAD"),
        job(4, "delete from mart.b where x = 1; select 1", "SCRIPT"),
        job(5, "delete from `my-shop-1.mart.b` where x = 1", "DELETE", "mart", parent_job_id="j4"),
        job(6, "delete from mart.c where true", "DELETE", error_result={"reason": "accessDenied"}),
    ]
    (path := tmp_path / "jobs.json").write_text(json.dumps(rows, indent=1))
    assert store.ingest(path).rejected == 0
    found = [(write.operation, write.target.name) for write in store.unexplained().writes]
    assert found == [("query", "my-shop-1.kept.t"), ("load", "my-shop-1.loaded.t"), ("delete", "my-shop-1.mart.b")]


@pytest.mark.parametrize(
    ("sent", "writes", "gaps"),
    [
        (["create temp table a as select 1 x", "update dw.other.a set x = 1", "delete from a"], ["DW.OTHER.A"], 0),
        (["create temp table dw.tmp.a as select 1 x", "delete from a", "delete from tmp.a"], ["DW.S.A"], 0),
        (["undrop table a", "create table b copy grants as select 1 x"], ["DW.S.A", "DW.S.B"], 0),
        (["delete from identifier($t)", "select 1 ->> update a set x = 1"], [], 2),
        (["drop schema s", "alter schema s swap with t", "create or replace database d clone e"], [], 3),
    ],
)
def test_what_a_name_alone_does_not_tell_is_no_silence(store, tmp_path, sent, writes, gaps):
    shared = {
        "user_name": "A",
        "session_id": 7,
        "database_name": "DW",
        "schema_name": "S",
        "execution_status": "SUCCESS",
    }
    rows = [{"query_id": f"q{n}", "query_text": sql, **shared, **times(n, "Z")} for n, sql in enumerate(sent)]
    (path := tmp_path / "history.json").write_text(json.dumps(rows))
    assert store.ingest(path, namespace="snowflake://acme").rejected == 0
    answer = store.unexplained()
    assert ([write.target.name for write in answer.writes], len(answer.gaps)) == (writes, gaps)


def test_ids_that_went_through_floats_join_no_two_transactions(store, tmp_path):
    rows = [("delete from a", "7.0"), ("rollback", "7"), ("delete from b", "1.23457E+17")]
    lines = [f"q{n},{sql},A,{id},0.0,SUCCESS,{','.join(times(n, 'Z').values())}" for n, (sql, id) in enumerate(rows)]
    header = "query_id,query_text,user_name,session_id,transaction_id,execution_status,start_time,end_time"
    (path := tmp_path / "history.csv").write_text("\n".join([header, *lines]))
    [refused] = (f for f in store.ingest(path, namespace="snowflake://acme").findings if f.severity == "violation")
    assert (refused.line, "session_id has lost digits" in refused.message) == (4, True)
    assert listed(store.unexplained().writes) == [("delete", "A", "A")]


def test_databricks_without_its_text_is_a_gap_and_a_bad_row_leaves_nothing_watched(store, tmp_path):
    def row(n, text, status="FINISHED"):
        said = {"statement_id": f"s{n}", "statement_text": text, "statement_type": "DELETE", "execution_status": status}
        return json.dumps(said | {"executed_by": "a", **times(n, "+00:00")}) + "\n"

    (path := tmp_path / "history.jsonl").write_text(row(1, "delete from main.s.t") + row(2, "") + row(3, "x", "ODD"))
    [refused] = (f for f in store.ingest(path, namespace="databricks://w").findings if f.severity == "violation")
    assert (refused.line, "execution_status" in refused.message) == (3, True)
    answer = store.unexplained()
    assert (listed(answer.writes), len(answer.gaps), answer.watched) == ([("delete", "main.s.t", "a")], 1, ())
