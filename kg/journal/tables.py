"""Derives the journal's look-up tables again from its entries, to check or to mend them. The chain must be whole."""

import re
import sqlite3
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager

from kg.errors import StoreError
from kg.journal import formats, ledger
from kg.journal.documents import thaw
from kg.journal.keys import key_rows
from kg.journal.log import Action, Log, sortable
from kg.model.times import parse_time

_ENTRY = {"removals": "max(added, removed)", "vouchers": "record"}
_ENTRY |= dict.fromkeys(("commits", "documents", "ingested", "keys"), "seq")
"""For the tables that have one, the entry which a row is about."""
_IN_EVERY_FORMAT = ("commits", "barred")
_OBJECTS = "SELECT name, type, sql FROM main.sqlite_master WHERE sql NOT NULL AND name NOT LIKE 'sqlite^_%' ESCAPE '^'"


def faults(log: Log, after: int = 0) -> Generator[tuple[int | None, str], None, None]:
    """What differs from the entries. With `after`, only what later entries describe is compared."""
    with _Replay(log, after).done() as replay:
        if odd := replay.odd_objects():
            for name, kind in odd:
                fault = "is a stray one: drop it by hand" if _is_stray(name, kind) else "is not as lineage-kg made it"
                yield None, f"the journal's {kind} {name} {fault}"
            return
        if replay.is_noted and log.format == 1:
            yield None, "the journal is marked as format 1, and its entries are of a later format"
        for table in replay.tables:
            yield from ((seq, f"the {table} table does not match the entries") for seq in replay.differences(table))
        if replay.is_old and not after:
            yield from ((seq, "the records table does not match the entries") for seq in replay.odd_records())


def mend(log: Log) -> list[str]:
    """Replace the tables that differ from the entries, and give their names. Those of format 1 are upgraded first."""
    db = log.db
    with _Replay(log, 0).done() as replay, db:
        dropped = []
        if is_old := replay.is_old:
            dropped = _upgrade(db)
        else:
            db.execute("BEGIN IMMEDIATE")
        odd = [found for found in replay.odd_objects() if not _is_stray(*found)]
        for name, kind in odd:
            # The log is never replaced, and nor is a table that it cannot give again.
            if name in replay.tables or kind != "table" or (name, "view") in odd:
                db.execute(_dropping(name, kind))
        present = {name for name, _, _ in db.execute(_OBJECTS)}
        for name, (_, sql) in _made().items():
            if name not in present:
                db.execute(sql)
        db.execute("REINDEX")
        wrong = [table for table in replay.tables if replay.differences(table)]
        for table in wrong:
            db.execute(f"DELETE FROM main.{table}")
            db.execute(f"INSERT INTO main.{table} SELECT * FROM replayed.{table}")
        if replay.is_noted and log.format == 1:
            db.execute("PRAGMA user_version = 2")
        # These changes restore what the log has noted already, so the next commit must not note them.
        ledger.forget(db)
    return sorted({*wrong, *dropped, *(name for name, _ in odd)}.difference(formats.LEFT_EMPTY if is_old else ()))


def _dropping(name: str, kind: str) -> str:
    quoted = name.replace('"', '""')
    return f'DROP {kind} IF EXISTS main."{quoted}";'


def _upgrade(db: sqlite3.Connection) -> list[str]:
    """Gives the views and triggers that someone had added. SQLite alters no table while one of them is broken."""
    added = {n: kind for n, kind, _ in db.execute(_OBJECTS) if kind in ("view", "trigger") and n not in _made()}
    try:
        formats.upgrade(db, "".join(_dropping(*found) for found in added.items()))
    except sqlite3.OperationalError as error:
        if "already" not in str(error):
            raise
        raise StoreError(
            f"the journal cannot be migrated: {error}. lineage-kg did not make that, and needs its name. Nothing was "
            "changed. Move it out of journal.sqlite with a SQLite client, and run the command again."
        ) from None
    return list(added)


def _is_stray(name: str, kind: str) -> bool:
    """Someone else's table, whose rows are not ours to delete."""
    return kind == "table" and name not in _made()


