"""The last step of a migration: compresses a journal that was written plain, and shrinks its file."""

from kg.journal.log import Action, Log, checksum, label

_ENTRIES_PER_COMMIT = 20_000


def compress(log: Log) -> None:
    """The chain must be whole. Every step is a transaction and can be repeated, so a kill loses one of them at most."""
    db = log.db
    # An entry that is still plain has both its content and its digest.
    plain = "SELECT seq FROM entries WHERE seq > ? AND seq <= ? AND typeof(content) = 'text' AND digest != x''"
    for start in range(0, log.head.seq, _ENTRIES_PER_COMMIT):
        db.execute("BEGIN IMMEDIATE")
        log.packing.look_again()
        with db:
            for (seq,) in db.execute(plain, (start, start + _ENTRIES_PER_COMMIT)).fetchall():
                _pack(log, seq)
    db.execute("VACUUM")
    log.start_wal()


def _pack(log: Log, seq: int) -> None:
    query = "SELECT action, name, digest, chain, content FROM entries WHERE seq = ?"
    action, name, digest, chain, content = log.db.execute(query, (seq,)).fetchone()
    chain = chain if action == Action.COMMIT else checksum(seq, action, name, digest)
    row = (label(name), chain, log.packing.pack(seq, action, name, content), seq)
    log.db.execute("UPDATE entries SET label = ?, digest = x'', chain = ?, content = ? WHERE seq = ?", row)
