"""Kills ingests, migrations and tombstones at random moments, while readers ask questions.

Each store must verify, and must come to the answers of a run that nobody disturbed.
"""

import argparse
import json
import lzma
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import kg
from benchmarks.estate import Estate, table
from kg.journal.derivation import Derivation
from kg.journal.log import Log

ESTATE = Estate(depth=6, width=5)
RELEASED = Path(__file__).parent.parent / "tests" / "promises" / "format-1"
SECRET = "a-pin-to-erase"
# Smaller commits than usual, so that a short command has several, of both the bulk and the transactional kind.
COMMAND = """
import sys, kg, kg.sources.registry, kg.write.decisions
from kg.journal import compression
from kg.write import rederivation, spool, writer
spool._BYTES_PER_BATCH, writer._BULK_TRIPLES = 50_000, 6_000
rederivation._BYTES_PER_BATCH, compression._ENTRIES_PER_COMMIT = 200_000, 100
store, verb, *arguments = sys.argv[1:]
print(flush=True)
getattr(kg.open(store), verb)(*arguments, **({"agent": "Counsel"} if verb == "tombstone" else {}))
"""
RUNS_AND_ENDS = """SELECT (COUNT(?run) AS ?runs) (COUNT(?end) AS ?ends) {
    ?run a lin:Run OPTIONAL { ?run lin:endedAt ?end } }"""


def require(holds: object, fault: str) -> None:
    if not holds:
        sys.exit(fault)


