"""The spans in which a log would have shown each write, and the databases of which it shows that."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from kg.model.codes import EvidenceKind
from kg.model.digests import digest_json
from kg.model.documents import LOG_SPAN, Document
from kg.model.logs import Watch
from kg.model.references import Evidence
from kg.model.times import format_time, parse_time

KIND = "postgres-log-span"
_WRITES_ONLY = "the log shows no sign that rollbacks, calls and SET are logged"


class Coverage:
    """A period lasts until the server restarts or its settings for logging change. Each needs a sign of its own."""

    def __init__(self) -> None:
        self.signs: dict[str, bool] = {}
        """The databases whose writes are logged in this period, and whether all their statements are."""
        self.audited: set[str] = set()
        self.holes: list[tuple[datetime, datetime]] = []
        self._periods: list[tuple[datetime | None, datetime, dict[str, bool]]] = []
        self._since: datetime | None = None
        self._is_off = False

    def end_period(self, time: datetime, *, is_off: bool = False) -> None:
        signs = {name: whole for name, whole in self.signs.items() if not self._is_off or name in self.audited}
        self._periods.append((self._since, time, signs))
        self._since, self._is_off = time, is_off
        self.signs.clear()
        self.audited.clear()

    def spans(self, first: datetime, last: datetime) -> Iterator[list[Any]]:
        self.end_period(last)
        for since, until, signs in self._periods:
            start, stretches = since or first, []
            for begins, ends in sorted(self.holes):
                if begins < until and ends > start:
                    stretches += [(start, begins)] if start < begins else []
                    start = ends
            stretches += [(start, until)] if start < until or first == last else []
            for database, whole in sorted(signs.items()):
                yield from ([database, format_time(a), format_time(b), whole] for a, b in stretches if database)


def span_document(
    namespace: str, spans: list[list[Any]], first: tuple[str, int, str], last: tuple[str, int, str], source: str
) -> Document:
    """`first` and `last` are the session, the line and the time of the rows at the file's ends."""
    body = {"namespace": namespace, "spans": spans, "first": list(first), "last": list(last)}
    digest = digest_json([KIND, body])
    before, end = (f"log-row:{namespace}:{session}:{line}" for session, line in ((first[0], first[1] - 1), last[:2]))
    return Document(KIND, digest, body, (LOG_SPAN + digest,), source, reads=(before,), offers=(end,))


def watches(document: Document, context: Sequence[Document]) -> Iterator[Watch]:
    """A file reaches back to another's end if its first row is the next of the session that had that one's last."""
    body, evidence = document.body, (Evidence(EvidenceKind.LOG, "PostgreSQL's log", document.digest),)
    earlier = [other.body for other in context if other.kind == KIND and set(other.offers) & set(document.reads)]
    for database, start, end, whole in body["spans"]:
        ends = (span[2] for other in earlier for span in other["spans"] if span[::2] == [database, other["last"][2]])
        start = next(ends, start) if start == body["first"][2] else start
        times = sorted(map(parse_time, (start, end)))
        yield Watch(body["namespace"], database, times[0], times[1], evidence, None if whole else _WRITES_ONLY)
