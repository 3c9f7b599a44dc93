"""Ways to drive the product as a user does. No file in this folder imports one of its internal modules."""

import io
import json
import lzma
import os
import re
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import httpx

import kg
from kg.cli import main

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
KEPT = HERE / "format-1"


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def command(*arguments):
    """Run `kg` in this process, which is much quicker than starting one."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    with patch.object(sys, "argv", ["kg", *map(str, arguments)]), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as end:
            code = end.code or 0
    return Outcome(code, out.getvalue(), err.getvalue())


def answer(store, *arguments):
    """What a command prints with `--json`."""
    outcome = command("--store", store, *arguments, "--json")
    assert outcome.code in (0, 1), outcome.err
    return json.loads(outcome.out)


def kept_store(folder):
    """Unpack the store that the release made into a new folder."""
    folder.mkdir(parents=True)
    for packed in KEPT.glob("*.xz"):
        (folder / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
    return folder


def kept_ids():
    """What the release said that store holds."""
    return json.loads((KEPT / "ids.json").read_text(encoding="utf-8"))


def event(kind, run, minute=0):
    """An OpenLineage event of a job that copies `a` to `b`."""
    return {
        "eventType": kind,
        "eventTime": f"2026-03-01T00:{minute:02}:00Z",
        "producer": "urn:test",
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json",
        "run": {"runId": run},
        "job": {"namespace": "jobs", "name": "copy"},
        "inputs": [{"namespace": "db", "name": "a"}],
        "outputs": [{"namespace": "db", "name": "b"}],
    }


def events_file(path, *events):
    path.write_text("".join(json.dumps(item) + "\n" for item in events), encoding="utf-8")
    return path


@contextmanager
def served(store, **variables):
    """An HTTP client of a real `kg serve`, which runs with these environment variables."""
    arguments = [sys.executable, "-m", "kg", "--store", str(store), "serve", "--host", "127.0.0.1", "--port", "0"]
    environment = os.environ | variables | {"PYTHONPATH": str(Path(kg.__file__).parent.parent)}
    with _running(arguments, env=environment, stderr=subprocess.PIPE, text=True) as process:
        url = next((found[0] for line in process.stderr if (found := re.search(r"http://127.0.0.1:\d+", line))), None)
        assert url, "kg serve ended without saying where it listens"
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
            yield client


@contextmanager
def remote_store():
    """The query URL of an empty Oxigraph server."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = Path(sysconfig.get_path("scripts")) / "oxigraph"
    with _running([program, "serve", "--bind", f"127.0.0.1:{port}"], stderr=subprocess.DEVNULL):
        for _ in range(500):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}/query"


@contextmanager
def _running(arguments, **options):
    with subprocess.Popen(arguments, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.wait()
