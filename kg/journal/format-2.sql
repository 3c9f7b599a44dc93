-- What format 2 adds. Its three views are tables in format 1, which spell a name out in every row.
-- formats.py fills in the expressions in braces.

CREATE INDEX bases ON entries ({likeness}) WHERE {is_base};

-- Each version of a record, from the entry that added it to the one that removed it.
CREATE VIEW records AS
    SELECT seq AS added, removed, name AS iri FROM entries LEFT JOIN removals ON added = seq WHERE action = 'add';
CREATE INDEX records_by_handle ON entries ({handle}) WHERE action = 'add';
CREATE TABLE removals (
    added   INTEGER PRIMARY KEY REFERENCES entries,
    removed INTEGER NOT NULL REFERENCES entries
);

-- The keys, resources and ties by which a document is found.
CREATE VIEW document_keys AS SELECT key, name AS digest FROM keys CROSS JOIN entries USING (seq);
CREATE TABLE keys (
    key TEXT NOT NULL,
    seq INTEGER NOT NULL REFERENCES entries,
    PRIMARY KEY (key, seq)
) WITHOUT ROWID;

-- Which families of documents vouch for a record. One that none vouches for is withdrawn.
CREATE VIEW claims AS SELECT name AS family, record FROM families JOIN vouchers ON family = id;
CREATE TABLE families (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);
CREATE TABLE vouchers (
    family INTEGER NOT NULL REFERENCES families,
    record INTEGER NOT NULL REFERENCES entries,
    PRIMARY KEY (family, record)
) WITHOUT ROWID;
CREATE INDEX vouchers_by_record ON vouchers (record);

-- See derivation.py.
CREATE TABLE derivation (version INTEGER NOT NULL);
CREATE TABLE outdated (digest TEXT NOT NULL UNIQUE, refusals INTEGER NOT NULL DEFAULT 0);
