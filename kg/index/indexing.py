"""Keeps the index in step with the journal. The index holds nothing that the journal cannot give again."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, filterfalse
from pathlib import Path
from tempfile import TemporaryDirectory

from kg.index import full as full_form
from kg.index import querylib
from kg.index.derived import Delta, summarise, with_derived
from kg.index.embedded import EmbeddedIndex, Quads
from kg.index.implied import changed_times, compactly_aligned
from kg.index.reports import SUBJECT_CLASSES, folded_change
from kg.index.shortcuts import all_shortcuts
from kg.index.sorting import sorted_on_disk
from kg.index.stamp import STAMP, stamp
from kg.index.uses import all_uses
from kg.journal.log import Action, Log, Position
from kg.journal.records import Records
from kg.model.record import Record
from kg.rdf.folding import FOLDED
from kg.rdf.projection import aligned
from kg.rdf.terms import TYPE, from_ntriples, term, to_ntriples
from kg.sparql.protocol import Index, Queryable

_LAYOUT = "12"
"""Raise this when the derived triples change: every index is then rebuilt as it is opened."""
_READ_BACK = FOLDED | {term(f"lin:{name}") for name in ("seen", "earliest", "latest")}
"""The properties whose new values are worked out from their stored ones: folded reports, and the counts of hops."""
_RECORDS_PER_LOAD = 20_000
_SMALLEST_PART, _LARGEST_PART = 100_000, 400_000
"""The triples that are loaded at once. A load takes about 900 bytes of memory for each.

Oxigraph merges its files after every second load, so a large change goes in thirds.
"""
_EDGES_PER_SUMMARY = 10_000


def mark(position: Position) -> str:
    return f"{_LAYOUT}:{position.seq}:{position.chain.hex()}"


def position_in(log: Log, text: str | None) -> Position | None:
    """The entry that a mark names, if this journal has it. Another store's journal does not."""
    try:
        _, seq, chain = (text or "").split(":")
        position = Position(int(seq), bytes.fromhex(chain))
        return position if log.holds(position) else None
    except (ValueError, OverflowError):
        return None


def is_stamped(index: Queryable) -> bool:
    """Whether the index names this release's profile."""
    return set(querylib.triples(index, [STAMP])) == set(stamp())


def open_index(folder: Path, log: Log, *, writable: bool) -> EmbeddedIndex:
    """The index at the journal's head. One that is behind is caught up, and any other is rebuilt."""
    index = None
    try:
        if not writable:
            index = EmbeddedIndex(folder, read_only=True)
            if index.position() == mark(log.head) and is_stamped(index):
                return index
            index.close()
        index = EmbeddedIndex(folder)
        if catch_up(index, log):
            if not is_stamped(index):
                index.apply(stamp(), list(querylib.triples(index, [STAMP])), mark(log.head))
            return index
    except (OSError, RuntimeError):
        # Oxigraph raises these for a missing or damaged folder. A disk fault will fail the rebuild too.
        pass
    if index is not None:
        index.close()
    return rebuild(folder, log)


def delta_since(
    index: Queryable, log: Log, seq: int, known: Iterable[Record] = (), *, until: int | None = None, full: bool = False
) -> Delta:
    """What brings an index from an entry to another, or to the head. `full` says which form the index holds."""
    records = Records(log)
    change = records.changes_since(seq, until)
    added, removed = full_form.change(index, records, *change) if full else change
    return with_derived(index, records, added, removed, known, full=full)


def catch_up(index: Index, log: Log, *, full: bool = False) -> bool:
    """Apply the commits that the index lacks. Returns False if it must be rebuilt instead."""
    marked = index.position()
    position = position_in(log, marked)
    if position is None or mark(position) != marked:
        return False
    if position == log.head:
        return True
    # What was erased cannot be looked up to be removed, and must not linger in the index's files.
    if log.entries(Action.ERASE, after=position.seq):
        return False
    delta = delta_since(index, log, position.seq, full=full)
    index.apply(delta.added, delta.removed, mark(log.head))
    return True


