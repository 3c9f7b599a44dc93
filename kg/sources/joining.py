"""Tells which attempt a logged transaction belongs to. An account, a comment or a time alone joins nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import lru_cache

from kg.model.grouping import grouped
from kg.sources import versionjoins
from kg.sources.facts import AttemptFacts
from kg.sources.logged import Claim, Joined, Sent, Transaction, last_name, written_names
from kg.sources.work import Reporter
from kg.sql.dialects import UNKNOWN
from kg.sql.lexer import Kind, tokenize

BY_ID, BY_VERSION, OWN_SQL, TOOL_STEP = "id", "version", "own-sql", "tool-step"
REPEATS_LISTED = 20
_VERSION_RULES = (
    (versionjoins.by_version, BY_VERSION),
    (versionjoins.by_application, BY_ID),
    (versionjoins.by_statement, OWN_SQL),
)
_CLOCK_DIFFERENCE, _LATE_COMMIT = timedelta(seconds=2), timedelta(minutes=5)
_DIALECT = replace(UNKNOWN, name="any")
_VALUE = re.compile(r"(?:- )?(?:\$ \?|% s|% \( \w+ \) s|(?<!\S): \w+|\?(?: \. \?)?|\btrue\b|\bfalse\b)")
_LIST = re.compile(r"\?(?: , \?)+")
_ROWS = re.compile(r"(\( [^()]* \))(?: , \1)+")
_STAND_IN = re.compile(r"__dbt_(?:tmp|backup)\w*$")
_BUILDS = ("create", "insert", "merge")


def claim_of(attempt: AttemptFacts) -> Claim:
    """The claim of an attempt that reported itself."""
    work, parts = attempt.work, [attempt.work, *attempt.statements]
    times = [report.time for part in parts for report in part.reports]
    by_dbt = work.reporter is Reporter.BUILD_TOOL
    return Claim(
        attempt.iri,
        min(times, default=None),
        max(times, default=None),
        {*attempt.keys, *(name for part in parts for name in (part.id, *part.external_ids))},
        [part.query for part in parts if part.query.strip()],
        {
            (name, version)
            for part in parts
            for dataset, said in part.outputs.items()
            if (version := said.get("exact_snapshot") or said.get("snapshot"))
            for name in (dataset, *said.get("other_names", ()))
        },
        attempt.task if by_dbt else None,
        next((dataset.name for part in parts for dataset in part.outputs), None) if by_dbt else None,
        work.invocation,
        {name for part in parts for d, said in part.outputs.items() for name in (d, *said.get("other_names", ()))},
        work.application,
        bool(work.end),
    )


def joined(transactions: Sequence[Transaction], claims: Iterable[Claim]) -> list[Joined]:
    found: dict[str, Joined] = {}
    by_id, by_name = defaultdict(list), defaultdict(list)
    for transaction in transactions:
        for name in transaction.ids:
            by_id[name].append(transaction)
        for name in {name for sent in transaction.statements for name in _names(sent)}:
            by_name[name].append(transaction)
    connections = grouped(transactions, _connection)
    claims = sorted(claims, key=lambda claim: claim.attempt)

    def join(claim: Claim, own: Iterable[Transaction], rule: str) -> None:
        for transaction in own:
            found.setdefault(transaction.id, Joined(transaction, claim.attempt, rule))

    for claim in claims:
        join(claim, (t for name in claim.ids for t in by_id.get(name, ()) if not _outlasts(t, claim)), BY_ID)
    for transaction in (t for t in transactions if any(sent.version for sent in t.statements)):
        for find, rule in _VERSION_RULES:
            if transaction.id not in found and (maker := find(transaction, claims)):
                join(maker, [transaction], rule)
    for claim in (_with_seed_table(claim, by_name.get(claim.node or "", ())) for claim in claims):
        names = {name for sql in claim.sql for name in written_names(sql)}
        names |= {last_name(claim.relation or ""), claim.node or ""}
        near = {t.id: t for name in names - {""} for t in by_name.get(name, ()) if _within(t, claim)}
        free = [t for _, t in sorted(near.items()) if t.id not in found or found[t.id].attempt == claim.attempt]
        if claim.node is None:
            join(claim, _sent_by_task(free, claim), OWN_SQL)
            continue
        labelled = [t for t in free if t.invocation and t.invocation == claim.invocation and _is_step(t, claim)]
        join(claim, labelled, BY_ID)
        own = _on_one_connection([t for t in free if t.id in found] or [t for t in free if _builds(t, claim)], claim)
        join(claim, own, OWN_SQL if claim.sql else TOOL_STEP)
        beside = connections[_connection(own[0])] if own else []
        join(claim, (t for t in beside if _within(t, claim) and _is_step(t, claim)), TOOL_STEP)
    return list(_folded([found.get(transaction.id) or Joined(transaction) for transaction in transactions]))


def _folded(found: Sequence[Joined]) -> Iterator[Joined]:
    """An application sends one transaction many times over. One that spans them all stands for its repeats."""

    def form(each: Joined) -> object:
        transaction = each.transaction
        statements = tuple(
            (s.sql, s.version, s.unseen, *(c.dataset for c in s.changes)) for s in transaction.statements
        )
        return each.attempt, each.rule, transaction.account, transaction.committed, statements

    for alike in grouped(found, form).values():
        repeats = sum(each.transaction.repeats for each in alike)
        if repeats <= REPEATS_LISTED:
            yield from alike
        else:
            first = min(alike, key=lambda each: (each.transaction.begun, each.transaction.id))
            ended, name = max(each.transaction.ended for each in alike), f"{first.transaction.id}+{repeats - 1}"
            yield first._replace(transaction=first.transaction._replace(id=name, ended=ended, repeats=repeats))


def _with_seed_table(claim: Claim, named: Iterable[Transaction]) -> Claim:
    """The results name no table for a seed. It is the one that dbt creates or empties for it, under any alias."""
    if claim.relation or not str(claim.node).startswith("seed."):
        return claim
    own = (sent for t in named if _within(t, claim) for sent in t.statements if sent.node == claim.node)
    tables = {name for sent in own if sent.operation in ("create", "truncate") for name in _targets(sent.sql)}
    tables = tables & {last_name(str(claim.node))} or tables
    return claim._replace(relation=tables.pop()) if len(tables) == 1 else claim


def _outlasts(transaction: Transaction, claim: Claim) -> bool:
    """The id in a version is its writer's word, and a notebook or a shell keeps it after the attempt is over."""
    is_late = claim.is_over and claim.ended is not None and transaction.ended > claim.ended + _LATE_COMMIT
    return is_late and any(sent.version for sent in transaction.statements)


