"""What a process costs, alone or by turns with its baseline."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple, TypeVar

ROOT = Path(__file__).resolve().parent.parent
KG = ("-m", "kg")

T = TypeVar("T")
Turns = Generator[None, None, T]
"""Work that yields after each of its turns, and returns its result."""


class Spent(NamedTuple):
    seconds: float
    """By the wall clock, with the time between turns."""
    megabytes: float
    output: str
    cpu_seconds: float


def spend(*arguments: object, tree: Path = ROOT) -> Spent:
    """Run Python to its end, with the `kg` of a source tree."""
    return by_turns(spending(*arguments, tree=tree))[0]


def spending(*arguments: object, tree: Path = ROOT, turn: float | None = None) -> Turns[Spent]:
    """The same, but the process is stopped after each `turn` of so many seconds."""
    command, variables = [sys.executable, *map(str, arguments)], os.environ | {"PYTHONPATH": str(ROOT)}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors, cwd=tree, env=variables)
        try:
            while True:
                if turn:
                    time.sleep(turn)
                    os.kill(process.pid, signal.SIGSTOP)
                _, status, usage = os.wait4(process.pid, os.WUNTRACED)
                if not os.WIFSTOPPED(status):
                    break
                yield
                os.kill(process.pid, signal.SIGCONT)
            seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        finally:
            # A process that is left stopped would never end.
            process.kill()
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(map(str, arguments))} failed:\n{output.read()}{errors.read()}")
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Spent(seconds, peak, output.read(), usage.ru_utime + usage.ru_stime)


def by_turns(*works: Turns[T]) -> list[T]:
    """Only one runs at a time, so they do not compete, and yet a change in the machine's speed bears on all."""
    results: dict[int, T] = {}
    with ExitStack() as stack:
        waiting = {number: stack.enter_context(closing(work)) for number, work in enumerate(works)}
        while waiting:
            for number, work in list(waiting.items()):
                try:
                    next(work)
                except StopIteration as end:
                    results[number] = end.value
                    del waiting[number]
    return [results[number] for number in range(len(works))]
