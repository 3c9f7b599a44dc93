"""The journal's tables, and the step that gives a journal of format 1 those of format 2."""

import sqlite3
from pathlib import Path

from kg.journal import packing
from kg.journal.database import FORMAT_VERSIONS


def handle(iri: str) -> str:
    """SQL for the few characters under which a record is indexed: the start of its kind, and the start of its id.

    Records can share a handle, so a query compares the IRI too. An IRI that another store chose is its own handle.
    """
    kind, start = f"substr({iri}, 16, 4)", f"substr({iri}, 16 + instr(substr({iri}, 16), ':'), 8)"
    return f"iif(substr({iri}, 1, 15) = 'urn:lineage-kg:', {kind} || {start}, {iri})"


def iri_is(value: str) -> str:
    """A condition on `records` that SQLite can look up."""
    # Given `iri = value`, SQLite would put the value into the handle, and no longer see that it has an index on that.
    return f"{handle('iri')} = {handle(value)} AND iri BETWEEN {value} AND {value}"


def iri_starts(value: str) -> str:
    """The same for the start of an IRI, which must reach to the colon after its kind."""
    first = handle(value)
    return f"{handle('iri')} BETWEEN {first} AND {first} || '~' AND iri BETWEEN {value} AND {value} || '~'"


def document_handle(digest: str) -> str:
    """SQL for the first digits of a document's digest, under which it is indexed."""
    return f"substr({digest}, 8, 8)"


def digest_is(value: str) -> str:
    """As `iri_is`, on `documents`."""
    digest = "documents.digest"
    return f"{document_handle(digest)} = {document_handle(value)} AND {digest} BETWEEN {value} AND {value}"


def _script(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


_ADDED = _script("format-2.sql").format(
    handle=handle("name"), document_handle=document_handle("name"), likeness=packing.LIKENESS, is_base=packing.IS_BASE
)
SCHEMA = _script("schema.sql") + _ADDED
_UPGRADE = f"""
    CREATE TABLE IF NOT EXISTS claims (family, record);
    CREATE TABLE IF NOT EXISTS documents (digest, seq, ingest);
    CREATE TEMP TABLE old_claims AS SELECT * FROM claims;
    DROP TABLE claims; DROP TABLE IF EXISTS records; DROP TABLE IF EXISTS document_keys;
    {_ADDED}
    INSERT INTO families (name) SELECT DISTINCT family FROM old_claims;
    INSERT INTO vouchers SELECT id, record FROM old_claims JOIN families ON name = family;
    DROP TABLE old_claims;
    PRAGMA user_version = {FORMAT_VERSIONS["journal"]};"""
UNRELEASED = (
    "is in an unreleased version of its format. Nothing was changed. Run `kg export` with the version that wrote it, "
    "and ingest that into a new store."
)
LEFT_EMPTY = ("removals", "keys")
"""The tables that `upgrade` leaves for a replay of the entries to fill."""


def has_old_tables(db: sqlite3.Connection) -> bool:
    query = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name IN ('claims', 'records', 'document_keys')"
    return db.execute(query).fetchone() is not None


def is_unreleased(db: sqlite3.Connection) -> bool:
    """Whether a version between two releases wrote it, with the views of format 2 and the entries of format 1."""
    query = """SELECT 1 FROM sqlite_master WHERE name = 'records' AND type = 'view'
        AND EXISTS (SELECT 1 FROM pragma_table_info('entries') WHERE name = 'name')"""
    return db.execute(query).fetchone() is not None


def upgrade(db: sqlite3.Connection, first: str) -> None:
    """Begin a transaction that runs some SQL, and then replaces the tables of format 1. The caller ends it."""
    db.executescript(f"BEGIN IMMEDIATE; {first} {_UPGRADE}")
