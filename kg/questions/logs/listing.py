"""`kg unexplained`, and the logged writes that other answers show."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from kg.model.grouping import grouped, reachable
from kg.model.references import DatasetReference
from kg.model.results import OPTIONAL, Result
from kg.model.runs import InputBinding
from kg.model.times import parse_time
from kg.questions.answers import Citation, Ref
from kg.questions.graph import Graph
from kg.questions.logs.spread import Spreads
from kg.questions.logs.unjoined import Logs, Unjoined
from kg.questions.logs.upstream import feeders
from kg.questions.walk.hops import Place
from kg.questions.walk.order import NOW
from kg.sparql.protocol import Row


@dataclass(frozen=True)
class Explained(Result):
    by: str
    """`ticket`, which makes the write a correction, or `steward`, who vouched for the account."""
    agent: str
    tickets: tuple[str, ...]
    reason: str
    control: str | None = None


@dataclass(frozen=True)
class ShownWrite(Result):
    id: str
    target: Ref
    operation: str
    columns: tuple[str, ...]
    account: str
    at: datetime
    current: bool
    """Whether what it did is still in its table."""
    reaches: tuple[Ref, ...]
    """Its table, and all that was made from its contents."""
    still_in: tuple[Ref, ...]
    """Those of them that hold some of it now."""
    reads: tuple[Ref, ...]
    """What its transaction read."""
    committed: bool
    """False where the log does not show the transaction's end."""
    statements: int
    transactions: int
    until: datetime
    evidence: tuple[Citation, ...]
    explained: Explained | None = field(default=None, metadata=OPTIONAL)


@dataclass(frozen=True)
class UnseenWrite(Result):
    """A statement that may have written, where the log does not show what."""

    id: str
    operation: str
    account: str
    at: datetime
    reason: str
    transactions: int
    evidence: tuple[Citation, ...]


@dataclass(frozen=True)
class Watched(Result):
    namespace: str
    name: str
    """A database, or a table that has a log of its own."""
    start: datetime
    end: datetime
    limit: str | None = None
    """What the log would not have shown."""


@dataclass(frozen=True)
class Unexplained(Result):
    writes: tuple[ShownWrite, ...]
    possible: tuple[ShownWrite, ...]
    """The log does not show whether these were committed."""
    gaps: tuple[UnseenWrite, ...]
    watched: tuple[Watched, ...]
    """Nothing is said of any other time, database or table."""
    explained: tuple[ShownWrite, ...] = ()
    """Only where they were asked for."""
    unwatched: tuple[Ref, ...] = ()
    """Where one dataset was asked about: it, or those upstream of it, if no log covers them at any time."""

    @property
    def is_clean(self) -> bool:
        """A query that calls an unknown function is a gap too, but most such functions only compute."""
        return bool(self.watched) and not (
            self.writes or self.possible or any(gap.operation != "select" for gap in self.gaps)
        )


def shown(graph: Graph, found: Sequence[Unjoined]) -> tuple[ShownWrite, ...]:
    logs, spreads = graph.shared(Logs), graph.shared(Spreads)
    read = grouped(graph.linking(InputBinding, "bound_to", {u.record.made_by for u in found}), lambda b: b.bound_to)

    def one(unjoined: Unjoined) -> ShownWrite:
        record, spread = unjoined.record, spreads.of(unjoined)
        holding = spread.among((Place(dataset), NOW) for dataset in spread.datasets)
        sources = {Ref.of(binding.reads) for binding in read[record.made_by]}
        return ShownWrite(
            record.id,
            Ref.of(logs.target(unjoined).at(logs.writes(unjoined)[0].snapshot)),
            record.operation,
            record.logged_column,
            record.account,
            record.occurred_at,
            spread.is_current,
            tuple(Ref.of(dataset.at()) for dataset in spread.datasets),
            tuple(Ref.of(dataset.at()) for dataset in spread.datasets if (Place(dataset), NOW) in holding),
            tuple(sorted(sources, key=lambda ref: ref.order)),
            record.certain,
            record.statement_count,
            record.transaction_count,
            unjoined.activity.occurred_at,
            tuple(map(Citation.of, record.evidence)),
            _explained(unjoined),
        )

    return tuple(map(one, found))


