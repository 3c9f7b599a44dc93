"""Ingests into the store of a `kg serve`. The input is read and redacted here, and only the feed leaves this host."""

import gzip
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, TypeVar

import httpx

from kg.errors import InputError, KgError
from kg.model.documents import Document
from kg.model.findings import Finding, Severity
from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.redaction.locations import clean_url
from kg.sources import feed
from kg.sources.reading import Known, Reading, Skipped
from kg.write.intake import Ingestion, Intake
from kg.write.names import KnownNames

T = TypeVar("T")
FEEDS, NAMES = "/api/v1/ingest", "/api/v1/ingest/names"
_TIMEOUT = httpx.Timeout(120, connect=10)
"""The server sends a line every few seconds for as long as it works."""
_PATIENCE = 30
"""For so many seconds, a run that is being recorded waits for a server that restarts."""


class UnreachableError(KgError):
    """Sending the same again may work."""


class Server:
    def __init__(self, url: str, unsent: Path | None = None) -> None:
        """With `unsent`, the feeds are a run's, and cannot be made again. One that does not arrive is kept there."""
        try:
            parts = httpx.URL(url)
        except httpx.InvalidURL:
            parts = httpx.URL()
        if parts.scheme not in ("http", "https") or not parts.host or parts.userinfo or parts.query or parts.fragment:
            raise KgError("give the server as http://HOST:PORT or https://HOST, and its token in KG_TOKEN")
        token = os.environ.get("KG_TOKEN", "").strip()
        if not re.fullmatch(r"[!-~]*", token):
            raise KgError("KG_TOKEN must be one token, as `kg token add` printed it")
        self.url, self._unsent = clean_url(url).rstrip("/"), unsent
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.runs: set[str] = set()
        """The ids of those that were sent from here."""

    def ingest(self, read: Callable[[Known], Reading], intake: Intake) -> Ingestion:
        """One request holds all the input, so the server orders and judges it as a local ingest would."""
        with TemporaryFile() as file, closing(intake.spool):
            skipped, runs = _write_feed(file, read(_RemoteNames(self, KnownNames(intake.spool, None))), intake)
            try:
                result = self._patiently(lambda: self._send(file, intake))
            except KgError as error:
                # A run that could not even be sealed does not start, and leaves nothing to send later.
                if self._unsent is None or not self.runs:
                    raise
                kept = _keep(file, self._unsent)
                raise KgError(f"{error}\nIt is kept. Send it with: kg ingest {kept} --server {self.url}") from None
        self.runs |= runs
        findings = tuple(Finding(**{**found, "severity": Severity(found["severity"])}) for found in result["findings"])
        counts = (result[name] for name in ("accepted", "duplicates", "rejected"))
        return Ingestion(next(counts), next(counts), next(counts), findings, skipped, result["ingest"])

    def ask(self, question: str, *arguments: str) -> Any:
        """One of `Known`'s questions."""

        def once() -> Any:
            with self._posted(NAMES, json={"question": question, "arguments": arguments}) as reply:
                return json.loads(reply.read())["answer"]

        return self._patiently(once)

    def _send(self, file: IO[bytes], intake: Intake) -> Any:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        options = {"strict": intake.strict, "dry_run": intake.dry_run}
        headers = {"Content-Type": "application/gzip", "Content-Length": str(size)}
        intake.progress("sending", 0, None)
        with self._posted(FEEDS, headers, params=options, content=iter(lambda: file.read(2**20), b"")) as reply:
            for said in map(json.loads, _lines(reply)):
                if "result" in said:
                    return said["result"]
                if "error" in said:
                    fault = UnreachableError if said["again"] else KgError
                    raise fault(f"the server at {self.url} could not take it: {said['error']}")
                intake.progress(*said["progress"])
        raise self._lost("the answer is cut short")

    @contextmanager
    def _posted(self, path: str, headers: dict[str, str] | None = None, **request: Any) -> Iterator[httpx.Response]:
        """Redirects are not followed, since one could take the token elsewhere."""
        headers = self._headers | (headers or {})
        try:
            with httpx.stream("POST", self.url + path, headers=headers, timeout=_TIMEOUT, **request) as reply:
                if reply.status_code != 200:
                    raise self._refusal(reply)
                yield reply
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise UnreachableError(f"the server at {self.url} cannot be reached: {error}") from None
        except httpx.TransportError as error:
            raise self._lost(str(error) or type(error).__name__) from None
        except (ValueError, KeyError, TypeError, httpx.DecodingError):
            raise KgError(f"what answers at {self.url} is not `kg serve`") from None

    def _lost(self, cause: str) -> UnreachableError:
        again = "A part may have landed. Repeat the command: nothing lands twice."
        return UnreachableError(f"the connection to {self.url} was lost: {cause.rstrip('.')}. {again}")

    def _refusal(self, reply: httpx.Response) -> KgError:
        status = reply.status_code
        try:
            reason = str(json.loads(reply.read())["error"])
        except (ValueError, KeyError, TypeError):
            reason = reply.reason_phrase
        if status == 403 and reply.url.path.endswith(NAMES) and "look" in reason:
            return InputError(reason)
        hints = {401: " Put the token in KG_TOKEN.", 404: " Is it `kg serve`, of this release?"}
        message = f"the server at {self.url} answered {status}: {reason.rstrip('.')}.{hints.get(status, '')}"
        return (UnreachableError if status in (408, 429, 502, 503, 504) else KgError)(message)

    def _patiently(self, call: Callable[[], T]) -> T:
        deadline = time.monotonic() + (_PATIENCE if self._unsent else 0)
        while True:
            try:
                return call()
            except UnreachableError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(1)


