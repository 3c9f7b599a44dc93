-- The tables of format 1. Those that format 2 adds are in derivation.py.

-- The log. Rows are only appended, except that a tombstone sets `content` to NULL. The chain covers
-- the content's digest and not the content, so it holds after that too.
-- From format 2 on, `content` is compressed (see packing.py), and `digest` is empty until the content is erased.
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

CREATE TABLE document_keys (
    key    TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (key, digest)
) WITHOUT ROWID;

-- Each version of a record, from the entry that added it to the one that removed it.
CREATE TABLE records (
    added    INTEGER PRIMARY KEY REFERENCES entries,
    removed  INTEGER REFERENCES entries,
    iri      TEXT NOT NULL,
    version  BLOB NOT NULL
);
CREATE INDEX records_by_iri ON records (iri);

-- Which families of documents vouch for a record. One that none vouches for is withdrawn.
CREATE TABLE claims (
    family TEXT NOT NULL,
    record INTEGER NOT NULL REFERENCES records,
    PRIMARY KEY (family, record)
) WITHOUT ROWID;
CREATE INDEX claims_by_record ON claims (record);

-- Digests of edges that an agent retracted or erased, so that late evidence does not bring them back.
CREATE TABLE barred (
    digest TEXT PRIMARY KEY
) WITHOUT ROWID;
