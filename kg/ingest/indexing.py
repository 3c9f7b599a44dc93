"""Keeps the index in step with the journal. The index holds nothing that the journal cannot give again."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from kg import querylib
from kg.ingest.summary import summarise, with_derived
from kg.journal.log import Action, Log, Position
from kg.journal.records import Records
from kg.rdf.projection import aligned
from kg.rdf.terms import from_ntriples, to_ntriples
from kg.store.embedded import EmbeddedStore

_LAYOUT = "1"
"""Raise this when the derived triples change: every index is then rebuilt as it is opened."""
_RECORDS_PER_LOAD = 40_000
_EDGES_PER_SUMMARY = 10_000


def mark(position: Position) -> str:
    return f"{_LAYOUT}:{position.seq}:{position.chain.hex()}"


def open_index(folder: Path, log: Log, *, writable: bool) -> EmbeddedStore:
    """The index at the journal's head. One that is behind is caught up, and any other is rebuilt."""
    index = None
    try:
        if not writable:
            index = EmbeddedStore(folder, read_only=True)
            if index.position() == mark(log.head):
                return index
            index.close()
        index = EmbeddedStore(folder)
        if _catch_up(index, log):
            return index
    except (OSError, RuntimeError):
        # Oxigraph raises these for a missing or damaged folder. If the disk is at fault, so will the rebuild.
        pass
    if index is not None:
        index.close()
    return rebuild(folder, log)


def _catch_up(index: EmbeddedStore, log: Log) -> bool:
    layout, _, rest = (index.position() or "").partition(":")
    if layout != _LAYOUT:
        return False
    seq, chain = rest.split(":")
    position = Position(int(seq), bytes.fromhex(chain))
    if position == log.head:
        return True
    # What was erased cannot be looked up to be removed, and must not linger in the index's files.
    if not log.holds(position) or log.entries(Action.ERASE, after=position.seq):
        return False
    delta = with_derived(index, *Records(log).changes_since(position.seq))
    index.apply(delta.added, delta.removed, mark(log.head))
    return True


def rebuild(folder: Path, log: Log) -> EmbeddedStore:
    if folder.exists():
        shutil.rmtree(folder)
    index = EmbeddedStore(folder)
    try:
        fill(index, log, log.head.seq)
        index.apply((), (), mark(log.head))
    except BaseException:
        index.close()
        raise
    return index


def fill(index: EmbeddedStore, log: Log, seq: int) -> EmbeddedStore:
    """Load an empty index with the graph as it stood at an entry."""
    for contents in _parts(Records(log).graph_at(seq), _RECORDS_PER_LOAD):
        text = "".join(contents)
        index.bulk_load(text + to_ntriples(aligned(from_ntriples(text))))
    current = (row["edge"].value for row in querylib.select(index, "index/current-edges"))
    for edges in _parts(list(current), _EDGES_PER_SUMMARY):
        delta = summarise(index, querylib.decoder(index), edges, ())
        index.apply(delta.added, delta.removed, "unfinished")
    return index


def _parts(items: Iterable[str], size: int) -> Iterator[list[str]]:
    remaining = iter(items)
    while part := list(islice(remaining, size)):
        yield part
