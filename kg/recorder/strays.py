"""Finds what a command read beside its pinned inputs and its code."""

import os
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from select import select

from kg.recorder.code import Code
from kg.recorder.dbt import RESULTS, DbtInvocation
from kg.recorder.tracing import Trace

_SYSTEM = ["/proc", "/sys", "/dev", "/etc", "/run", "/bin", "/sbin", "/lib", "/lib64", "/var/cache", "/nix/store"]
_SYSTEM += [f"/usr/{local}{name}" for local in ("", "local/") for name in ("bin", "sbin", "lib", "lib64", "libexec")]
_SYSTEM += ["/usr/share", "/usr/local/share", "/usr/local/etc"]
_DUCKDB_MARK = slice(8, 12)


def dbt_processes(trace: Trace) -> set[int]:
    return {process for path, writers in trace.writers.items() if path.name == RESULTS for process in writers}


def traced_reads(trace: Trace, code: Code, own: Collection[Path], dbt: Sequence[DbtInvocation]) -> set[Path]:
    """The files that hold data or code, and are not the machine's. `own` are the folders of kg and of dbt."""
    home, working = Path.home().resolve(), Path.cwd()
    by_dbt = dbt_processes(trace) if dbt else set()
    # The working folder may itself lie in one of the machine's, such as /usr/local/lib/app.
    machine = {path for path in map(Path, _SYSTEM) if not working.is_relative_to(path)}
    machine |= {path for path in (*home.glob(".*/"), *code.installed) if not working.is_relative_to(path)}
    found = set()
    for path, readers in trace.found.items():
        if path.parent.name == "__pycache__":
            path = path.parent.parent / f"{path.name.partition('.')[0]}.py"
        places = {path, *path.parents}
        if not (path.is_absolute() and places.isdisjoint(machine) and places.isdisjoint(own)):
            continue
        if path.name == ".user.yml" or ".git" in path.parts or ".so" in path.suffixes or _holds_nothing(path, trace):
            continue
        # What dbt read in its database is told table by table.
        if not (readers <= by_dbt and _is_duckdb(path)):
            sites = (folder for folder in path.parents if folder.name in ("site-packages", "dist-packages"))
            found.add(next(sites, path))
    return found


def _holds_nothing(path: Path, trace: Trace) -> bool:
    """A folder that was only listed, a pipe, or a lock or scratch file that the command made."""
    try:
        status = path.stat()
    except OSError:
        return path in trace.created
    return not stat.S_ISREG(status.st_mode) or (path in trace.created and not status.st_size)


def _is_duckdb(path: Path) -> bool:
    with suppress(OSError), path.with_name(path.name.removesuffix(".wal")).open("rb") as stream:
        return stream.read(_DUCKDB_MARK.stop)[_DUCKDB_MARK] == b"DUCK"
    return False


def standard_input() -> Iterator[Path | None]:
    """The file that standard input has data from, or None for a pipe with data in it or a file with no known name."""
    with suppress(OSError, ValueError):
        status = os.fstat(0)
        if stat.S_ISREG(status.st_mode) and status.st_size:
            file = Path("/proc/self/fd/0")
            yield file.resolve() if file.exists() else None
        elif stat.S_ISFIFO(status.st_mode) and select([0], [], [], 0)[0] and _bytes_waiting():
            yield None


def _bytes_waiting() -> bool:
    """A pipe that was closed with nothing in it is ready to be read too."""
    import fcntl
    import termios

    return any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
