"""Creates or checks one of a store's SQLite files."""

import sqlite3
from pathlib import Path

from kg.errors import StoreError

FORMAT_VERSIONS = {"journal": 2, "inbox": 2}
_APPLICATION_IDS = {"journal": int.from_bytes(b"LnKG"), "inbox": int.from_bytes(b"LnKI")}
DURABLE = "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;"
"""A commit deletes the rollback journal, and only EXTRA syncs that deletion. On macOS, plain fsync leaves data in the
drive's cache."""


def prepare(db: sqlite3.Connection, path: Path | None, kind: str, schema: str, pragmas: str = "") -> None:
    """Give a new file its pragmas and schema. A file of another kind or a newer format is closed and refused."""
    marks = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    newest = FORMAT_VERSIONS[kind]
    try:
        application, version, tables = db.execute(marks).fetchone()
        # Erased content must not linger in free pages.
        db.executescript(f"{DURABLE} PRAGMA secure_delete = ON")
        if not tables:
            stamp = f"PRAGMA application_id = {_APPLICATION_IDS[kind]}; PRAGMA user_version = {newest};"
            db.executescript(f"{pragmas} BEGIN IMMEDIATE; {schema} {stamp} COMMIT;")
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