def _made() -> dict[str, tuple[str, str]]:
    """The kind and the definition of each table, index and view of a new journal."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(formats.SCHEMA)
        return {name: (kind, sql) for name, kind, sql in db.execute(_OBJECTS)}


class _Replay:
    """The tables as the entries give them, in a temporary database that is attached to the journal's."""

    def __init__(self, log: Log, after: int) -> None:
        self._log, self._db, self._after = log, log.db, after
        self._undated: set[str] = set()
        """The documents of the current commit, whose ingest is named only by its last entry."""
        self.is_noted = False

    @property
    def tables(self) -> tuple[str, ...]:
        """Format 1 has no notes to tell what its claims should be. Its other old tables are not in a new journal."""
        if self.is_old:
            return (*_IN_EVERY_FORMAT, "documents")
        return (*_IN_EVERY_FORMAT, "ingested", *formats.LEFT_EMPTY, *(ledger.TABLES if self.is_noted else ()))

    @property
    def is_old(self) -> bool:
        return not self.is_noted and formats.has_old_tables(self._db)

    def odd_objects(self) -> list[tuple[str, str]]:
        """The name and kind of each table, index, view or trigger that was added, changed or removed."""
        if self.is_old:
            return []
        expected = {(name, kind, *sql.split()) for name, (kind, sql) in _made().items()}
        actual = {(name, kind, *sql.split()) for name, kind, sql in self._db.execute(_OBJECTS)}
        return sorted({(name, kind) for name, kind, *_ in expected ^ actual})

    def odd_records(self) -> list[int | None]:
        """As `differences`, for the table of format 1. A store that cannot be written goes on reading it."""
        stored = "SELECT added, removed, iri FROM main.records"
        given = "SELECT seq, removed, name FROM main.entries LEFT JOIN replayed.removals ON added = seq"
        given += " WHERE action = 'add'"
        query = f"SELECT * FROM ({stored} EXCEPT {given}) UNION SELECT * FROM ({given} EXCEPT {stored}) LIMIT 50"
        return list(dict.fromkeys(seq if isinstance(seq, int) else None for seq, *_ in self._db.execute(query)))

    def differences(self, table: str) -> list[int | None]:
        """The entries that the first differing rows are about. None stands for rows that name no entry."""
        columns = [row[1] for row in self._db.execute(f"PRAGMA replayed.table_info({table})")]
        same = " AND ".join(f"a.{column} IS b.{column}" for column in columns)
        entry = _ENTRY.get(table, "NULL")
        lacking = f"SELECT {entry} FROM {{}}.{table} a WHERE NOT EXISTS (SELECT 1 FROM {{}}.{table} b WHERE {same})"
        selects = [lacking.format("replayed", "main")]
        if not self._after:
            selects.append(lacking.format("main", "replayed"))
        elif table in _ENTRY:
            selects.append(f"{lacking.format('main', 'replayed')} AND {entry} > {self._after}")
        rows = self._db.execute(f"SELECT DISTINCT * FROM ({' UNION ALL '.join(selects)}) LIMIT 50").fetchall()
        return [seq if isinstance(seq, int) else None for (seq,) in rows]

    @contextmanager
    def done(self) -> Iterator["_Replay"]:
        db = self._db
        if not db.execute("SELECT 1 FROM pragma_database_list WHERE name = 'replayed'").fetchone():
            db.execute("ATTACH '' AS replayed")
        try:
            db.execute("SAVEPOINT replaying")
            try:
                for (name,) in db.execute("SELECT name FROM replayed.sqlite_master WHERE type = 'table'").fetchall():
                    db.execute(f"DROP TABLE replayed.{name}")
                for kind, sql in _made().values():
                    if kind == "table":
                        db.execute(re.sub("^CREATE TABLE ", "CREATE TABLE replayed.", sql))
                db.execute("CREATE TABLE replayed.documents (digest TEXT PRIMARY KEY, seq INTEGER, ingest TEXT)")
                self._replay()
            finally:
                if db.in_transaction:
                    db.execute("RELEASE replaying")
            yield self
        finally:
            # A reader is inside its transaction, which keeps the database attached until it ends.
            if not db.in_transaction:
                db.execute("DETACH replayed")

    def _replay(self) -> None:
        db, after = self._db, self._after
        entries = "SELECT seq, action, name, plain(name, content) FROM main.entries WHERE seq > ? AND action != 'add'"
        for entry in db.execute(entries, (after,)):
            self._apply(*entry)
        current = "SELECT seq, name, plain(name, content) FROM replayed.documents JOIN main.entries USING (seq)"
        for seq, digest, content in db.execute(current):
            db.executemany("INSERT INTO replayed.keys VALUES (?, ?)", key_rows(thaw(digest, content), seq))
        db.execute("INSERT INTO replayed.ingested SELECT seq, ingest FROM replayed.documents")
        if after and not self.is_old:
            # A document that was only stored anew still belongs to the earlier ingest that brought it.
            earlier = """UPDATE replayed.ingested AS own SET ingest = stored.ingest FROM main.ingested AS stored
                WHERE stored.seq = own.seq AND stored.ingest IN (SELECT ingest FROM main.commits WHERE seq <= ?)"""
            db.execute(earlier, (after,))

    def _apply(self, seq: int, action: str, name: str, content: str) -> None:
        run = self._db.execute
        match action:
            case Action.REMOVE:
                run("INSERT OR REPLACE INTO replayed.removals VALUES (?, ?)", (int(content), seq))
            case Action.DOCUMENT:
                if not run("UPDATE replayed.documents SET seq = ? WHERE digest = ?", (seq, name)).rowcount:
                    run("INSERT INTO replayed.documents VALUES (?, ?, '')", (name, seq))
                    self._undated.add(name)
            case Action.WITHDRAW:
                run("DELETE FROM replayed.documents WHERE digest = ?", (name,))
            case Action.BLOCK:
                run("INSERT OR IGNORE INTO replayed.barred VALUES (?)", (name,))
            case Action.TABLES:
                self.is_noted = True
                for statement, rows in ledger.statements(content, "replayed"):
                    self._db.executemany(statement, rows)
            case Action.COMMIT:
                run("INSERT INTO replayed.commits VALUES (?, ?, ?)", (seq, sortable(parse_time(content)), name))
                while self._undated:
                    run("UPDATE replayed.documents SET ingest = ? WHERE digest = ?", (name, self._undated.pop()))
