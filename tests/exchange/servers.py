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

import httpx
import pytest

_ARTIFACTS = Path(__file__).parents[2] / ".interop"
# A small heap and the quick compiler only, since these servers live for a few minutes.
_JAVA_OPTIONS = ["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true"]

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
_EXACT_NAMESPACE = """
com.bigdata.rdf.sail.namespace=exact
com.bigdata.rdf.sail.truthMaintenance=false
com.bigdata.rdf.store.AbstractTripleStore.quads=true
com.bigdata.rdf.store.AbstractTripleStore.axiomsClass=com.bigdata.rdf.axioms.NoAxioms
com.bigdata.rdf.store.AbstractTripleStore.inlineDateTimes=false
"""


@dataclass(frozen=True)
class Server:
    name: str
    url: str
    update_url: str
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


def _is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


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
        yield Server("oxigraph", f"http://127.0.0.1:{port}/query", f"http://127.0.0.1:{port}/update")


@contextmanager
def virtuoso(folder):
    program = _program("virtuoso-t", "the Debian package virtuoso-opensource-7-bin")
    sql, http = free_ports(2)
    (folder / "virtuoso.ini").write_text(_VIRTUOSO_SETTINGS.format(sql=sql, http=http))
    with _running([program, "+foreground", "+configfile", "virtuoso.ini"], folder, lambda log: " Server online" in log):
        url = f"http://127.0.0.1:{http}/sparql"
        # A new database has this account.
        yield Server("virtuoso", url, f"{url}-auth", {"KG_SPARQL_USER": "dba", "KG_SPARQL_PASSWORD": "dba"})


def artifact(name):
    """A file that `make interop` has fetched. A test that needs one runs only on request, so it is never skipped."""
    if not (_ARTIFACTS / name).is_file():
        pytest.fail(f"{name} is not in {_ARTIFACTS}: `make interop` fetches it")
    return str(_ARTIFACTS / name)


def java(*arguments):
    return [shutil.which("java") or pytest.fail("java is not installed"), *_JAVA_OPTIONS, *arguments]


def jena(program, *arguments):
    """The command for one of Jena's programs. Fuseki's jar has them all."""
    return java("-cp", artifact("fuseki/jena-fuseki-server.jar"), program, *arguments)


@contextmanager
def fuseki(folder):
    [port] = free_ports(1)
    (folder / "database").mkdir()
    options = "--localhost", f"--port={port}", "--tdb2", "--loc=database", "--update", "/lineage"
    command = jena("org.apache.jena.fuseki.main.cmds.FusekiMainCmd", *options)
    with _running(command, folder, lambda log: "Start Fuseki" in log):
        dataset = f"http://127.0.0.1:{port}/lineage"
        yield Server("fuseki", f"{dataset}/sparql", f"{dataset}/update")


@contextmanager
def blazegraph(folder):
    """Its first namespace has the default settings, and so keeps times only to the millisecond."""
    [port] = free_ports(1)
    jetty = "-jar", artifact("blazegraph/jetty-runner.jar"), "--host", "127.0.0.1", "--port", str(port)
    # Blazegraph's own launcher allows forms of this size too.
    options = f"-Djava.io.tmpdir={folder}", "-Dorg.eclipse.jetty.server.Request.maxFormContentSize=20000000"
    command = java(*options, *jetty, "--path", "/blazegraph", artifact("blazegraph/bigdata-war.war"))
    with _running(command, folder, lambda _: _is_listening(port)):
        url = f"http://127.0.0.1:{port}/blazegraph/namespace/kb/sparql"
        yield Server("blazegraph", url, url)


def with_exact_times(server):
    """A second namespace in a Blazegraph server, with the setting that keeps times as they were sent."""
    namespaces = server.url.removesuffix("/kb/sparql")
    httpx.post(
        namespaces, content=_EXACT_NAMESPACE, headers={"Content-Type": "text/plain"}, timeout=60, trust_env=False
    ).raise_for_status()
    url = f"{namespaces}/exact/sparql"
    return Server("blazegraph", url, url)
