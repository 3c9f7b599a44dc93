"""The writes into datasets, as a walk needs them. Only the stretch of history that it asks for is read."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import count
from typing import TypeAlias

import pyoxigraph as ox

from kg.index.fetching import mentioned
from kg.index.series import LONG, Series
from kg.model import writes as records
from kg.model.bindings import Binding
from kg.model.codes import Effect, RunState
from kg.model.digests import Id
from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.model.runs import Attempt, InputBinding, Materialization, is_attempt
from kg.model.times import parse_time
from kg.questions.graph import Graph
from kg.questions.walk.extent import Extent
from kg.questions.walk.hops import Hop, Sighting
from kg.questions.walk.order import BEGINNING, END, Span, shifted
from kg.questions.walk.snapshots import SnapshotTimes
from kg.questions.walk.traits import Traits

_Period: TypeAlias = tuple[datetime, datetime]
"""Its writes are those that ended since the first time, and began by the second."""
FEW_PERIODS = 8
"""Where more periods of one history are needed, it is quicker to read it all."""
_MANY_PACES = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Write(Span):
    dataset: DatasetReference
    """Under its preferred name."""
    record: records.Write
    moved_to: DatasetReference | None = None
    """Set where this is the old name's side of a rename. For that name it is a drop."""
    in_place: bool = False
    """It is a rename between two names that are taken for one dataset, and so changes nothing."""
    timeless: bool = False
    """It stands in for a claim that speaks of no write in particular, such as a declaration."""

    @cached_property
    def effect(self) -> Effect:
        return Effect.DROP if self.moved_to else Effect.APPEND if self.in_place else self.record.effect

    @cached_property
    def snapshot(self) -> str | None:
        return None if self.moved_to else self.record.written_version

    @cached_property
    def sets(self) -> frozenset[str]:
        return frozenset(map(str.casefold, self.record.sets_column))

    @property
    def empties(self) -> bool:
        """Whether it is a statement that may have replaced only the rows, and not the table."""
        return self.effect is Effect.REPLACE and self.statement is not None and self.record.columns is None

    def lacks(self, column: str) -> bool:
        """Whether the table is known to have had no such column after this write."""
        listed = None if self.record.if_absent else self.record.columns
        return listed is not None and listed.lacks(column)

    @cached_property
    def binding(self) -> Binding | None:
        listed = self.record.columns
        return Binding.from_text(listed.binding) if listed and listed.binding else None


def unknown_write(
    dataset: DatasetReference, producer: str, begun: datetime, ended: datetime, snapshot: str | None
) -> Write:
    """For work of which no effect is recorded."""
    record = records.Write(Id(producer), dataset, Effect.UNKNOWN, ended, written_version=snapshot)
    return Write(begun, ended, producer, dataset=dataset, record=record, timeless=begun == BEGINNING)


def all_ended_before(begun: datetime) -> datetime:
    """Work that had begun by a time ended before the time returned, unless it is in the series of long work."""
    return shifted(begun, LONG + timedelta(microseconds=1))


def _from(writes: list[Write], since: datetime) -> list[Write]:
    return writes[bisect_left(writes, since, key=lambda write: write.ended) :]


def _period(hop: Hop, sighting: Sighting) -> _Period:
    """That of the writes behind an assertion. A claim may come long before the work that it speaks of."""
    return sighting.begun, sighting.ended if hop.evidenced else END


def _shorter_names(dataset: DatasetReference) -> Iterator[DatasetReference]:
    parts = dataset.name.split(".")
    return (DatasetReference(dataset.namespace, ".".join(parts[start:])) for start in range(1, len(parts)))


