"""Made `journal.sqlite.xz`, from inputs that release 01e72cf got wrong. It was run with that release's `kg`:

PYTHONPATH=RELEASE python tests/core/outdated/make_store.py
"""

import lzma
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import kg
from tests.support import event, job, table, write_events


def conflicting(run, minute, source, target):
    return [*job(run, minute, [source], [target], "FAIL"), event("COMPLETE", run, minute + 2, [source], [target])]


def fill(store):
    emptied = table("stage", lifecycleStateChange={"lifecycleStateChange": "TRUNCATE"})
    events = [
        job("load", 0, ["old"], ["stage"]),
        job("empty", 10, [], [emptied]),
        job("reload", 20, ["new"], ["stage"]),
        job("report", 30, ["stage"], ["report"]),
        conflicting("marked", 40, "ledger", "balance"),
        conflicting("checked", 50, "rates", "prices"),
    ]
    store.ingest(write_events(Path("events.jsonl"), *events))
    mistake = store.ingest(write_events(Path("mistake.jsonl"), job("mistake", 60, ["stray"], ["report"])))
    store.retract(mistake.ingest, agent="Data steward", reason="the wrong file")
    store.confirm(store.edges(run="checked").edges[0].id, agent="Data steward", evidence="GOV-1")


if __name__ == "__main__":
    packed = Path(__file__).resolve().with_name("journal.sqlite.xz")
    with TemporaryDirectory() as scratch, chdir(scratch):
        fill(kg.open("store"))
        packed.write_bytes(lzma.compress(Path("store/journal.sqlite").read_bytes(), preset=9))