def _lines(reply: httpx.Response) -> Iterator[str]:
    """A line that the connection's end cut short is left out."""
    rest = ""
    for text in reply.iter_text():
        *whole, rest = (rest + text).split("\n")
        yield from whole


def _write_feed(file: IO[bytes], items: Reading, intake: Intake) -> tuple[tuple[str, ...], set[str]]:
    """Gives the files that were skipped, and the ids of the runs that an authored entry or a seal states."""
    skipped, runs, size = [], set(), 0
    with gzip.GzipFile("", "wb", 1, file) as zipped:
        zipped.write(feed.HEADER)
        for item in items:
            if isinstance(item, Skipped):
                skipped.append(item.source)
                continue
            line = feed.line_of(item)
            if len(line) > feed.MAX_DOCUMENT or (size := size + len(line)) > feed.MAX_FEED:
                raise InputError(feed.TOO_LARGE, item.source)
            zipped.write(line)
            if isinstance(item, Document):
                intake.spool.add(item)
                intake.progress("reading", intake.spool.size, None)
                if item.body.get("section") == "runs" or "sealed" in item.body:
                    runs.add(item.keys[0].removeprefix("run:"))
        zipped.write(feed.END)
    return tuple(skipped), runs


def _keep(file: IO[bytes], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{time.time_ns()}-{os.getpid()}.feed.gz"
    file.seek(0)
    with path.open("wb") as kept:
        shutil.copyfileobj(file, kept)
    return path


class _RemoteNames:
    """What the server's store holds, and what the same ingest has read so far."""

    def __init__(self, server: Server, own: Known) -> None:
        self._server, self._own, self._ask = server, own, cache(server.ask)
        self._by_name = cache(lambda: grouped(self._ask("datasets"), lambda pair: pair[1]))

    def namespaces(self, name: str) -> list[str]:
        return sorted({*self._own.namespaces(name), *(namespace for namespace, _ in self._by_name().get(name, ()))})

    def datasets(self) -> list[DatasetReference]:
        return list(
            dict.fromkeys([*(DatasetReference(*pair) for pair in self._ask("datasets")), *self._own.datasets()])
        )

    def columns(self, namespace: str, name: str) -> list[str]:
        return sorted({*self._own.columns(namespace, name), *self._ask("columns", namespace, name)})

    def run_ids(self, wanted: str) -> list[str]:
        if wanted in self._server.runs or wanted in (own := self._own.run_ids(wanted)):
            return [wanted]
        found = {*own, *self._ask("run_ids", wanted)}
        return [wanted] if wanted in found else sorted(found)

    def edge_ids(self, start: str) -> list[str]:
        return list(self._ask("edge_ids", start))