def run(store: Path, work: "Work", tally: Counter[str], kill_after: float | None = None) -> float | None:
    """The seconds that the command ran, not counting its imports. None if it ended before it could be killed."""
    with subprocess.Popen([sys.executable, "-c", COMMAND, store, *work.command], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        process.stdout.readline()
        started = time.perf_counter()
        with readers(store, work, tally):
            try:
                process.wait(kill_after)
            except subprocess.TimeoutExpired:
                work.before_the_kill(store)
                process.kill()
            seconds = time.perf_counter() - started
    require(process.returncode in (0, -signal.SIGKILL), f"{work.command[0]} failed")
    return None if kill_after is not None and not process.returncode else seconds


@contextmanager
def readers(store: Path, work: "Work", tally: Counter[str]) -> Iterator[None]:
    """Two threads ask meanwhile. No question may fail, see a part of a commit, or see less than the one before it."""
    stop = threading.Event()

    def ask() -> int:
        most = asked = 0
        while not stop.wait(0.1):
            if work.may_be_read(store):
                [(runs, ends)] = kg.open(store).query(RUNS_AND_ENDS).rows
                assert runs is not None
                assert ends is not None
                work.unended.add(int(runs.value) - int(ends.value))
                is_whole = len(work.unended) == 1 and int(runs.value) >= most
                require(is_whole, f"a reader saw {runs} runs, of which {ends} ended")
                most, asked = int(runs.value), asked + 1
        return asked

    with ThreadPoolExecutor(2) as pool:
        threads = [pool.submit(ask) for _ in range(2)]
        try:
            yield
        finally:
            stop.set()
        tally["answers"] += sum(thread.result() for thread in threads)


def answers(store: Path) -> tuple[object, ...]:
    asked = kg.open(store)
    return asked.edges(), asked.runs()


def verify(store: Path, head: str | None = None) -> None:
    checked = kg.open(store).verify(head=head)
    require(checked.ok, f"the store does not verify: {checked.findings[:1]}")


class Work(ABC):
    command: tuple[str, ...]

    def __init__(self) -> None:
        self.unended: set[int] = set()
        """How many runs without an end the readers saw. No commit changes that number, and a part of one would."""

    def prepare(self, store: Path) -> None:
        store.mkdir()

    def may_be_read(self, store: Path) -> bool:
        return (store / "journal.sqlite").exists()

    def before_the_kill(self, store: Path) -> None:  # noqa: B027
        """Notes what the readers may change before `recover` is called."""

    @abstractmethod
    def recover(self, store: Path) -> str:
        """Checks the store, and says when the kill came."""


class Ingests(Work):
    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self._events = scratch / "events.jsonl"
        ESTATE.write(self._events, range(3))
        self.command = "ingest", str(self._events)

    def recover(self, store: Path) -> str:
        if (store / "journal.sqlite").exists():
            verify(store)
        repeat = kg.open(store).ingest(self._events)
        require(not repeat.rejected and kg.open(store).trace(table(ESTATE.depth, 0)).edges, "the repeat failed")
        verify(store)
        if not repeat.duplicates:
            return "before the first commit"
        return "between commits" if repeat.accepted else "after the last commit"


class Migrations(Work):
    """The readers wait for the migration, and after the kill one of them finishes it."""

    command = ("history",)

    def __init__(self, _: Path) -> None:
        super().__init__()
        self._head = self._stage = ""

    def prepare(self, store: Path) -> None:
        store.mkdir()
        (store / "journal.sqlite").write_bytes(lzma.decompress((RELEASED / "journal.sqlite.xz").read_bytes()))
        with closing(Log(store / "journal.sqlite")) as log:
            self._head = log.head.digest

    def may_be_read(self, store: Path) -> bool:
        """Only a holder of the lock makes the index. A reader that came first would leave nothing to kill."""
        return (store / "index.oxigraph").exists()

    def before_the_kill(self, store: Path) -> None:
        with closing(Log(store / "journal.sqlite")) as log:
            stages = {
                "before its first commit": Derivation(log.db).version == 1,
                "while deriving": Derivation(log.db).is_due,
            }
            stages |= {"while compressing": not log.has_wal, "after it": True}
        self._stage = next(stage for stage, reached in stages.items() if reached)

    def recover(self, store: Path) -> str:
        verify(store, self._head)
        return self._stage


class Tombstones(Work):
    def __init__(self, scratch: Path) -> None:
        super().__init__()
        events, self._whole = scratch / "day.jsonl", scratch / "whole"
        ESTATE.write(events, range(1))
        secret = next(ESTATE.day(9)) | {"eventType": "COMPLETE", "outputs": [{"namespace": "db", "name": "out"}]}
        secret["inputs"] = [{"namespace": "db", "name": "in", "facets": {"version": {"datasetVersion": SECRET}}}]
        (scratch / "secret.json").write_text(json.dumps(secret))
        kg.open(self._whole).ingest(scratch / "secret.json")
        [edge] = kg.open(self._whole).edges().edges
        kg.open(self._whole).ingest(events)
        self.command = "tombstone", edge.id

    def prepare(self, store: Path) -> None:
        shutil.copytree(self._whole, store)
        require(self._holds_secret(store), "the search cannot see the text")

    def recover(self, store: Path) -> str:
        verify(store)
        # If the commit was made, this changes nothing, and the check below is of what the killed command left.
        repeated = kg.open(store).tombstone(self.command[1], agent="Counsel").changed
        require(not self._holds_secret(store) and not (store / "erasing").exists(), "erased text is still stored")
        return "before its commit" if repeated else "after its commit"

    def _holds_secret(self, store: Path) -> bool:
        with closing(Log(store / "journal.sqlite")) as log:
            in_journal = log.db.execute(
                "SELECT 1 FROM entries WHERE instr(plain(name, content), ?)", (SECRET,)
            ).fetchone()
        in_files = any(SECRET.encode() in path.read_bytes() for path in store.rglob("*") if path.is_file())
        return bool(in_journal) or in_files or SECRET in kg.open(store).export()


Kind = Callable[[Path], Work]


def kill_many(kind: Kind, kills: int) -> None:
    chance, moments, tally = random.Random(1), Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as name:
        work, store = kind(Path(name)), Path(name, "store")

        def attempt(kill_after: float | None) -> float | None:
            shutil.rmtree(store, ignore_errors=True)
            work.prepare(store)
            return run(store, work, tally, kill_after)

        seconds, expected = attempt(None) or 0, answers(store)
        while moments.total() < kills:
            if attempt(delay := chance.uniform(0, seconds)) is not None:
                moments[work.recover(store)] += 1
                require(answers(store) == expected, f"killed after {delay:.2f} s, the store gave other answers")
    print(f"{kills} kills of {type(work).__name__.lower()} passed, with {tally['answers']} answers to readers.")
    for moment, number in moments.most_common():
        print(f"  {number} {moment}", flush=True)


def main() -> None:
    kinds: dict[str, Kind] = {"ingests": Ingests, "migrations": Migrations, "tombstones": Tombstones}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="of each kind")
    parser.add_argument("--only", choices=list(kinds))
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else kinds:
        kill_many(kinds[name], arguments.kills)


if __name__ == "__main__":
    main()
