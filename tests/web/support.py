"""A real `kg serve` on 127.0.0.1, and ways to read what it answers."""

import csv
import io
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.support import ROOT, columns, field, job, table

READ, WRITE = "read-3f9a61c2", "write-b07d44e8"
TOKENS = {"KG_READ_TOKEN": READ, "KG_WRITE_TOKEN": WRITE}
LINEAGE, BATCH = "/api/v1/lineage", "/api/v1/lineage/batch"
PATIENCE = 120
"""Seconds after which something is taken to hang."""
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 375, "height": 740}
expect.set_options(timeout=1000 * PATIENCE / 4)

HOSTILE = (
    "<script>document.title='taken'</script>",
    "\"'><img src=x onerror=\"document.title='taken'\">",
    "two\nlines\r\nand a\ttab",
    "=1+1",
    'a"] --> b["; } \\N \\ &amp; %%{init}%% `x` | {{ 7*7 }}',
)


def hostile_events():
    """Each name is a run, a job, a dataset and a column, and feeds `sink`."""
    return [
        job(name, 2 * number, [name], [table("sink", columnLineage=columns(out=[field(name, name, "DIRECT")]))])
        for number, name in enumerate(HOSTILE)
    ]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log: Path
    http: httpx.Client

    def get(self, path, /, **parameters):
        return self.http.get(path, params=parameters or None)

    def ask(self, command, /, **parameters):
        return self.get(f"/api/v1/{command}", **parameters).raise_for_status().json()

    def page(self, path, /, **parameters):
        return Page(self.get(path, **parameters).raise_for_status().text)

    def sparql(self, query, accept="*/*", **parameters):
        return self.http.post("/sparql", data={"query": query, **parameters}, headers={"Accept": accept})

    def send(self, *events):
        flat = [item for part in events for item in (part if isinstance(part, list) else [part])]
        assert self.http.post(BATCH, json=flat).json()["status"] == "success"

    def client(self):
        return httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)


@contextmanager
def serving(workspace, *options, program="kg", **environment):
    log = workspace.path.with_name(f"serve-{time.monotonic_ns()}.log")
    command = [sys.executable, "-m", program, "--store", workspace.path, "serve", "--port", "0", *options]
    environment = {**os.environ, **dict.fromkeys(TOKENS, ""), **environment}
    with log.open("wb") as output:
        process = subprocess.Popen(command, cwd=ROOT, env=environment, stdout=output, stderr=output)

    def address():
        if process.poll() is not None:
            pytest.fail(f"the server did not start:\n{log.read_text()}")
        return re.search(r" at (http://127\.0\.0\.1:\d+)\n", log.read_text())

    try:
        url = until(address)[1]
        with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as http:
            http.get("/healthz").raise_for_status()
            yield Server(url, process, log, http)
    finally:
        process.terminate()
        process.wait(PATIENCE)
    assert "Traceback" not in log.read_text(), log.read_text()


@contextmanager
def visiting(browser, site, **options):
    """A browser's page. It fails the test on any error in a script, and on any request to somewhere else."""
    with browser.new_context(base_url=site.url, **{"viewport": LAPTOP, **options}) as context:
        opened, faults = context.new_page(), []

        def logged(message):
            # The browser also logs the status of a page that refuses a question.
            if message.type == "error" and not (
                re.search("status of 40[04]", message.text) and "/static/" not in message.location["url"]
            ):
                faults.append(message.text)

        opened.on("pageerror", faults.append)
        opened.on("console", logged)
        opened.on("request", lambda asked: asked.url.startswith((site.url, "file:")) or faults.append(asked.url))
        yield opened
    assert faults == []


class Page(HTMLParser):
    """`text` is what a reader sees, with its white space folded. `tags` are (name, attributes)."""

    def __init__(self, html):
        super().__init__()
        self.tags, self._parts, self._in = [], [], None
        self.feed(html)
        self.text = " ".join("".join(self._parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._in = tag
        if tag not in ("a", "b", "span", "code"):
            self._parts.append(" ")

    def handle_endtag(self, tag):
        self._in = None
        if tag in ("strong", "td", "p"):
            self._parts.append(" ")

    def handle_data(self, data):
        if self._in != "style":
            self._parts.append(data)

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]

    def between(self, start, end):
        return self.text.partition(start)[2].partition(end)[0]


def sheet(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))
