"""Records that many families derive alike, such as a dbt project's definition. They are built and vouched for once.

A bundle vouches for its records under its own name. Each family that derives the bundle has one claim, on the bundle's
first record, and the bundle is released with the last of those claims.
"""

from collections.abc import Callable, Iterable, Mapping

from kg.journal.claims import Claims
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
    claims = Claims(log.db)
    left = [claim for key in family.keys for claim in claims.starting(f"{_user(key)} ")]
    claims.release(user for user, _ in left)
    for digest, records in bundles.items():
        # Newer rules may build other records, and a tombstone may have removed a reference that the bundle brings.
        name = f"bundle:{DERIVATION}:{len(log.entries(Action.ERASE))}:{digest[-32:]}"
        if (first := claims.first(name)) is None:
            revision.restate(name, (), list(records()))
            first = claims.first(name)
        if first:
            claims.vouch(f"{_user(family.name)} {name}", [first])
    candidates = ((user.partition(" ")[2], record) for user, record in left)
    return [name for name, record in candidates if not claims.any_like(f"user:* {name}", record)]


def _user(key: str) -> str:
    return f"user:{digest_text(key)[-32:]}"
