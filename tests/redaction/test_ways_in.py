"""No planted secret reaches the store, an export or the output, whichever way it comes in."""

import csv
import json

import pytest
from starlette.testclient import TestClient

from kg.recorder import Table
from kg.storage import session as sessions
from kg.web.app import create_app
from kg.web.settings import Settings
from tests.authored.support import PIN, a_correction, a_run
from tests.dbt.artifacts import model, target
from tests.redaction.planted import NAMES, SECRETS
from tests.support import event, feed, stored_bytes, table, write_events

PARAMETERS = {f"step{number}": secret for number, secret in enumerate(SECRETS)} | {"day": "monday"}
SQL = "SET jwt = HUSH;\n" + "".join(
    f"insert into kept select a from read_csv('{name}') where b = 'HUSH';\n" for name in NAMES if "'" not in name
)
EVENT = event(
    "COMPLETE",
    "r",
    0,
    [*(table("t", name) for name in NAMES), *NAMES],
    ["kept"],
    job_facets={"sql": {"query": SQL}},
    executionParameters={"parameters": [{"key": key, "value": value} for key, value in PARAMETERS.items()]},
    **{secret: {} for secret in SECRETS if "\\" not in secret},
)


def assert_clean(store, run, output=""):
    export = store.export()
    assert "kept" in export
    assert "HUSH" not in output + export + run("history").output + run("datasets").output
    stored = stored_bytes(store)
    assert b"kept" in stored
    assert b"HUSH" not in stored


def events(folder):
    return [write_events(folder / "events.jsonl", EVENT)]


def dbt(folder):
    node = model("kept", "select 'HUSH' as a", meta=PARAMETERS, config={"pre-hook": "SET jwt = HUSH"})
    return [target(folder / "target", node, args={"vars": PARAMETERS}), "--namespace", "app:HUSH@tcp(h:3306)/db"]


def sql(folder):
    (folder / "load.sql").write_text(SQL)
    return [folder / "load.sql", "--namespace", "host=h password=HUSH"]


def yaml(folder):
    sections = {
        "datasets": [{"dataset": "kept", "namespace": name} for name in NAMES],
        "runs": [a_run(pin=PIN | {"parameters": PARAMETERS})],
        "corrections": [a_correction(id=f"C{number}", reason=text) for number, text in enumerate(SECRETS)],
    }
    (folder / "file.yaml").write_text(json.dumps({"namespace": "db", **sections}))
    return [folder / "file.yaml"]


def sheet(folder):
    rows = [[name, "kept", "Steward", text, "2026-03-02"] for name, text in zip([*NAMES] * 2, SECRETS, strict=False)]
    with (folder / "map.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["source", "target", "agent", "evidence", "date"], *rows])
    return [folder / "map.csv", "--namespace", "db"]


def prov(folder):
    iris = [name for name in NAMES if name.startswith(("https:", "jdbc:db2", "postgres:"))]
    lines = (f"<urn:kept> <http://www.w3.org/ns/prov#wasDerivedFrom> <{iri}> ; <{iri}> 'HUSH' .\n" for iri in iris)
    (folder / "prov.ttl").write_text("".join(lines))
    return [folder / "prov.ttl", "--namespace", "pg://app:HUSH@h"]


@pytest.mark.parametrize("way", [events, dbt, sql, yaml, sheet, prov])
def test_files(store, run, tmp_path, way):
    result = run("ingest", *way(tmp_path), "--json")
    assert result.exit_code == 0, result.output
    assert_clean(store, run, result.output)


def test_http(store, run):
    with sessions.opened(store.path, write=True, create=True):
        pass
    client = TestClient(create_app(store.path, Settings()), "http://127.0.0.1:5000")
    reply = client.post("/api/v1/lineage", json=EVENT)
    assert b"HUSH" not in stored_bytes(store)
    assert reply.is_success
    assert_clean(store, run, reply.text)


def test_the_recorder(store, run):
    options = {"parameters": PARAMETERS, "configuration": PARAMETERS, "nondeterminism": SECRETS}
    with store.record("p", namespace="app:HUSH@tcp(h:3306)/db", **options) as recorder, recorder.attempt() as attempt:
        for name in NAMES:
            attempt.read(Table("t", "1", namespace=name))
        attempt.materialized(Table("kept", "1"))
    assert_clean(store, run)


def test_the_grounds_of_a_decision(store, run):
    feed(store, event("COMPLETE", "r", 0, ["a"], ["kept"]))
    grounds = {"agent": "Steward", "evidence": "\n".join(NAMES), "reason": "\n".join(SECRETS)}
    assert store.confirm(store.edges().edges[0].id, **grounds).changed
    assert store.retract(run.json("history")["writes"][0]["id"], **grounds).changed
    assert_clean(store, run)


def test_a_refusal_that_quotes_its_input(store, run, tmp_path):
    feed(store, event("COMPLETE", "r", 0, ["a"], ["kept"]))
    boundaries = [{"dataset": "x", "cause": secret} for secret in SECRETS]
    (tmp_path / "bad.yaml").write_text(json.dumps({"namespace": "db", "boundaries": boundaries}))
    (tmp_path / "bad.jsonld").write_text('{"@id": "https://app:HUSH@h/a b", "urn:p": 1}')
    result = run("ingest", tmp_path / "bad.yaml", tmp_path / "bad.jsonld", "--json")
    assert result.exit_code == 1
    assert_clean(store, run, result.output)
