"""Made the store in `format-1/`. It was run once, from the top of a checkout of release 01e72cf:

    python -m tests.promises.make_store

It is kept to show what the store holds. A store made by later code would prove nothing, so it will not run again.
"""

import json
import lzma
import sys
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import kg
from tests.promises.doors import KEPT, answer, event, served


def fill(path):
    """Fill a store, and say what it holds."""
    store = kg.open(path)
    for folder in ("airflow", "dbt", "partial-evidence", "retry-and-correction"):
        assert store.ingest(f"examples/{folder}").rejected == 0
    before_decisions = datetime.now(UTC).isoformat()

    def edge(source, target):
        return next(e.id for e in store.edges().edges if (e.source.name, e.target.name) == (source, target))

    chosen = {
        "confirmed": edge("core.ledger", "mart.balance"),
        "retracted": edge("raw.rates", "mart.revenue"),
        "tombstoned": edge("vendor.feed", "mart.report"),
        "manual": edge("mart.balance", "mart.balance"),
    }
    store.confirm(chosen["confirmed"], agent="Data steward", evidence="GOV-1", reason="checked against the code")
    store.retract(chosen["retracted"], agent="Data steward", evidence="GOV-2", reason="reported in error")
    store.tombstone(chosen["tombstoned"], agent="Privacy officer", evidence="GOV-3", reason="asked to erase it")
    store.shapes(add="tests/promises/format-1/team.ttl")

    # The team's shape refuses the last event, which therefore stays in the inbox.
    for sent in ([event("START", "received"), event("COMPLETE", "received", 1)], [event("START", "scratch-1")]):
        with served(path) as client:
            client.post("/api/v1/lineage/batch", json=sent).raise_for_status()
        store.runs()

    history = store.history()
    assertions = store.query("SELECT ?edge { ?edge a lin:LineageAssertion }").rows
    return {
        "head": history.head,
        "before_decisions": before_decisions,
        "finished": datetime.now(UTC).isoformat(),
        "chosen": chosen,
        "ingests": {write.id: write.documents for write in history.writes},
        "refused": [item["id"] for item in answer(path, "refused")["events"]],
        "datasets": sorted(f"{dataset.namespace} {dataset.name}" for dataset in store.datasets().datasets),
        "runs": {run.id: run.status for run in store.runs().runs},
        "attempts": {attempt.id: attempt.status for run in store.runs().runs for attempt in run.attempts},
        "assertions": sorted(row[0].value for row in assertions),
        "current": {edge.id: f"{edge.status} {edge.capture_method}" for edge in store.edges().edges},
    }


if __name__ == "__main__":
    if (KEPT / "ids.json").exists():
        sys.exit("The store is already made.")
    with TemporaryDirectory() as scratch:
        ids = fill(Path(scratch) / "store")
        kg.open(Path(scratch) / "store").backup(Path(scratch) / "backup")
        for name in ("journal.sqlite", "inbox.sqlite"):
            (KEPT / f"{name}.xz").write_bytes(lzma.compress((Path(scratch) / "backup" / name).read_bytes(), preset=9))
    (KEPT / "ids.json").write_text(json.dumps(ids, indent=1) + "\n", encoding="utf-8")
