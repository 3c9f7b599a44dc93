"""Which families of documents vouch for which records. A record stays live while one does.

A record can vouch for others too, with its IRI in the place of a family's name. A group, of which every run has some,
does so under its entry, which spares the name a row. Records are named by their entries.
"""

import sqlite3
from collections.abc import Collection, Iterable

from kg.model.documents import COPY

_NUMBER = "(SELECT id FROM families WHERE name = ?)"


class Claims:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def vouch(self, family: str, records: Collection[int]) -> None:
        """A family keeps its number for good, so that the log need not note again the claims that it renews."""
        if not records:
            return
        [number] = self._db.execute(f"SELECT {_NUMBER}", (family,)).fetchone()
        number = number or self._db.execute("INSERT INTO families (name) VALUES (?)", (family,)).lastrowid
        self._db.executemany("INSERT OR IGNORE INTO vouchers VALUES (?, ?)", [(number, seq) for seq in records])

    def vouch_as_group(self, group: int, record: int) -> None:
        self._db.execute("INSERT OR IGNORE INTO vouchers VALUES (?, ?)", (-group, record))

    def release_group(self, group: int) -> set[int]:
        return {seq for (seq,) in self._db.execute("DELETE FROM vouchers WHERE family = ? RETURNING record", (-group,))}

    def release(self, families: Iterable[str]) -> set[int]:
        """Have these families stop vouching, and give the records that they vouched for."""
        query = f"DELETE FROM vouchers WHERE family = {_NUMBER} RETURNING record"
        return {seq for name in families for (seq,) in self._db.execute(query, (name,)).fetchall()}

    def release_shared(self, family: str, other: str) -> list[int]:
        """The same for one family, and only for the records that another vouches for too."""
        query = f"""DELETE FROM vouchers WHERE family = {_NUMBER}
            AND record IN (SELECT record FROM vouchers WHERE family = {_NUMBER}) RETURNING record"""
        return [seq for (seq,) in self._db.execute(query, (family, other)).fetchall()]

    def release_record(self, seq: int) -> None:
        self._db.execute("DELETE FROM vouchers WHERE record = ?", (seq,))

    def first(self, family: str) -> int | None:
        """The oldest record that a family vouches for."""
        query = f"SELECT min(record) FROM vouchers WHERE family = {_NUMBER}"
        seq: int | None = self._db.execute(query, (family,)).fetchone()[0]
        return seq

    def starting(self, start: str) -> list[tuple[str, int]]:
        """The claims of the families whose name starts so."""
        query = "SELECT name, record FROM families JOIN vouchers ON family = id WHERE name BETWEEN ?1 AND ?1 || '~'"
        return self._db.execute(query, (start,)).fetchall()

    def vouching(self, seq: int) -> list[str]:
        return [family for (family,) in self._db.execute("SELECT family FROM claims WHERE record = ?", (seq,))]

    def vouches(self, family: str, seq: int) -> bool:
        query = f"SELECT 1 FROM vouchers WHERE family = {_NUMBER} AND record = ?"
        return self._db.execute(query, (family, seq)).fetchone() is not None

    def any_like(self, pattern: str, seq: int) -> bool:
        """Whether a family whose name matches a GLOB pattern vouches for a record."""
        query = "SELECT 1 FROM claims WHERE record = ? AND +family GLOB ?"
        return self._db.execute(query, (seq, pattern)).fetchone() is not None

    def is_vouched_for(self, seq: int, *, count_copies: bool) -> bool:
        query = "SELECT 1 FROM claims WHERE record = ? AND (? OR family NOT LIKE ?)"
        return self._db.execute(query, (seq, count_copies, f"{COPY}:%")).fetchone() is not None
