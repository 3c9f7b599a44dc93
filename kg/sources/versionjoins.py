"""Tells which attempt made a version in a table's log. `joining` asks it about each one that names no attempt."""

import re
from collections.abc import Sequence
from datetime import timedelta

from kg.sources.logged import Claim, Transaction, last_name, written_names

_CLOCK_DIFFERENCE = timedelta(seconds=2)
# The verbs of the statements that Delta logs under each operation.
_VERBS = {"write": "insert", "truncate": "truncate", "delete": "delete", "update": "update", "merge": "merge"}


def by_version(transaction: Transaction, claims: Sequence[Claim]) -> Claim | None:
    """Work that changed nothing reports the version that was there before, so the time must fit too."""
    [sent] = transaction.statements
    reporters = [claim for claim in claims if (sent.changes[0].dataset, sent.version) in claim.versions]
    # Spark dates its commits and its events by one clock.
    loosely = [] if transaction.by_spark else [c for c in reporters if _within(transaction, c, _CLOCK_DIFFERENCE)]
    return _innermost([claim for claim in reporters if _within(transaction, claim)] or loosely)


def by_application(transaction: Transaction, claims: Sequence[Claim]) -> Claim | None:
    """The job of the Spark application that the version names, which was writing that table at that time."""
    own = (claim for claim in claims if claim.application and claim.application == transaction.application)
    return _innermost([claim for claim in own if _within(transaction, claim) and _writes(claim, transaction)])


def by_statement(transaction: Transaction, claims: Sequence[Claim]) -> Claim | None:
    """Spark lists no dataset for some of Delta's statements, such as DELETE, and Delta logs no application."""
    verb = _VERBS.get(transaction.statements[0].operation)
    if not (verb and transaction.by_spark) or transaction.application:
        return None
    own = (claim for claim in claims if claim.application and not claim.versions and _within(transaction, claim))
    sending = (claim for claim in own if any(re.match(rf"\s*{verb}\b", sql, re.IGNORECASE) for sql in claim.sql))
    return _innermost([claim for claim in sending if _writes(claim, transaction)])


def _writes(claim: Claim, transaction: Transaction) -> bool:
    table = transaction.statements[0].changes[0].dataset
    if claim.outputs:
        return table in claim.outputs
    return any(last_name(table.name) in written_names(sql) for sql in claim.sql)


def _within(transaction: Transaction, claim: Claim, slack: timedelta = timedelta()) -> bool:
    # A log has whole milliseconds.
    begun = claim.begun and claim.begun.replace(microsecond=claim.begun.microsecond // 1000 * 1000)
    return bool(begun and claim.ended and begun - slack <= transaction.ended <= claim.ended + slack)


def _innermost(claims: Sequence[Claim]) -> Claim | None:
    """Of Spark's nested jobs, the one that began last wrote the rows."""
    return max(claims, key=lambda claim: (claim.begun, claim.attempt), default=None)