class Writes:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._since: dict[DatasetReference, datetime] = {}
        self._into: dict[DatasetReference, list[Write]] = defaultdict(list)
        """All those from `_since` on."""
        self._read: dict[DatasetReference, list[Write]] = defaultdict(list)
        """With those of some earlier `_periods`."""
        self._periods: dict[DatasetReference, list[_Period]] = defaultdict(list)
        self._by_maker: dict[tuple[DatasetReference, str | None], list[Write]] = defaultdict(list)
        self._snapshots: set[tuple[DatasetReference, str | None]] = set()
        self.under_shorter_names: dict[DatasetReference, list[Write]] = defaultdict(list)
        """Statements that name a table without its schema or database, and so may have meant a dataset."""
        self._known: set[tuple[str, DatasetReference]] = set()
        self._assumed: dict[tuple[object, ...], Write] = {}
        self._extents: dict[DatasetReference, Extent] = {}
        self._traits: dict[DatasetReference, Traits] = {}

    def into(self, dataset: DatasetReference, since: datetime = BEGINNING) -> list[Write]:
        """At least those that ended since then, in order of their ends."""
        if self._since.get(dataset, END) > since:
            self.read({dataset: since})
        return self._into[dataset]

    def between(self, dataset: DatasetReference, since: datetime, until: datetime) -> list[Write]:
        """Those that ended since one time, in order of their ends. Any that began after the other may be left out."""
        self._cover([(dataset, since, until)])
        return _from(self._read[dataset], since)

    def reaches(self, dataset: DatasetReference, moment: datetime) -> Iterator[datetime]:
        """Ever later times up to which to read on from a moment. The last is END. A recent moment has no other."""
        step = 1
        while (pace := self._pace(dataset, moment)) and self._pace(dataset, reach := shifted(moment, step * pace)):
            yield reach
            step *= 4
        yield END

    def _pace(self, dataset: DatasetReference, moment: datetime) -> timedelta | None:
        """About the time that two writes take, if so many lie after the moment that it pays to leave them unread."""
        if moment >= self._since.get(dataset, END) or len(self._periods[dataset]) >= FEW_PERIODS:
            return None
        lists = (self._graph.records.recent.latest(Series.WRITES, f"<{iri}>") for iri in self._graph.by_iri([dataset]))
        later = (2 * (own[0][0] - own[-1][0]) / len(own) for own in lists if own and moment < own[-1][0])
        return min(filter(None, later), default=None)

    def are_many(self, dataset: DatasetReference, since: datetime, until: datetime) -> bool:
        """Whether so many unread writes lie between two times that it pays to ask for their `traits` first."""
        pace = self._pace(dataset, since)
        return pace is not None and until >= shifted(since, _MANY_PACES * pace)

    def traits(self, dataset: DatasetReference) -> Traits:
        if dataset not in self._traits:
            names = self._graph.all_names([dataset]).keys() | {short.iri for short in _shorter_names(dataset)}
            self._traits[dataset] = Traits(self._graph, names)
        return self._traits[dataset]

    def stretch(self, dataset: DatasetReference, step: int, until: datetime = END) -> datetime:
        """A time before the last few writes up to another. Each step goes further back, until it gives BEGINNING."""
        names = self._graph.by_iri([dataset])
        lists = filter(None, (self._graph.records.recent.latest(Series.WRITES, f"<{iri}>") for iri in names))
        near = (Extent(len(entries), entries[-1][0], entries[0][0]).stretch(step) for entries in lists)
        if until == END and (moment := max(near, default=BEGINNING)) != BEGINNING:
            return moment
        if dataset not in self._extents:
            paged = self._graph.records.recent.extent(Series.WRITES, names)
            rows = self._graph.rows("write-extent", dataset=names) if paged is None else ()
            self._extents[dataset] = Extent(*paged) if paged else Extent.of(list(rows))
        return self._extents[dataset].stretch(step, until)

    def forwards(self, dataset: DatasetReference, since: datetime) -> Iterator[Write]:
        """Those that ended since then, in order. Later ones are read only when the caller goes on to them."""
        given: set[Write] = set()
        for reach in self.reaches(dataset, since):
            found = (write for write in self.between(dataset, since, reach) if write.ended <= reach)
            yield from (fresh := [write for write in found if write not in given])
            given.update(fresh)

    def backwards(
        self, dataset: DatasetReference, until: datetime = BEGINNING, start: datetime = END
    ) -> Iterator[Write]:
        """The latest first, back to at least `until`. Earlier ones are read only when the caller goes on to them.

        Any that began after `start` may be left out.
        """
        given: set[Write] = set()
        if pace := self._pace(dataset, start):
            for since in (*(shifted(start, -(4**step) * pace) for step in range(4)), BEGINNING):
                earlier = reversed(self.between(dataset, max(since, until), start))
                yield from (fresh := [write for write in earlier if write not in given])
                given.update(fresh)
                if since <= until:
                    return
        for step in count():
            yield from (fresh := [write for write in reversed(self._into[dataset]) if write not in given])
            given.update(fresh)
            if len(given) == len(self._into[dataset]):
                if self._since.get(dataset, END) <= until:
                    return
                self.into(dataset, max(until, self.stretch(dataset, step)))

    def read(self, wanted: Mapping[DatasetReference, datetime]) -> None:
        """Fetch the writes of several datasets, each from its own time on. Those from one day share a query."""
        days = defaultdict(list)
        for dataset, since in wanted.items():
            if self._since.get(dataset, END) > since:
                days[since.date()].append(dataset)
        for datasets in days.values():
            since = min(wanted[dataset] for dataset in datasets)
            self._load(datasets, since, max(self._since.get(dataset, END) for dataset in datasets))
            for dataset in datasets:
                self._since[dataset], self._into[dataset] = since, _from(self._read[dataset], since)

    def _load(self, datasets: list[DatasetReference], since: datetime, until: datetime) -> None:
        for write in self._fetch(set(datasets), since, until):
            self._read[write.dataset].append(write)
            self._by_maker[write.dataset, write.producer].append(write)
            self._snapshots.add((write.dataset, write.snapshot))
        for dataset in datasets:
            self._read[dataset].sort(key=lambda w: (w.ended, w.producer, w.statement or 0, not w.moved_to))

    def _cover(self, wanted: Iterable[tuple[DatasetReference, datetime, datetime]]) -> None:
        """Fetch the writes of some periods. An old one is read with a few more on either side, but not all since."""
        missing = [each for each in wanted if each[1] < self._since.get(each[0], END)]
        if not missing:
            return
        names = self._graph.by_iri(dataset for dataset, *_ in missing)
        listed = {names[iri] for iri in self._graph.records.recent.with_list(Series.WRITES, names)}
        latest: dict[DatasetReference, datetime] = {}
        earlier = []
        for dataset, since, until in sorted(missing, key=lambda each: each[1:]):
            if any(first <= since and until <= last for first, last in self._periods[dataset]):
                continue
            if dataset in listed and (pace := self._pace(dataset, until)):
                self._periods[dataset].append(period := (shifted(since, -2 * pace), shifted(until, 3 * pace)))
                earlier.append((dataset, *period))
            else:
                latest.setdefault(dataset, since)
        self.read(latest)
        for same in grouped(earlier, lambda each: (each[1].date(), each[2].date())).values():
            datasets, starts, ends = zip(*same, strict=True)
            self._load(list(datasets), min(starts), max(ends))

    def read_for(self, hops: Iterable[Hop]) -> None:
        """Fetch the writes behind the sightings that these hops have so far, and those near them."""
        preferred = self._graph.preferred
        self._cover((preferred(hop.target.dataset), *_period(hop, seen)) for hop in hops for seen in hop.sightings)

    def behind(self, hop: Hop, sighting: Sighting) -> list[Write]:
        """The writes that made an edge. A script may make the same edge in several statements."""
        dataset, pin = self._graph.preferred(hop.target.dataset), sighting.target_snapshot
        self._cover([(dataset, *_period(hop, sighting))])
        own = [write for write in self._by_maker[dataset, sighting.producer] if write.effect is not Effect.DROP]
        own = [write for write in own if pin is not None and write.snapshot == pin and not write.statement] or own
        if own:
            listed = [write for write in own if not write.record.made_hop or hop.iri in write.record.made_hop]
            return listed or [max(own, key=lambda write: write.statement or 0)]
        span = (sighting.begun, sighting.ended) if hop.evidenced else (BEGINNING, END)
        key = dataset, sighting.producer, *span, pin
        return [self._assumed.setdefault(key, unknown_write(*key))]

    def successful(self, dataset: DatasetReference, since: datetime = BEGINNING) -> list[Write]:
        """Without those that an attempt may have made before it failed."""
        return self._without_failed(self.into(dataset, since))

    def _without_failed(self, writes: list[Write]) -> list[Write]:
        doubtful = {write.record.written_by for write in writes if not write.record.certain}
        failed = {a.iri for a in self._graph.records.load(Attempt, doubtful) if a.state is not RunState.SUCCEEDED}
        return [write for write in writes if write.producer not in failed]

    def making(self, dataset: DatasetReference, snapshot: str) -> list[Write]:
        """The successful writes that made a snapshot."""
        times = self._graph.shared(SnapshotTimes).written(dataset, snapshot)
        writes = self.between(dataset, min(times), max(times)) if times else []
        return self._without_failed([write for write in writes if write.snapshot == snapshot])

    def has_read(self, dataset: DatasetReference, snapshot: str) -> bool:
        """Whether a write that made a snapshot is at hand."""
        return (dataset, snapshot) in self._snapshots

    def first_after(self, dataset: DatasetReference, moment: datetime) -> Write | None:
        """The successful write that was the first to end after a time."""
        later = (write for write in self.forwards(dataset, moment) if write.ended > moment)
        return next((write for write in later if self._without_failed([write])), None)

    def earliest(self, dataset: DatasetReference) -> Write | None:
        """The write that was the first to end."""
        recent, names = self._graph.records.recent, self._graph.all_names([dataset])
        kinds = Series.WRITES, Series.MATERIALIZATIONS
        times = [time for series in kinds for time in recent.times_near(series, names, BEGINNING, 1)]
        return next(self.forwards(dataset, min(times)), None) if times else None

    def last_by(self, dataset: DatasetReference, moment: datetime) -> Write | None:
        """The successful write that was the last to end by a time."""
        return next((write for write in self.successful_before(dataset, moment) if write.ended <= moment), None)

    def successful_before(self, dataset: DatasetReference, moment: datetime) -> Iterator[Write]:
        """Those that had begun by a time, the latest to end first."""
        earlier = (write for write in self.backwards(dataset, start=moment) if write.begun <= moment)
        return (write for write in earlier if self._without_failed([write]))

    def last(self, dataset: DatasetReference) -> set[str | None]:
        """The attempt that wrote it last, and the corrections since."""
        for known in (self._since.get(dataset, END), BEGINNING):
            writes = [write for write in self.successful(dataset, known) if write.effect is not Effect.DROP]
            since = max((write.ended for write in writes if is_attempt(write.record.written_by)), default=BEGINNING)
            if since != BEGINNING:
                break
        return {write.producer for write in writes if write.ended >= since}

    def _fetch(self, datasets: set[DatasetReference], since: datetime, until: datetime) -> Iterator[Write]:
        graph, names = self._graph, self._graph.all_names(datasets)
        longer: dict[str, list[DatasetReference]] = defaultdict(list)
        for dataset in datasets:
            for short in set(_shorter_names(dataset)).difference(graph.names(dataset)):
                longer[short.iri].append(dataset)
        recent, moment = graph.records.recent, None if since == BEGINNING else since

        def is_new(iri: str, dataset: DatasetReference) -> bool:
            new = dataset in datasets and (iri, dataset) not in self._known
            self._known.update([(iri, dataset)] if new else ())
            return new

        keys = {*names, *mentioned(graph.store, longer)}
        made = {record: (time, iri) for iri, (time, record) in recent.since(Series.MATERIALIZATIONS, names, moment)}
        # A materialization counts only if its producer has no write, and that may be at any later time.
        before = None if made or until == END else all_ended_before(until)
        found = grouped(recent.lasting(Series.WRITES, keys, moment, before), lambda pair: pair[1][1])
        for record in graph.records.load(records.Write, sorted(found)):
            iris = {iri for iri, _ in found[record.iri]}
            for write in self._sides(record, names) if iris & names.keys() else ():
                self._known.add((record.written_by, write.dataset))
                if is_new(record.iri, write.dataset):
                    yield write
            for dataset in (d for iri in iris for d in longer.get(iri, ()) if record.statement and not iris & {d.iri}):
                span = record.not_before or record.occurred_at, record.occurred_at, record.written_by, record.statement
                doubted = replace(record, certain=False, columns=None)
                if is_new(record.iri, dataset):
                    self.under_shorter_names[dataset].append(Write(*span, dataset=dataset, record=doubted))
        for row in graph.rows("materializations", write=sorted(made)):
            (ended, iri), producer = made[row["write"].value], row["producer"].value
            dataset = graph.naming.meant(names[iri], ended)
            if (producer, dataset) not in self._known and is_new(row["write"].value, dataset):
                snapshot = row["snapshot"].value if isinstance(row["snapshot"], ox.Literal) else None
                begun = min(ended, parse_time(row["begun"].value)) if row["begun"] else ended
                yield unknown_write(dataset, producer, begun, ended, snapshot)

    def _earliest(self, record: records.Write) -> datetime:
        """A correction that is dated by its day alone came no earlier than the snapshot that it started from."""
        begun, graph = record.not_before or record.occurred_at, self._graph
        if begun == record.occurred_at or is_attempt(record.written_by):
            return begun
        read = [b.reads.iri for b in graph.linking(InputBinding, "bound_to", [record.written_by]) if b.reads.snapshot]
        made = (m.occurred_at for m in graph.linking(Materialization, "writes", read) if is_attempt(m.bound_to))
        return max(begun, min(made, default=begun))

    def _sides(self, record: records.Write, names: Mapping[str, DatasetReference]) -> Iterator[Write]:
        """A rename falls on two names."""
        meant, ended = self._graph.naming.meant, record.occurred_at
        dataset = meant(names[record.affects] if isinstance(record.affects, Id) else record.affects, ended)
        begun = min(ended, self._earliest(record))
        # The renames that one event reports happen at once, as in a swap.
        statement = record.statement or (0 if record.renamed_from else None)
        write = Write(begun, ended, record.written_by, statement, dataset=dataset, record=record)
        if record.renamed_from is None:
            yield write
        elif (former := meant(record.renamed_from, begun)) != dataset:
            yield from (write, replace(write, dataset=former, moved_to=dataset))
        else:
            yield replace(write, in_place=True)
