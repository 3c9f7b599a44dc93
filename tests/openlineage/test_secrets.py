"""No secret that an event carries reaches the store, an export or a message."""

import json

import pytest

from kg.redaction.locations import clean_name
from kg.redaction.text import settings
from tests.support import AIRFLOW, event, stored_bytes, table, write_events

CONF = {
    "db_password": "CANARY-1",
    "apiKey": "CANARY-2",
    "nested": {"auth": {"user": "CANARY-3"}, "hosts": [{"url": "postgres://me:CANARY-4@host/db"}]},
    "command": "deploy --token CANARY-5",
    "env": [{"name": "AWS_SECRET_ACCESS_KEY", "value": "CANARY-6"}],
    "link": "https://host/file?sig=CANARY-7",
    "day": "2026-03-01",
}
LEAKY = event(
    "START",
    "j",
    0,
    [table("a", "postgres://me:CANARY-8@host:5432", dataSource={"uri": "CANARY-9"})],
    [
        table(
            "file.csv?X-Amz-Signature=CANARY-10",
            documentation={"description": "Loaded with password=CANARY-11"},
            dataQualityAssertions={"assertions": [{"assertion": "in_set", "success": False, "actual": "CANARY-12"}]},
            subset={
                "outputCondition": {
                    "type": "compare",
                    "comparison": "EQUAL",
                    "left": {"type": "field", "field": "mail"},
                    "right": {"type": "literal", "value": "CANARY-13"},
                }
            },
        )
    ],
    producer=AIRFLOW + "?token=CANARY-14",
    job_facets={
        "sql": {"query": "-- CANARY-15\nSELECT md5(x || 'CANARY-16') /* CANARY-17 */ FROM a"},
        "sourceCode": {"language": "bash", "sourceCode": "curl -H 'Key: CANARY-18'"},
        "sourceCodeLocation": {"type": "git", "url": "https://CANARY-19@host/repo.git?ref=CANARY-20"},
        "tags": {"tags": [{"key": "token", "value": "CANARY-21"}]},
    },
    airflowDagRun={"dagRun": {"conf": CONF}, "dag": {"description": "CANARY-22"}},
    errorMessage={"message": "no row for CANARY-23", "stackTrace": "CANARY-24"},
    extractionError={"failedTasks": 1, "errors": [{"errorMessage": "CANARY-25", "task": "CANARY-26"}]},
    environmentVariables={"environmentVariables": [{"name": "HOME", "value": "CANARY-27"}]},
    executionParameters={"parameters": [{"key": "secret", "value": "CANARY-28"}]},
    nominalTime={"nominalStartTime": "CANARY-29"},
    custom={"anything": "CANARY-30"},
)


def test_no_secret_is_kept_or_shown(store, run, tmp_path):
    path = write_events(
        tmp_path / "events.jsonl", LEAKY, {**LEAKY, "eventType": "COMPLETE"}, {**LEAKY, "eventTime": "CANARY-31"}
    )
    path.write_text(path.read_text() + json.dumps(LEAKY)[:-40] + "\nCANARY-32\n")
    ingest = run("ingest", path, "--json")
    assert (json.loads(ingest.stdout)["accepted"], json.loads(ingest.stdout)["rejected"]) == (2, 3)
    shown = ingest.output + run("runs", "j").output + run("history").output + store.export()
    assert "CANARY" not in shown
    assert b"CANARY" not in stored_bytes(store)
    for kept in ("day = 2026-03-01", "db_password (a secret)", "HOME", "https://host/repo.git", "postgres://host:5432"):
        assert kept in shown


def test_events_that_differ_only_in_a_secret_have_different_digests(store, tmp_path):
    first, second = (event("START", "j", 0, job_facets={"sql": {"query": f"SELECT '{salt}'"}}) for salt in "ab")
    assert store.ingest(write_events(tmp_path / "events.jsonl", first, second)).accepted == 2


@pytest.mark.parametrize("name", ["monkey", "author", "passenger_count", "keyword", "spin", "pattern"])
def test_an_innocent_parameter_keeps_its_value(name):
    assert list(settings(name, "x")) == [{"name": name, "value": "x"}]


@pytest.mark.parametrize(
    ("name", "cleaned"),
    [
        ("mysql://root:p@ss/w0rd@host:3306", "mysql://host:3306"),
        ("sqlserver://host:1433;user=me;password=x", "sqlserver://host:1433;user=me"),
        ("s3://bucket:9000/a@b", "s3://bucket:9000/a@b"),
        ("what?.csv", "what?.csv"),
        ("events?day=1", "events?day=1"),
    ],
)
def test_a_name_loses_only_its_secrets(name, cleaned):
    assert clean_name(name) == cleaned
