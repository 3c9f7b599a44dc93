"""Writes examples/unexplained-write again: `python -m tests.logs.make_example`. A real server writes the log."""

import json
import shutil
import tempfile
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

from tests.logs import server as servers
from tests.support import EXAMPLES

NAMESPACE = "postgres://db:5432"
SCHEMA = """CREATE SCHEMA raw; CREATE SCHEMA risk;
CREATE TABLE raw.loans (loan_id int, book text, balance numeric, risk_weight numeric);
CREATE TABLE risk.exposures (loan_id int, book text, exposure numeric);
CREATE TABLE risk.capital_report (book text, required_capital numeric)"""
LOAD = "INSERT INTO raw.loans VALUES ($1, $2, $3, $4)"
EXPOSURES = (
    "TRUNCATE risk.exposures; INSERT INTO risk.exposures (loan_id, book, exposure) "
    "SELECT loan_id, book, balance * risk_weight FROM raw.loans"
)
REPORT = (
    "TRUNCATE risk.capital_report; INSERT INTO risk.capital_report (book, required_capital) "
    "SELECT book, sum(exposure) * 0.08 FROM risk.exposures GROUP BY book"
)


def job(server, name, sql, source, target):
    """Runs the SQL, and gives the two events that a scheduler would send."""

    def event(kind):
        return {
            "eventType": kind,
            "eventTime": datetime.now(UTC).isoformat(),
            "producer": "urn:example:scheduler",
            "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json",
            "run": {"runId": str(uuid.uuid5(uuid.NAMESPACE_URL, name))},
            "job": {"namespace": "scheduler", "name": name, "facets": {"sql": {"query": sql}}},
            "inputs": [{"namespace": NAMESPACE, "name": f"bank.{source}"}],
            "outputs": [{"namespace": NAMESPACE, "name": f"bank.{target}"}],
        }

    time.sleep(3)
    started = event("START")
    with server.connect("scheduler", "bank") as client:
        client.query(sql)
    return [started, event("COMPLETE")]


def main():
    folder = EXAMPLES / "unexplained-write"
    folder.mkdir(exist_ok=True)
    with servers.cluster() as server, tempfile.TemporaryDirectory() as scratch:
        with server.running(Path(scratch, "before")), server.connect() as client:
            client.query("CREATE DATABASE bank")
            for role in ("loader", "scheduler", "analyst"):
                client.query(f"CREATE ROLE {role} LOGIN SUPERUSER")
        with server.running(Path(scratch, "logs")):
            with server.connect("dba", "bank") as client:
                client.query(SCHEMA)
            with server.connect("loader", "bank") as client:
                client.pipeline((LOAD, 1, "retail", 250000, 0.35), (LOAD, 2, "corporate", 900000, 1))
            events = job(server, "build_exposures", EXPOSURES, "raw.loans", "risk.exposures")
            time.sleep(3)
            with server.connect("analyst", "bank") as client:
                for sql in ("SET search_path TO risk", "BEGIN", "DELETE FROM exposures WHERE loan_id = 2", "ROLLBACK"):
                    client.query(sql)
                client.query("UPDATE exposures SET exposure = exposure * 0.8")
            events += job(server, "build_capital_report", REPORT, "risk.exposures", "risk.capital_report")
        shutil.copy(Path(scratch, "logs", "postgresql.json"), folder)
    (folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))


if __name__ == "__main__":
    main()
