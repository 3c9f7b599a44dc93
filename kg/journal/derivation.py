"""Which rules a journal's records were derived by, and which documents still wait for the present ones."""

import sqlite3
from collections.abc import Iterable, Iterator

from kg.journal.formats import digest_is

DERIVATION = 2
"""Raise this when stored documents give other records than before: every store is then migrated as it is opened."""
TRIES = 2
"""A family that the gate refuses is tried once more after all the others, since it may rest on one of them."""


class Derivation:
    """Its changes belong to the log's open transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    @property
    def version(self) -> int:
        """The newest rules that any record follows. A journal of format 1 has no mark, and follows the first."""
        if self._db.execute("PRAGMA user_version").fetchone()[0] == 1:
            return 1
        return int(self._db.execute("SELECT ifnull(max(CAST(version AS INTEGER)), 1) FROM derivation").fetchone()[0])

    @property
    def is_due(self) -> bool:
        if self.version < DERIVATION:
            return True
        is_any_listed = self._db.execute("SELECT 1 FROM outdated").fetchone() is not None
        return is_any_listed and any(any(self.outdated(refusals)) for refusals in range(TRIES))

    def begin(self) -> None:
        """Mark every document as outdated. From here on, a release with older rules refuses the journal."""
        for statement in (
            f"INSERT INTO derivation VALUES ({DERIVATION})",
            "DELETE FROM outdated",
            "INSERT INTO outdated (digest) SELECT digest FROM documents ORDER BY seq",
        ):
            self._db.execute(statement)

    def outdated(self, refusals: int) -> Iterator[str]:
        """The digests of the documents that wait and were refused so many times, in their order of arrival."""
        query = f"SELECT outdated.digest FROM outdated CROSS JOIN documents ON {digest_is('outdated.digest')}"
        return (
            digest for (digest,) in self._db.execute(f"{query} WHERE refusals = ? ORDER BY outdated.rowid", (refusals,))
        )

    def settle(self, digests: Iterable[str]) -> None:
        self._db.executemany("DELETE FROM outdated WHERE digest = ?", ((digest,) for digest in digests))

    def refuse(self, digests: Iterable[str]) -> None:
        query = "UPDATE outdated SET refusals = refusals + 1 WHERE digest = ?"
        self._db.executemany(query, ((digest,) for digest in digests))

    def retry(self) -> None:
        """Have the refused documents tried again at the next opening."""
        if self.version == DERIVATION:
            self._db.execute("UPDATE outdated SET refusals = 0")
