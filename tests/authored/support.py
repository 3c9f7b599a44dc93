"""Authored files for tests: a small run with a full pin, and ways to ingest text."""

import copy
import json
import textwrap

PLATFORM = ["dependencies", "parameters", "configuration", "secrets", "watermark", "region", "nondeterminism"]
INPUT = {"dataset": "in", "snapshot": "i1", "digest": "sha256:1"}
PIN = {
    "sealed": "2026-03-01T01:00:00Z",
    "definition": "none",
    "revision": "abc",
    "components": ["load"],
    "logic": [{"component": "load", "digest": "sha256:c", "locator": "load.sql"}],
    "inputs": [INPUT],
    "interval": {"start": "2026-02-28", "end": "2026-02-28"},
    **dict.fromkeys(PLATFORM, "none"),
    "engine": "db 1",
    "environment": "image 1",
    "clock": "UTC",
    "locale": "C",
    "capturer": "db",
    "world": "open",
}
SIGNED = {"agent": "Data steward", "date": "2026-03-02", "evidence": "T-1"}


def attempt(state="succeeded", minute=0, **more):
    times = {"started": f"2026-03-01T01:{minute:02}:00Z", "ended": f"2026-03-01T01:{minute + 5:02}:00Z"}
    work = {
        "writes": [{"dataset": "out", "snapshot": "o1", "digest": "sha256:2", "rows": 3}],
        "edges": [{"source": "in", "target": "out", "method": "observed"}],
    }
    return {"task": "load", "state": state, **times, "reads": [INPUT], **(work if state == "succeeded" else {}), **more}


def a_run(id="R", **more):
    times = {"started": "2026-03-01T01:00:00Z", "ended": "2026-03-01T01:30:00Z"}
    whole = {"id": id, "pipeline": "p", "reported_by": "db", "state": "succeeded", **times}
    return copy.deepcopy({**whole, "pin": PIN, "attempts": [attempt()], **more})


def a_definition(state="published", date="2026-02-01", logic="sha256:c", **more):
    components = [{"name": "load", "logic": logic, "edges": [{"source": "in", "target": "out"}]}]
    identity = {"pipeline": "p", "version": "1"}
    return {**identity, "state": state, "agent": "Owner", "date": date, "components": components, **more}


def a_correction(**more):
    snapshots = {"from_snapshot": "o1", "to_snapshot": "o2"}
    return {"id": "C", "dataset": "out", **snapshots, "reason": "typo", "control": "review", **SIGNED, **more}


def ingest_text(store, text, name="file.yaml", **options):
    path = store.path.parent / name
    path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
    return store.ingest(path, **options)


def offer(store, name="file.yaml", **sections):
    """Ingest these sections. JSON is YAML, and with this layout each key has a line of its own."""
    return ingest_text(store, json.dumps({"namespace": "db", **sections}, indent=1), name)


def record(store, **sections):
    result = offer(store, **sections)
    assert result.rejected == 0, result.findings
    return result


def violations(result):
    return [finding for finding in result.findings if finding.severity == "violation"]


def rules(result):
    return {finding.rule for finding in violations(result)}


def state_of(store):
    """All that a refusal must leave as it was."""
    return store.history().head, store.export()
