"""Sees which files a command and its children open, and which servers they talk to, through strace."""

import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

# A question mark lets a call be absent from the machine's architecture.
_CALLS = "?open,openat,?openat2,?creat,execve,?rename,?renameat,renameat2,?link,linkat,?unlink,unlinkat,?mkdir,mkdirat"
_OPTIONS = (
    # The tracer stands aside in a group of its own, so the command is our own child and gets its own signals.
    *("-DD", "-f", "-qq", "--seccomp-bpf", "-e", "signal=none"),
    # Paths are resolved and in hexadecimal, arguments are left out, and each call has one line.
    *("-y", "-xx", "-s0", "-e", "status=successful,failed", "-e", f"trace={_CALLS},chdir,connect,clone,?clone3"),
)
_LINE = re.compile(r"(\d+) +(\w+)\((.*)\) += (-?\d+)(?:<([\\x0-9a-f]+)[^>]*>| (E\w+))?")
_PATH = re.compile(r'(?:(AT_FDCWD|\d+)<([\\x0-9a-f]+)>, )?"([\\x0-9a-f]*)"')
_PORT = re.compile(r"port=htons\((\d+)\)")
_DATABASE_SOCKET = re.compile(r"PGSQL|mysql|mariadb|redis|mongo")
_NAME_SERVICE_PORTS = ("0", "53")


def tracer(log: Path) -> list[str]:
    """What to put before a command. Empty where strace is absent, too old, or not allowed to trace."""
    if not (program := shutil.which("strace")):
        return []
    words = [program, *_OPTIONS, "-o", str(log), "--"]
    tried = subprocess.run([*words, sys.executable, "-ISc", ""], capture_output=True, stdin=subprocess.DEVNULL)
    works = tried.returncode == 0 and not tried.stderr and log.exists() and b"execve" in log.read_bytes()
    log.unlink(missing_ok=True)
    return words if works else []


def _text(hexadecimal: str) -> str:
    return os.fsdecode(bytes.fromhex(hexadecimal.replace("\\x", "")))


class Trace:
    """Files go by their real paths, and threads by the id of their process."""

    def __init__(self, lines: Iterable[str], directory: Path) -> None:
        self.found: dict[Path, set[int]] = defaultdict(set)
        """The files that were opened for reading or moved, before the command made them. Each with who did so."""
        self.made: set[Path] = set()
        """The files and folders that the command emptied, made or removed."""
        self.created: set[Path] = set()
        """The files that were opened in a way that makes them if they are absent."""
        self.writers: dict[Path, set[int]] = defaultdict(set)
        self.connections: dict[str, set[int]] = defaultdict(set)
        self._directory = directory
        self._directories: dict[int, Path] = {}
        self._parents: dict[int, int] = {}
        self._folders: set[Path] = set()
        self._absent: set[Path] = set()
        for match in filter(None, map(_LINE.match, lines)):
            self._note(int(match[1]), match[2], match[3], int(match[4]), match[5], match[6])
        for threads in (*self.found.values(), *self.writers.values(), *self.connections.values()):
            processes = set(map(self._process, threads))
            threads.clear()
            threads |= processes

    def _process(self, thread: int) -> int:
        while self._parents.get(thread, thread) != thread:
            thread = self._parents[thread]
        return thread

    def _note(self, thread: int, call: str, arguments: str, result: int, opened: str | None, error: str | None) -> None:
        if call.startswith("clone"):
            if "CLONE_THREAD" in arguments and result > 0:
                self._parents[result] = self._process(thread)
        elif call == "connect":
            if server := error in (None, "EINPROGRESS") and _server(arguments):
                self.connections[server].add(thread)
        elif not (paths := self._paths(thread, arguments)):
            return
        elif error:
            if error == "ENOENT":
                self._absent.add(paths[0])
        elif call == "chdir":
            self._directories[self._process(thread)] = paths[0]
        elif call.startswith(("open", "creat")):
            self._open(thread, Path(_text(opened)) if opened else _real(paths[0]), call, arguments)
        else:
            self._change(thread, call, [_real(path.parent) / path.name for path in paths])

    def _paths(self, thread: int, arguments: str) -> list[Path]:
        paths, process = [], self._process(thread)
        for descriptor, folder, name in _PATH.findall(arguments):
            if descriptor == "AT_FDCWD":
                self._directories[process] = Path(_text(folder))
            paths.append(Path(_text(folder) or self._directories.get(process, self._directory), _text(name)))
        return paths

    def _open(self, thread: int, path: Path, call: str, flags: str) -> None:
        is_new = call == "creat" or ("O_CREAT" in flags and path in self._absent)
        if is_new or any(flag in flags for flag in ("O_TRUNC", "O_EXCL", "O_TMPFILE")):
            self.made.add(path)
        elif not any(flag in flags for flag in ("O_WRONLY", "O_DIRECTORY", "O_PATH")):
            self._read(thread, path)
        if "O_CREAT" in flags:
            self.created.add(path)
        if "O_RDONLY" not in flags:
            self.writers[path].add(thread)

    def _change(self, thread: int, call: str, paths: list[Path]) -> None:
        if call == "execve":
            self._read(thread, _real(paths[0]))
            return
        if call.startswith(("rename", "link")):
            # What a moved folder holds came with it, so the folder must have been the command's own, or be pinned.
            self._read(thread, paths[0])
            self.writers[paths[-1]].add(thread)
        self.made.add(paths[-1])
        self._folders.add(paths[-1])

    def _read(self, thread: int, path: Path) -> None:
        if not self.has_made(path):
            self.found[path].add(thread)

    def has_made(self, path: Path) -> bool:
        return path in self.made or not self._folders.isdisjoint(path.parents)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _server(arguments: str) -> str | None:
    address = next((_text(name) for _, _, name in _PATH.findall(arguments)), "")
    if port := _PORT.search(arguments):
        return None if port[1] in _NAME_SERVICE_PORTS else f"{address} port {port[1]}"
    return address if _DATABASE_SOCKET.search(address) else None
