"""Finds the documents that define the routines which a document uses, and the other way round.

These resources differ from others in two ways. They have a day, so that a new definition leaves earlier runs alone.
And they chain, since one routine calls another. `kg/sources/routines.py` makes them:

    offers routine:NAME@DAY   the document defines the routine, from that day on
    reads routine:NAME@DAY    its SQL may run the routine, on that day at the latest
    reads routine:NAME        a routine that it defines may run this one
    offers routine:A>routine:B, and routine:B<routine:A
                              a table was renamed, so whoever reads A reads B too

The last let a write find the triggers of its table's former names without being shown every rename, which a nightly
swap makes many of.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator

from kg.model.documents import COMES_FROM, LEADS_TO, ROUTINE, Document
from kg.model.grouping import grouped

_Get = Callable[[str], Document | None]


def definers(db: sqlite3.Connection, get: _Get, resources: Iterable[str]) -> Iterator[Document]:
    """The documents that define what these resources name, or what those definitions use."""
    pending, done = _dated(resources), set()
    found: dict[str, Document | None] = {}
    while pending:
        name, day = pair = pending.pop()
        done.add(pair)
        pending |= {(other, day) for other in _linked(db, name + LEADS_TO)} - done
        for digest in _between(db, f"offers {name}@", f"offers {name}@{day}"):
            document = found[digest] = found.get(digest) or get(digest)
            uses = (used for used in (document.reads if document else ()) if used.startswith(ROUTINE))
            pending |= {(used, day) for used in uses if "@" not in used} - done
    return filter(None, found.values())


def users(db: sqlite3.Connection, get: _Get, offers: Collection[str]) -> set[str]:
    """The digests of the documents whose SQL may run what these offers define, directly or through other routines."""
    pending, done = _dated(offers), set()
    digests: set[str] = set()
    # The links of a document that has just been retracted are no longer stored.
    own = grouped((offer.partition(COMES_FROM) for offer in offers if COMES_FROM in offer), lambda link: link[0])
    while pending:
        name, day = pair = pending.pop()
        done.add(pair)
        others = *_linked(db, name + COMES_FROM), *(other for _, _, other in own.get(name, ()))
        pending |= {(other, day) for other in others} - done
        digests.update(_between(db, f"reads {name}@{day}", f"reads {name}@~"))
        for caller in filter(None, map(get, _between(db, f"reads {name}", f"reads {name}"))):
            pending |= {(offered, day) for offered, _ in _dated(caller.offers)} - done
    return digests


def _dated(resources: Iterable[str]) -> set[tuple[str, str]]:
    parts = (resource.partition("@") for resource in resources if resource.startswith(ROUTINE))
    return {(name, day) for name, _, day in parts if day}


def _linked(db: sqlite3.Connection, start: str) -> list[str]:
    """The rest of each offer that starts so."""
    query, prefix = "SELECT DISTINCT key FROM keys WHERE key BETWEEN ? AND ?", f"offers {start}"
    return [key.removeprefix(prefix) for (key,) in db.execute(query, (prefix, f"{prefix}~"))]


def _between(db: sqlite3.Connection, first: str, last: str) -> list[str]:
    query = "SELECT digest FROM document_keys WHERE key BETWEEN ? AND ?"
    return [digest for (digest,) in db.execute(query, (first, last))]
