"""`/metrics`. The gauges are read from the store, so they are as right after a restart as before it."""

import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Counter, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response

from kg.journal import inbox
from kg.journal.log import Action, Position
from kg.model.times import parse_time
from kg.web.queue import RequestQueue
from kg.web.view import View

_REST = 10
"""The pipelines' times are read again only after so many times as long as the last reading took."""
_QUICK = 1
"""Seconds. A reading that takes less is made for each scrape that follows a commit."""


class Metrics(Collector):
    def __init__(self, store: Path, queue: RequestQueue) -> None:
        self._store, self._queue = store, queue
        self._registry = CollectorRegistry(auto_describe=False)
        self._registry.register(self)
        self._requests = self._counter("refused_requests", "Requests that got a 4xx or 5xx.", "route", "status")
        self._feeds = self._counter("feed_documents", "Documents of `kg ingest --server`.", "outcome")
        self._broken = self._counter("failed_feeds", "Feeds that were refused whole, or could not be stored.")
        self.unreadable = self._counter("unreadable_events", "Received events that were not even acknowledged.")
        for outcome in ("accepted", "duplicates", "rejected"):
            self._feeds.labels(outcome)
        self._reading = threading.Lock()
        self._pipelines: list[tuple[str, str, float]] = []
        self._read_at: Position | None = None
        self._rests_until = 0.0

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"kg_{name}", text, labels, registry=self._registry)

    def count_refusal(self, route: str, status: int) -> None:
        self._requests.labels(route, status).inc()

    def count_feed(self, result: Mapping[str, Any] | None, *, dry_run: bool) -> None:
        if result is None:
            self._broken.inc()
        elif not dry_run:
            for outcome in ("accepted", "duplicates", "rejected"):
                self._feeds.labels(outcome).inc(result[outcome])

    async def answer(self, _: Request) -> Response:
        text = await self._queue.run(lambda: generate_latest(self._registry), waits=False)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """It never waits for the backlog, which is what it is to show."""
        with inbox.opened(self._store) as received:
            waiting, refused = len(received.span()), received.count_refused()
        yield GaugeMetricFamily("kg_backlog_events", "Acknowledged events that are not derived yet.", waiting)
        yield GaugeMetricFamily("kg_refused_events", "Received events that `kg refused` lists.", refused)
        with View.of(self._store, wait=False) as view:
            set_aside, last = len(view.session.log.entries(Action.SET_ASIDE)), view.session.log.last_commit()
            pipelines = self._last_events(view)
        yield GaugeMetricFamily("kg_set_aside_inputs", "Unreadable parts of ingests, as `kg history` lists.", set_aside)
        if last:
            yield GaugeMetricFamily("kg_last_commit_timestamp_seconds", "The store's last write.", last.timestamp())
        events = GaugeMetricFamily(
            "kg_pipeline_last_event_timestamp_seconds",
            "The event time of the latest report on one of a pipeline's runs or attempts.",
            labels=["namespace", "pipeline"],
        )
        for namespace, pipeline, at in pipelines:
            events.add_metric([namespace, pipeline], at)
        yield events

    def _last_events(self, view: View) -> list[tuple[str, str, float]]:
        with self._reading:
            if view.head != self._read_at and (began := time.monotonic()) >= self._rests_until:
                rows = view.graph.rows("last-events")
                found = ((row["namespace"].value, row["pipeline"].value, row["at"].value) for row in rows)
                self._pipelines = sorted((namespace, name, parse_time(at).timestamp()) for namespace, name, at in found)
                took, self._read_at = time.monotonic() - began, view.head
                self._rests_until = 0 if took < _QUICK else time.monotonic() + _REST * took
            return self._pipelines