def _explained(unjoined: Unjoined) -> Explained | None:
    if not (said := unjoined.justification or unjoined.clearance):
        return None
    tickets, control = tuple(cited.name for cited in said.evidence), getattr(said, "control", None)
    return Explained("ticket" if unjoined.justification else "steward", said.agent.name, tickets, said.reason, control)


def unseen(found: Iterable[Unjoined]) -> tuple[UnseenWrite, ...]:
    records = (each.record for each in found if each.is_unexplained)
    return tuple(
        UnseenWrite(
            r.id,
            r.operation,
            r.account,
            r.occurred_at,
            r.reason,
            r.transaction_count,
            tuple(map(Citation.of, r.evidence)),
        )
        for r in records
        if r.reason
    )


def watched(graph: Graph, datasets: Iterable[DatasetReference] | None = None) -> tuple[Watched, ...]:
    """Spans that meet or overlap are one. With `datasets`, only the spans that cover one of them."""
    spans = map(_span, graph.rows("watches"))
    joined = tuple(_joined(sorted(spans, key=lambda span: (span.namespace, span.name, span.start, span.limit or ""))))
    if datasets is None or not joined:
        return joined
    names = [name for dataset in datasets for name in graph.names(dataset)]
    return tuple(span for span in joined if any(covers(span.namespace, span.name, name) for name in names))


def _span(row: Row) -> Watched:
    """There is one for each file of a log, so they are not read as records."""
    start, end = (parse_time(row[side].value) for side in ("start", "end"))
    return Watched(row["namespace"].value, row["name"].value, start, end, row["limit"].value if row["limit"] else None)


def covers(namespace: str, name: str, dataset: DatasetReference) -> bool:
    return dataset.namespace == namespace and f"{dataset.name}.".casefold().startswith(f"{name}.".casefold())


def _joined(spans: Sequence[Watched]) -> Iterator[Watched]:
    for (namespace, name, limit), own in grouped(spans, lambda span: (span.namespace, span.name, span.limit)).items():
        start, end = own[0].start, own[0].end
        for span in own:
            if span.start > end:
                yield Watched(namespace, name, start, end, limit)
                start = span.start
            end = max(end, span.end)
        yield Watched(namespace, name, start, end, limit)


def unexplained(
    graph: Graph, dataset: DatasetReference | None, account: str | None, since: datetime | None, *, explained: bool
) -> Unexplained:
    """With a dataset, the writes that reached it, and the spans that cover it or what is upstream of it."""
    logs, spreads = graph.shared(Logs), graph.shared(Spreads)
    found = [
        each
        for each in logs.every(vouched=explained)
        if account in (None, each.record.account) and (since is None or each.activity.occurred_at >= since)
    ]
    writes = [each for each in found if each.record.logged_target and (explained or each.is_unexplained)]
    listed = shown(graph, [each for each in writes if dataset is None or dataset in spreads.of(each).datasets])
    above = None if dataset is None else reachable({dataset}, lambda datasets: feeders(graph, datasets))
    spans = tuple(span for span in watched(graph, above) if since is None or span.end >= since)
    bare = (d for d in above or () if not any(covers(s.namespace, s.name, n) for s in spans for n in graph.names(d)))
    return Unexplained(
        tuple(write for write in listed if write.committed and not write.explained),
        tuple(write for write in listed if not write.committed and not write.explained),
        unseen(found),
        spans,
        tuple(write for write in listed if write.explained),
        tuple(sorted({Ref.of(graph.preferred(each).at()) for each in bare}, key=lambda ref: ref.order)),
    )
