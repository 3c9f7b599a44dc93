"""The last step of a migration: compresses a journal that was written plain, and shrinks its file."""

from kg.journal import packing
from kg.journal.log import Log

_ENTRIES_PER_COMMIT = 20_000


def compress(log: Log) -> None:
    """The chain must be whole. Every step is a transaction and can be repeated, so a kill loses one of them at most."""
    db = log.db
    db.execute(packing.INDEX)
    # An entry that is still plain has both its content and its digest.
    plain = "SELECT seq FROM entries WHERE seq > ? AND seq <= ? AND typeof(content) = 'text' AND digest != x''"
    for start in range(0, log.head.seq, _ENTRIES_PER_COMMIT):
        db.execute("BEGIN IMMEDIATE")
        with db:
            for (seq,) in db.execute(plain, (start, start + _ENTRIES_PER_COMMIT)).fetchall():
                entry = db.execute("SELECT action, name, content FROM entries WHERE seq = ?", (seq,)).fetchone()
                db.execute(
                    "UPDATE entries SET digest = x'', content = ? WHERE seq = ?", (log.packing.pack(seq, *entry), seq)
                )
    db.execute("VACUUM")
    log.start_wal()
