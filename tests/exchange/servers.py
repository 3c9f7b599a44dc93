"""Real SPARQL servers on 127.0.0.1, each with a fresh database."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest

_VIRTUOSO_SETTINGS = """
[Database]
DatabaseFile = virtuoso.db
ErrorLogFile = virtuoso.log
LockFile = virtuoso.lck
TransactionFile = virtuoso.trx
xa_persistent_file = virtuoso.pxa
TempStorage = TempDatabase
[TempDatabase]
DatabaseFile = temp.db
TransactionFile = temp.trx
[Parameters]
ServerPort = 127.0.0.1:{sql}
DisableUnixSocket = 1
NumberOfBuffers = 20000
MaxDirtyBuffers = 15000
ThreadsPerQuery = 1
CheckpointInterval = 0
CaseMode = 2
[HTTPServer]
ServerPort = 127.0.0.1:{http}
ServerThreads = 5
[SPARQL]
ResultSetMaxRows = 10000
MaxQueryExecutionTime = 60
"""


@dataclass(frozen=True)
class Server:
    name: str
    url: str
    environment: dict[str, str] = field(default_factory=dict)
    """What a client needs in order to write."""


def _program(name, package):
    found = shutil.which(name, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]))
    if found is None:
        reason = f"{name} is not installed: it comes with {package}"
        if os.environ.get("KG_REQUIRE_SERVERS") == "1":
            pytest.fail(f"{reason}, and KG_REQUIRE_SERVERS is set")
        pytest.skip(reason)
    return found


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def _running(command, folder, is_ready):
    log = folder / "output.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT)
    try:
        deadline = time.monotonic() + 180
        while not is_ready(text := log.read_text(errors="replace")):
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{command[0]} did not start:\n{text}")
            time.sleep(0.05)
        yield
    finally:
        process.kill()
        process.wait()


@contextmanager
def oxigraph(folder):
    [port] = free_ports(1)
    command = [_program("oxigraph", "the PyPI package oxigraph"), "serve", "--bind", f"127.0.0.1:{port}"]
    with _running(command, folder, lambda log: "Listening" in log):
        yield Server("oxigraph", f"http://127.0.0.1:{port}/query")


@contextmanager
def virtuoso(folder):
    program = _program("virtuoso-t", "the Debian package virtuoso-opensource-7-bin")
    sql, http = free_ports(2)
    (folder / "virtuoso.ini").write_text(_VIRTUOSO_SETTINGS.format(sql=sql, http=http))
    with _running([program, "+foreground", "+configfile", "virtuoso.ini"], folder, lambda log: " Server online" in log):
        # A new database has this account.
        yield Server(
            "virtuoso", f"http://127.0.0.1:{http}/sparql", {"KG_SPARQL_USER": "dba", "KG_SPARQL_PASSWORD": "dba"}
        )
