"""Checks the hash chain and the look-up tables that index it, in constant memory."""

import hashlib
from collections.abc import Iterator

from kg.journal.log import Action, Log, link

# Each query gives the entries that a table misrepresents.
_TABLES = {
    "the records table does not match it": """
        SELECT seq FROM entries LEFT JOIN records ON added = seq WHERE action = 'add' AND iri IS NOT name
        UNION SELECT added FROM records LEFT JOIN entries ON seq = added WHERE action IS NOT 'add'
        UNION SELECT seq FROM entries LEFT JOIN records ON added = CAST(content AS INTEGER)
            WHERE action = 'remove' AND removed IS NOT seq
        UNION SELECT added FROM records LEFT JOIN entries ON seq = removed
            WHERE removed NOT NULL AND (action IS NOT 'remove' OR content IS NOT CAST(added AS TEXT))""",
    "the documents table does not match it": """
        SELECT last FROM (SELECT name, max(seq) AS last, action FROM entries
            WHERE action IN ('document', 'withdraw') GROUP BY name) LEFT JOIN documents ON digest = name
            WHERE documents.seq IS NOT CASE action WHEN 'document' THEN last END
        UNION SELECT documents.seq FROM documents LEFT JOIN entries USING (seq)
            WHERE action IS NOT 'document' OR name IS NOT documents.digest""",
    "the commits table does not match it": """
        SELECT seq FROM entries LEFT JOIN commits USING (seq) WHERE action = 'commit' AND (ingest IS NOT name
            OR rtrim(replace(recorded_at, '+00:00', ''), '0.') IS NOT rtrim(rtrim(content, 'Z'), '0.'))
        UNION SELECT seq FROM commits LEFT JOIN entries USING (seq) WHERE action IS NOT 'commit'""",
    "the table of barred edges does not match it": """
        SELECT seq FROM entries WHERE action = 'bar' AND name NOT IN (SELECT digest FROM barred)""",
}


def faults(log: Log) -> Iterator[tuple[int, str]]:
    """Each entry that is not as it was written, with what is wrong."""
    erased = {name for _, name, _ in log.entries(Action.ERASE)}
    previous, expected, last = b"", 1, Action.COMMIT.value
    # Entries are read as bytes, since a damaged one may not be valid text.
    columns = ", ".join(f"CAST({name} AS BLOB)" for name in ("action", "name", "digest", "chain", "content"))
    for seq, action, name, digest, chain, content in log.db.execute(f"SELECT seq, {columns} FROM entries ORDER BY seq"):
        last, name = action.decode(errors="replace"), name.decode(errors="replace")
        what = f"({last} {name})"
        if seq != expected:
            yield expected, "is missing" if seq == expected + 1 else f"is missing, as are those up to {seq - 1}"
        elif link(previous, seq, last, name, digest) != chain:
            yield seq, f"{what} does not follow from the one before it: it was changed or moved"
        if content is None and str(seq) not in erased:
            yield seq, f"{what} has lost its content, and no tombstone erased it"
        elif content is not None and hashlib.sha256(content).digest() != digest:
            yield seq, f"{what} was changed: its content does not match its digest"
        previous, expected = chain, seq + 1
    if last != Action.COMMIT:
        yield expected, "is missing: the journal ends in the middle of a commit"


def table_faults(log: Log) -> Iterator[tuple[int, str]]:
    for problem, query in _TABLES.items():
        yield from ((seq, f"is missing, or {problem}") for (seq,) in log.db.execute(query))


def has_head(log: Log, chain: bytes) -> bool:
    """Whether the journal is, or once was, at this head."""
    query = "SELECT 1 FROM commits JOIN entries USING (seq) WHERE chain = ?"
    return log.db.execute(query, (chain,)).fetchone() is not None