def _connection(transaction: Transaction) -> str:
    return transaction.connection or transaction.id


def _names(sent: Sent) -> set[str]:
    return {*_targets(sent.sql), sent.node or ""}


@lru_cache(maxsize=4096)
def _targets(sql: str) -> set[str]:
    """dbt's stand-ins for a table count as that table."""
    return {_STAND_IN.sub("", name) for name in written_names(sql)}


def _within(transaction: Transaction, claim: Claim, slack: timedelta = _CLOCK_DIFFERENCE) -> bool:
    if claim.begun is None or claim.ended is None:
        return False
    times = [*(sent.at for sent in transaction.statements), *([transaction.ended] if transaction.repeats > 1 else ())]
    return all(claim.begun - slack <= time <= claim.ended + slack for time in times)


@lru_cache(maxsize=4096)
def _forms(sql: str) -> list[str]:
    """Each statement without its values, spacing, quotes and case, so that SQL as sent equals SQL as logged."""
    words = (
        "?" if token.kind in (Kind.STRING, Kind.NUMBER) else token.text.strip('"`').lower()
        for token in tokenize(sql, _DIALECT)
        if token.kind not in (Kind.SPACE, Kind.COMMENT)
    )
    text = _ROWS.sub(r"\1", _LIST.sub("?", _VALUE.sub("?", " ".join(words))))
    return [f" {part.strip()} " for part in text.split(";") if part.strip()]


