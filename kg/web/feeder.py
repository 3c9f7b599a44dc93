"""Ingests the feeds that the server receives, one at a time. It is a process, so that none holds up the receiver.

Its input is a line of JSON for each job, and then that job's feed. Its output is the lines that go to the sender.
"""

import gzip
import json
import os
import sys
import threading
import time
import traceback
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryFile
from typing import IO, Any

from kg.errors import InputError, KgError, StoreError
from kg.model.actors import Actor
from kg.sources import feed
from kg.sources.files import READ_ERRORS
from kg.sources.reading import Reading
from kg.workspace import Workspace
from kg.write.intake import Intake

_BETWEEN_REPORTS = 0.5


def _receive(jobs: SimpleQueue[tuple[Any, IO[bytes]]]) -> None:
    """Ends the process when the server's end of the pipe closes. Each commit is whole, so that loses nothing."""
    while line := sys.stdin.buffer.readline():
        job, file = json.loads(line), TemporaryFile()  # noqa: SIM115
        while part := sys.stdin.buffer.read(min(job["size"] - file.tell(), 2**20)):
            file.write(part)
        file.seek(0)
        jobs.put((job, file))


def _watch(jobs: SimpleQueue[tuple[Any, IO[bytes]]]) -> None:
    try:
        _receive(jobs)
    finally:
        os._exit(0)


def _say(**line: object) -> None:
    print(json.dumps(line), flush=True)


def _ingest(folder: Path, job: Any, file: IO[bytes]) -> None:
    said = time.monotonic()

    def progress(*state: object) -> None:
        nonlocal said
        if time.monotonic() - said > _BETWEEN_REPORTS:
            said = time.monotonic()
            _say(progress=state)

    def read(_: object) -> Reading:
        try:
            yield from feed.read(gzip.GzipFile(fileobj=file, mode="rb"), from_steward=job["from_steward"])
        except READ_ERRORS:
            raise InputError("the feed is not gzip, or is cut short") from None

    store = Workspace(folder).acting_as(job["actor"] and Actor(*job["actor"]))
    intake = Intake(job["strict"], job["dry_run"], progress)
    if not job["from_steward"]:
        intake.bar = feed.on_stewards_run
    result = store._entrance().ingest(read, intake)
    _say(result=result.to_json())


def _work(folder: Path) -> None:
    jobs: SimpleQueue[tuple[Any, IO[bytes]]] = SimpleQueue()
    threading.Thread(target=_watch, args=(jobs,), daemon=True).start()
    while True:
        job, file = jobs.get()
        try:
            with file:
                _ingest(folder, job, file)
        except KgError as error:
            _say(error=str(error), again=isinstance(error, StoreError))
        except Exception as error:
            # The error's own text may quote the feed.
            traceback.print_tb(error.__traceback__)
            _say(error=f"a fault in lineage-kg ({type(error).__name__}). The server's log has the place.", again=False)


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
