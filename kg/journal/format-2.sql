-- What format 2 adds. Its four views are tables in format 1, which spell a name out in every row.
-- formats.py fills in the expressions in braces.

-- An entry keeps the digits of its name as bytes (see `label` in log.py), and SQLite spells the name when it is read.
ALTER TABLE entries RENAME COLUMN name TO label;
ALTER TABLE entries ADD COLUMN name TEXT GENERATED ALWAYS AS (CASE
    WHEN typeof(label) != 'blob' THEN label
    WHEN length(label) = 32 THEN 'sha256:' || lower(hex(label))
    ELSE 'urn:lineage-kg:' || substr(label, 1, length(label) - 16) || ':' || lower(hex(substr(label, -16)))
END) VIRTUAL;

CREATE INDEX bases ON entries ({likeness}) WHERE {is_base};

-- Each version of a record, from the entry that added it to the one that removed it.
CREATE VIEW records AS
    SELECT seq AS added, removed, name AS iri FROM entries LEFT JOIN removals ON added = seq WHERE action = 'add';
CREATE INDEX records_by_handle ON entries ({handle}) WHERE action = 'add';
CREATE TABLE removals (
    added   INTEGER PRIMARY KEY REFERENCES entries,
    removed INTEGER NOT NULL REFERENCES entries
);

-- The documents that are stored, each in its latest entry, with the ingest that first brought it.
CREATE TABLE ingested (
    seq    INTEGER PRIMARY KEY REFERENCES entries,
    ingest TEXT NOT NULL
);
INSERT OR IGNORE INTO ingested SELECT seq, ingest FROM documents WHERE typeof(seq) = 'integer';
DROP TABLE documents;
CREATE VIEW documents AS SELECT name AS digest, seq, ingest FROM entries JOIN ingested USING (seq) WHERE action = 'document';
CREATE INDEX documents_by_handle ON entries ({document_handle}) WHERE action = 'document';

-- The keys, resources and ties by which a document is found. See keys.py.
CREATE VIEW document_keys AS SELECT key, name AS digest FROM keys CROSS JOIN entries USING (seq);
CREATE TABLE keys (
    key BLOB NOT NULL,
    seq INTEGER NOT NULL REFERENCES entries,
    PRIMARY KEY (key, seq)
) WITHOUT ROWID;

-- Which families of documents vouch for a record. One that none vouches for is withdrawn.
-- A negative `family` stands for the record whose entry has that number without the sign.
CREATE VIEW claims AS SELECT ifnull(name, (SELECT name FROM entries WHERE seq = -family)) AS family, record
    FROM vouchers LEFT JOIN families ON family = id;
CREATE TABLE families (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);
CREATE TABLE vouchers (
    family INTEGER NOT NULL,
    record INTEGER NOT NULL REFERENCES entries,
    PRIMARY KEY (family, record)
) WITHOUT ROWID;
CREATE INDEX vouchers_by_record ON vouchers (record);

-- See derivation.py.
CREATE TABLE derivation (version INTEGER NOT NULL);
CREATE TABLE outdated (digest TEXT NOT NULL UNIQUE, refusals INTEGER NOT NULL DEFAULT 0);
