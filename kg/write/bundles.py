"""Records that many families derive alike, such as a dbt project's definition. They are built and vouched for once.

A bundle vouches for its records under its own name. Each family that derives the bundle has one claim, on the bundle's
first record, and the bundle is released with the last of those claims.
"""

from collections.abc import Callable, Iterable, Mapping

from kg.journal.derivation import DERIVATION
from kg.journal.documents import Family
from kg.journal.log import Action, Log
from kg.model.digests import digest_text
from kg.model.record import Record
from kg.write.revision import Revision


def restate_bundles(
    log: Log, revision: Revision, family: Family, bundles: Mapping[str, Callable[[], Iterable[Record]]]
) -> list[str]:
    """Make these the bundles that a family uses. Returns the names of those that no family uses any more."""
    db = log.db
    leave = "DELETE FROM claims WHERE family > :user || ' ' AND family < :user || '!' RETURNING family, record"
    left = [row for key in family.keys for row in db.execute(leave, {"user": _user(key)}).fetchall()]
    for digest, records in bundles.items():
        # Newer rules may build other records, and a tombstone may have removed a reference that the bundle brings.
        name = f"bundle:{DERIVATION}:{len(log.entries(Action.ERASE))}:{digest[-32:]}"
        first = "SELECT record FROM claims WHERE family = ? ORDER BY record LIMIT 1"
        if not db.execute(first, (name,)).fetchone():
            revision.restate(name, (), list(records()))
        db.execute(f"INSERT INTO claims SELECT ?, record FROM ({first})", (f"{_user(family.name)} {name}", name))
    used = "SELECT 1 FROM claims WHERE record = ? AND family GLOB 'user:* ' || ?"
    candidates = ((record, claim.partition(" ")[2]) for claim, record in left)
    return [name for record, name in candidates if not db.execute(used, (record, name)).fetchone()]


def _user(key: str) -> str:
    return f"user:{digest_text(key)[-32:]}"
