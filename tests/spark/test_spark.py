"""What real Spark sent and committed for `job.py`. `make interop` runs the job, and holds it to the same checks."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.spark.capture import CAPTURED, HOME, capture
from tests.support import ROOT, stored_bytes
from tests.tablelogs.support import logged_writes
from tests.web.support import serving, until

SPARK = Path(os.environ.get("KG_TEST_SPARK", ROOT / ".interop" / "spark"))
TABLES = {
    "delta": "warehouse/delta_sales",
    "iceberg": "iceberg/shop/iceberg_sales",
    "parquet": "warehouse/parquet_sales",
    "unnamed": "jdbc/shop/unnamed_sales",
}
FILES = ("first", "more", "fresh", "changes", "bad", "late")


def sources(store, home, table):
    verdicts = {name: store.depends(f"{home}/{table}", f"{home}/in/{name}.csv", at="now").verdict for name in FILES}
    return {name for name, verdict in verdicts.items() if verdict == "yes"}


def writes(store, home, kind):
    return store.writes(f"{home}/{TABLES[kind]}").to_json()["writes"]


def check_events(store, home):
    """The overwrite ended `first` and `more`, and the write of `bad` failed, though Spark sent COMPLETE for it."""
    [run] = store.runs().runs
    assert [attempt.status for attempt in run.attempts if attempt.status != "succeeded"] == ["unknown"] * 3
    assert not [edge for edge in store.edges().edges if edge.source.name.endswith("bad.csv")]
    assert sources(store, home, "warehouse/delta_copy") == {"fresh", "changes", "late"}
    assert sources(store, home, "warehouse/iceberg_report") == {"fresh", "changes", "late"}
    assert sources(store, home, "warehouse/parquet_copy") == {"fresh", "late"}
    effects = [write["effect"] for write in writes(store, home, "delta")]
    assert effects == ["replace", "append", "replace", "update", "update", "append", "rename"]
    assert writes(store, home, "parquet")[-1]["effect"] == "rename"


def check_logs(store, home, steps):
    """Each version that changed rows belongs to the job of its step, and a compaction hides nothing."""
    made = {(s["kind"], str(s["version"])) for s in steps if s["version"] is not None and s["step"] == "compact"}
    for kind in ("delta", "iceberg", "unnamed"):
        told = {write["target"].get("snapshot") for write in writes(store, home, kind)} - {None}
        assert told == {str(step["version"]) for step in steps if step["kind"] == kind}
    versions = {(step["kind"], str(step["version"])) for step in steps if step["version"] is not None}
    assert len(logged_writes(store)) == len(versions - made)
    assert all(write.join_rule for write in logged_writes(store))
    assert sources(store, home, "warehouse/delta_report") == {"fresh", "changes", "late"}
    assert sources(store, home, TABLES["unnamed"]) >= {"fresh"}
    assert b"CANARY" not in stored_bytes(store)


def ingest_logs(store, folder):
    assert store.ingest(folder / "delta_sales", namespace=f"file:{HOME}/warehouse").rejected == 0
    assert store.ingest(folder / "iceberg_sales", folder / "unnamed_sales").rejected == 0


@pytest.fixture(scope="module")
def events():
    return gzip.decompress((CAPTURED / "events.jsonl.gz").read_bytes()).decode().splitlines(keepends=True)


def test_the_captured_events_and_then_the_logs(store):
    assert store.ingest(CAPTURED / "events.jsonl.gz").rejected == 0
    check_events(store, HOME)
    ingest_logs(store, CAPTURED)
    check_logs(store, HOME, json.loads((CAPTURED / "steps.json").read_text()))


@pytest.mark.slow
def test_the_logs_may_come_first_and_the_starts_last(store, events, tmp_path):
    """Without SQL, as from the DataFrame API, the START of a CREATE names no table."""
    ingest_logs(store, CAPTURED)
    assert not any(write.join_rule for write in logged_writes(store))
    for kind in ("COMPLETE", "START"):
        own = [event for event in map(json.loads, events) if event["eventType"] == kind]
        for event in (event for event in own if "atomic_create_table_as_select.default" in event["job"]["name"]):
            del event["job"]["facets"]["sql"]
        (tmp_path / kind).write_text("\n".join(map(json.dumps, own)))
        assert store.ingest(tmp_path / kind).rejected == 0
    check_logs(store, HOME, json.loads((CAPTURED / "steps.json").read_text()))


def test_only_the_log_shows_that_a_lone_overwrite_failed_and_that_nobody_reported_the_version_before(
    store, events, tmp_path
):
    """Delta's overwrite reports no rows even when it succeeds."""
    own = [line.replace("append_data_exec", "overwrite_by_expression_exec") for line in events if "/bad.csv" in line]
    (tmp_path / "events").write_text("".join(line for line in own if "delta_sales" in line))
    store.ingest(tmp_path / "events")
    assert store.edges().edges
    store.ingest(CAPTURED / "delta_sales", namespace=f"file:{HOME}/warehouse")
    assert store.edges().edges == ()
    assert [write.join_rule for write in logged_writes(store)] == [None] * 6


@pytest.mark.spark
def test_real_spark_against_the_server(store, tmp_path):
    (folder := tmp_path.resolve() / "lake").mkdir()
    with serving(store) as server:
        command = [SPARK / "bin" / "python", Path(__file__).with_name("job.py"), folder, SPARK, server.url]
        environment = {**os.environ, "SPARK_LOCAL_IP": "127.0.0.1"}
        subprocess.run(command, cwd=folder, env=environment, check=True, timeout=900)
        until(lambda: [run["status"] for run in server.ask("runs")["runs"]] == ["succeeded"])
    steps = json.loads((folder / "steps.json").read_text())
    assert {step["step"] for step in steps if step["failed"]} == {"fail"}
    check_events(store, folder)
    capture(folder, kept := tmp_path / "kept")
    store.ingest(kept / "delta_sales", namespace=f"file:{folder}/warehouse")
    assert store.ingest(folder / "iceberg", folder / "jdbc").rejected == 0
    check_logs(store, folder, steps)