def apply_in_bulk(index: EmbeddedIndex, delta: Delta, position: str) -> Quads:
    """Apply a change several times faster than `apply`, but outside a transaction.

    After a crash the load is repeated. So what that reads back is committed with the position.
    """
    marked = [triple for triple in delta.added if triple[1] in _READ_BACK or triple[2] in SUBJECT_CLASSES]
    # Nothing is read back of a new attempt or run.
    new = {s for s, p, _ in marked if p == TYPE}
    last = [triple for triple in marked if triple[1] in _READ_BACK and triple[0] not in new]
    size = min(max(len(delta.added) // 3 + 1, _SMALLEST_PART), _LARGEST_PART)
    first = (t for t in delta.added if t[1] not in _READ_BACK or t[0] in new) if last else delta.added
    for part in querylib.parts(first, size):
        index.bulk_load(to_ntriples(part))
    lists = index.apply(last, delta.removed, position, loaded=delta.added)
    if size > _SMALLEST_PART:
        index.finish_merges()
    return lists


def rebuild(folder: Path, log: Log) -> EmbeddedIndex:
    if folder.exists():
        shutil.rmtree(folder)
    index = EmbeddedIndex(folder)
    try:
        fill(index, log, log.head.seq)
        index.apply((), (), mark(log.head))
    except BaseException:
        index.close()
        raise
    return index


def fill(index: EmbeddedIndex, log: Log, seq: int, *, full: bool = False) -> EmbeddedIndex:
    """Load an empty index with the graph as it stood at an entry, in the compact form or the `full` one."""
    if not full:
        _load(index, Records(log).graph_at(seq), _add_compactly).keep_lists()
        return index
    _load(index, full_form.graph_at(Records(log), seq), _add_as_they_are)
    index.apply((), full_form.later_times(index), "unfinished")
    return index


@contextmanager
def replayed(log: Log, seq: int, *, full: bool) -> Iterator[EmbeddedIndex]:
    """A temporary index of the graph as it stood at an entry."""
    with _scratch() as index:
        yield fill(index, log, seq, full=full)


@contextmanager
def temporary(records: Iterable[str]) -> Iterator[EmbeddedIndex]:
    """An index of some records, each in N-Triples."""
    with _scratch() as index:
        _load(index, records, _add_as_they_are).keep_lists()
        yield index


@contextmanager
def _scratch() -> Iterator[EmbeddedIndex]:
    """It is on disk, since it may be large."""
    with (
        TemporaryDirectory(prefix="lineage-kg-", ignore_cleanup_errors=True) as folder,
        closing(EmbeddedIndex(Path(folder))) as index,
    ):
        yield index


def _add_as_they_are(index: EmbeddedIndex, records: str) -> None:
    index.bulk_load(records + to_ntriples(aligned(from_ntriples(records))))


def _add_compactly(index: EmbeddedIndex, records: str) -> None:
    # The records are whole, so nothing need be fetched. A report may have come in an earlier part than its run.
    added, removed = folded_change(index, from_ntriples(records), frozenset(), lambda _: ())
    stated = filterfalse(changed_times(index, added).implied.__contains__, added)
    index.bulk_load(to_ntriples(chain(stated, compactly_aligned(added))))
    if removed:
        index.apply((), removed, "unfinished")


def _load(index: EmbeddedIndex, records: Iterable[str], add: Callable[[EmbeddedIndex, str], None]) -> EmbeddedIndex:
    index.apply(stamp(), (), "unfinished")
    for contents in querylib.parts(records, _RECORDS_PER_LOAD):
        add(index, "".join(contents))
    for derived in chain(all_shortcuts(index), all_uses(index)):
        index.apply(derived, (), "unfinished")
    current = (row["edge"].value for row in querylib.select(index, "index/current-edges"))
    for edges in querylib.parts(sorted_on_disk(current), _EDGES_PER_SUMMARY):
        apply_in_bulk(index, summarise(index, querylib.decoder(index), edges, ()), "unfinished")
    return index
