-- The tables of format 1 from which format-2.sql goes on.

-- The log. Rows are only appended, except that a tombstone sets `content` to NULL. The chain covers
-- the content's digest and not the content, so it holds after that too.
-- From format 2 on, `content` is compressed (see packing.py), and `digest` is empty until the content is erased.
-- `chain` is whole only in an entry that ends a commit. Any other has a short checksum there, to show which was changed.
CREATE TABLE entries (
    seq     INTEGER PRIMARY KEY,
    action  TEXT NOT NULL,
    name    TEXT NOT NULL,
    digest  BLOB NOT NULL,
    chain   BLOB NOT NULL,
    content TEXT
);
CREATE INDEX rare_entries ON entries (action) WHERE action IN ('set-aside', 'erase', 'shapes');

-- The other tables are ways into the log.

CREATE TABLE commits (
    seq         INTEGER PRIMARY KEY REFERENCES entries,
    recorded_at TEXT NOT NULL,
    ingest      TEXT NOT NULL
);

CREATE TABLE documents (
    digest TEXT PRIMARY KEY,
    seq    INTEGER NOT NULL REFERENCES entries,
    ingest TEXT NOT NULL
) WITHOUT ROWID;

-- Digests of edges that an agent retracted or erased, so that late evidence does not bring them back.
CREATE TABLE barred (
    digest TEXT PRIMARY KEY
) WITHOUT ROWID;