def _sent_by_task(near: Sequence[Transaction], claim: Claim) -> Iterator[Transaction]:
    """The transactions all of whose writes are statements of the attempt."""
    own = {form for sql in claim.sql for form in _forms(sql)}

    def forms(transaction: Transaction) -> frozenset[str]:
        writing = [sent for sent in transaction.statements if sent.changes or sent.unseen]
        return frozenset(form for sent in writing for form in _forms(sent.sql))

    for same, alike in grouped(near, forms).items():
        if same and same <= own:
            yield from _on_one_connection(alike, claim)


def _on_one_connection(alike: Sequence[Transaction], claim: Claim) -> list[Transaction]:
    """An attempt sent its SQL once. If another connection sent the same, one of the two stays unexplained."""

    def fit(own: list[Transaction]) -> tuple[object, ...]:
        named = any(sent.node == claim.node for transaction in own for sent in transaction.statements)
        return not any(_within(t, claim, timedelta(milliseconds=1)) for t in own), not named, min(t.begun for t in own)

    return min(grouped(alike, _connection).values(), key=fit, default=[])


def _is_own_table(name: str, claim: Claim) -> bool:
    ours, theirs = _STAND_IN.sub("", name.lower()), (claim.relation or "").lower()
    return f".{ours}".endswith(f".{theirs}") or f".{theirs}".endswith(f".{ours}")


def _stays_on_own_table(sent: Sent, claim: Claim) -> bool:
    """What the database does of itself, by a trigger or a foreign key, is not the statement's doing."""
    named = (
        change.dataset
        for change in sent.changes
        if change.dataset not in sent.implied
        and sent.targets.get(change.dataset, [""])[0] not in ("trigger", "cascade")
    )
    return bool(sent.changes or not sent.unseen) and all(_is_own_table(table.name, claim) for table in named)


def _builds(transaction: Transaction, claim: Claim) -> bool:
    """Whether it holds the statement by which dbt builds the node."""
    own = [form for sql in claim.sql for form in _forms(sql)]
    operations = {sent.operation for sent in transaction.statements}
    for sent in transaction.statements:
        forms, named = _forms(sent.sql), sent.node == claim.node
        if set(forms) & set(own):
            return True
        if claim.relation is None:
            # A test that stores its failures has a table, which its results do not name.
            if named and sent.operation == "create" and "dbt_test__audit" in sent.sql.lower():
                return True
        elif _stays_on_own_table(sent, claim) and last_name(claim.relation) in _targets(sent.sql):
            if sent.operation in _BUILDS and any(query in form for query in own for form in forms):
                return True
            # The results have no SQL for a seed or a batch, and dbt does not send it to refresh a materialized view.
            is_seed = str(claim.node).startswith("seed.") and sent.operation in ("create", "truncate")
            is_batch = not own and sent.operation == "create" and "__dbt_tmp" in sent.sql.lower()
            if (named and (is_seed or is_batch or sent.operation == "refresh")) or (is_seed and "insert" in operations):
                return True
    return False


def _is_step(transaction: Transaction, claim: Claim) -> bool:
    """Whether each statement is one of the node's hooks, or a part of dbt's way of building its table."""
    is_seed = str(claim.node).startswith("seed.")
    return all(
        sent.node == claim.node
        or (
            sent.node is None
            and _stays_on_own_table(sent, claim)
            and ("__dbt_" in sent.sql.lower() or not sent.changes or (is_seed and sent.operation == "insert"))
        )
        for sent in transaction.statements
    )
