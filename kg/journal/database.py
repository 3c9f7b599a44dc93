"""Creates or checks one of a store's SQLite files."""

import os
import sqlite3
from pathlib import Path

from kg.errors import StoreError

FORMAT_VERSIONS = {"journal": 2, "inbox": 2, "token list": 1}
_MARKS = {"journal": b"LnKG", "inbox": b"LnKI", "token list": b"LnKT"}
_APPLICATION_IDS = {kind: int.from_bytes(mark) for kind, mark in _MARKS.items()}
DURABLE = "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;"
"""This syncs the write-ahead log at each commit. A file of format 1 has a rollback journal instead, and only EXTRA
syncs its deletion. On macOS, plain fsync leaves data in the drive's cache."""
WAL = "PRAGMA journal_mode = WAL;"


def address(path: Path) -> str:
    """The URI to open. SQLite cannot share a write-ahead log in a folder that it may not write."""
    # With no log of either kind beside the file, there is no writer and nothing to recover.
    logs = (path.with_name(path.name + ending) for ending in ("-wal", "-journal"))
    frozen = not os.access(path.parent, os.W_OK) and not any(log.exists() for log in logs)
    return path.absolute().as_uri() + ("?immutable=1" if frozen else "")


def prepare(db: sqlite3.Connection, path: Path | None, kind: str, schema: str) -> None:
    """Give a new file its schema. A file of another kind or a newer format is closed and refused."""
    marks = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    newest = FORMAT_VERSIONS[kind]
    try:
        application, version, tables = db.execute(marks).fetchone()
        # Erased content must not linger in free pages.
        db.executescript(f"{DURABLE} PRAGMA secure_delete = ON")
        if not tables:
            stamp = f"PRAGMA application_id = {_APPLICATION_IDS[kind]}; PRAGMA user_version = {newest};"
            db.executescript(f"{WAL} BEGIN IMMEDIATE; {schema} {stamp} COMMIT;")
        elif application != _APPLICATION_IDS[kind]:
            raise StoreError(f"{path} is not a lineage-kg {kind}")
        elif version > newest:
            raise StoreError(
                f"{path} has format {version}, and this release reads up to format {newest}. "
                "Upgrade lineage-kg. The store was not touched."
            )
    except BaseException:
        db.close()
        raise
