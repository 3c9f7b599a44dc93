"""Kills ingests at random moments. Each store must verify, and a repeat must give an undisturbed ingest's answers."""

import argparse
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import kg
from benchmarks.estate import Estate, table

ESTATE = Estate(depth=6, width=5)
# Smaller commits than usual, so that a short ingest has several, of both the bulk and the transactional kind.
INGEST = """
import sys, kg, kg.sources.registry
from kg.write import spool
from kg.write import writer
spool._BYTES_PER_BATCH, writer._BULK_TRIPLES = 50_000, 6_000
print(flush=True)
kg.open(sys.argv[1]).ingest(sys.argv[2])
"""


def start(store: Path, events: Path) -> "subprocess.Popen[bytes]":
    """Returns when the imports are done and the ingest begins."""
    process = subprocess.Popen([sys.executable, "-c", INGEST, store, events], stdout=subprocess.PIPE)
    assert process.stdout is not None
    with process.stdout:
        process.stdout.readline()
    return process


def answers(store: Path) -> tuple[object, ...]:
    with kg.open(store).held() as held:
        return held.edges(), held.runs(), held.trace(table(ESTATE.depth, 0))


def kill_and_repeat(store: Path, events: Path, delay: float) -> str | None:
    """Says how far the ingest had come. None if it ended before the kill."""
    process = start(store, events)
    time.sleep(delay)
    process.kill()
    if process.wait() != -signal.SIGKILL:
        return None
    if (store / "journal.sqlite").exists() and not (checked := kg.open(store).verify()).ok:
        sys.exit(f"killed after {delay:.2f} s, the store does not verify: {checked.findings[0].message}")
    repeat = kg.open(store).ingest(events)
    if repeat.rejected or not kg.open(store).verify().ok:
        sys.exit(f"killed after {delay:.2f} s, the repeat failed")
    if not repeat.duplicates:
        return "before the first commit"
    return "between commits" if repeat.accepted else "after the last commit"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    kills, chance = parser.parse_args().kills, random.Random(1)
    with tempfile.TemporaryDirectory() as name:
        events, store = Path(name, "events.jsonl"), Path(name, "store")
        ESTATE.write(events, range(3))
        undisturbed = start(store, events)
        started = time.perf_counter()
        if undisturbed.wait():
            sys.exit("the undisturbed ingest failed")
        seconds, expected = time.perf_counter() - started, answers(store)
        moments: Counter[str] = Counter()
        while moments.total() < kills:
            shutil.rmtree(store)
            delay = chance.uniform(0, seconds)
            if moment := kill_and_repeat(store, events, delay):
                moments[moment] += 1
                if answers(store) != expected:
                    sys.exit(f"killed after {delay:.2f} s, the repeat gave other answers")
    print(f"{kills} kills: every store verified, and every repeat gave the undisturbed answers.")
    for moment, number in moments.most_common():
        print(f"  {number} {moment}")


if __name__ == "__main__":
    main()
