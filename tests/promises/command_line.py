"""What the `kg` command shows today: its flags, and the JSON that each command prints."""

import json
import re
import shlex

from tests.promises import json_shape
from tests.promises.doors import ROOT, command, event, events_file, kept_ids, kept_store, remote_store

# They run in this order, on a copy of the kept store. Together they fill as many keys as they can.
CALLS = """
datasets
runs
runs R1
runs rev-0902
runs 01a05a43-fc00-7281
edges
trace mart.revenue --snapshot v9
trace mart.report
trace mart.revenue --intended
trace clinic.mart.ward_export --depth 1
trace shop.main.customer_ltv
trace clinic.stg.visits --column patient_key
impact vendor.drop
impact vendor.feed
impact clinic.raw.patients --column email
depends clinic.mart.ward_export clinic.raw.patients
depends mart.balance core.holidays --run R1
depends mart.revenue vendor.drop
explain {confirmed}
explain {retracted}
explain {tombstoned}
explain {manual}
reproducible R1
reproducible 01a05a43-fc00-7281
reproducible --dataset mart.revenue --snapshot v8
reproducible --dataset mart.revenue --snapshot v9
diff rev-0901 rev-0902
diff 01a05a43-fc00-72c3 01a05a43-fc00-7281
reconcile rev-0901
reconcile R1
reconcile 01a2ab42-83b2
coverage revenue
gaps
tagged pii
disagreements
validate
history
shapes
refused
index
verify --head sha256:{zeros}
query --list
query "ASK {{ ?run a lin:Run }}"
query "SELECT ?run ?at {{ ?run lin:recordedAt ?at }} LIMIT 1"
template
export --run R1 --output {folder}/part.ttl
dossier mart.revenue --snapshot v9
match vendor.drop
match vendor.drop --record --agent Steward
ingest {examples}/airflow {examples}/README.md --dry-run
ingest {folder}/faulty.jsonl
confirm {manual} --agent Steward
retract {manual} --agent Steward
backup {folder}/backup
--store {folder}/small ingest {examples}/retry-and-correction
--store {folder}/small tombstone {manual} --agent Steward
--store {folder}/small rebuild
--store {folder}/small publish {remote}
--store {folder}/small index {remote} --graph urn:example:index
"""


def flags():
    """Each command, each of its flags, whether the flag takes a value, and the values that it lists."""
    commands = re.findall(r"^  ([a-z][\w-]*)  ", command("--help").out.partition("Commands:")[2], re.MULTILINE)
    for words in [[], *([name] for name in commands)]:
        start = " ".join(["kg", *words])
        yield start
        for names, value in re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)( \S+)?", command(*words, "--help").out, re.M):
            for flag in names.split(", "):
                yield f"{start} {flag}{' VALUE' if value else ''}"
                if "|" in value:
                    yield from (f"{start} {flag} {choice}" for choice in value.strip(" []").split("|"))


def answers(folder):
    """The command's name and its JSON, for each of the calls."""
    store = kept_store(folder / "store")
    careless = event("COMPLETE", "careless") | {"eventTime": "2026-03-01T00:00:00"}
    careless["run"]["facets"] = {"homemade": {"x": 1}, "parent": {"run": 1}}
    events_file(folder / "faulty.jsonl", careless, {"eventType": "START"})
    found = []
    with remote_store() as remote:
        values = kept_ids()["chosen"] | {"folder": folder, "examples": ROOT / "examples", "remote": remote}
        for call in CALLS.strip().splitlines():
            words = [word.format(zeros="0" * 64, **values) for word in shlex.split(call)]
            words = words if words[0] == "--store" else ["--store", store, *words]
            outcome = command(*words, "--json")
            assert outcome.out.startswith("{"), f"kg {call}: {outcome.err}"
            found.append((words[2], json.loads(outcome.out)))
    return found


def json_keys(answers):
    return {f"kg {name}: {path}" for name, value in answers for path in json_shape.key_paths(value)}


def json_codes(answers):
    return {code for _, value in answers for code in json_shape.codes(value)}
