"""Finds the documents that define the routines which a document uses, and the other way round.

These resources differ from others in two ways. They have a day, so that a new definition leaves earlier runs alone.
And they chain, since one routine calls another. `kg/sources/routines.py` makes them:

    offers routine:NAME@DAY   the document defines the routine, from that day on
    reads routine:NAME@DAY    its SQL may run the routine, on that day at the latest
    reads routine:NAME        a routine that it defines may run this one
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator

from kg.model.documents import ROUTINE, Document

_Get = Callable[[str], Document | None]


def definers(db: sqlite3.Connection, get: _Get, resources: Iterable[str]) -> Iterator[Document]:
    """The documents that define what these resources name, or what those definitions use."""
    pending, done = _dated(resources), set()
    found: dict[str, Document | None] = {}
    while pending:
        name, day = pair = pending.pop()
        done.add(pair)
        for digest in _between(db, f"offers {name}@", f"offers {name}@{day}"):
            document = found[digest] = found.get(digest) or get(digest)
            uses = (used for used in (document.reads if document else ()) if used.startswith(ROUTINE))
            pending |= {(used, day) for used in uses if "@" not in used} - done
    return filter(None, found.values())


def users(db: sqlite3.Connection, get: _Get, offers: Iterable[str]) -> set[str]:
    """The digests of the documents whose SQL may run what these offers define, directly or through other routines."""
    pending, done = _dated(offers), set()
    digests: set[str] = set()
    while pending:
        name, day = pair = pending.pop()
        done.add(pair)
        digests.update(_between(db, f"reads {name}@{day}", f"reads {name}@~"))
        for caller in filter(None, map(get, _between(db, f"reads {name}", f"reads {name}"))):
            pending |= {(offered, day) for offered, _ in _dated(caller.offers)} - done
    return digests


def _dated(resources: Iterable[str]) -> set[tuple[str, str]]:
    parts = (resource.partition("@") for resource in resources if resource.startswith(ROUTINE))
    return {(name, day) for name, _, day in parts if day}


def _between(db: sqlite3.Connection, first: str, last: str) -> list[str]:
    query = "SELECT digest FROM document_keys WHERE key BETWEEN ? AND ?"
    return [digest for (digest,) in db.execute(query, (first, last))]
