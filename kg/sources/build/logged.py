"""The records of a logged transaction. One that belongs to an attempt is only further evidence of that attempt."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from kg.model.assertions import CaptureGap, EvidencedActivity, LineageAssertion, hop_iri
from kg.model.codes import Absence, ActivityKind, AliasKind, CaptureMethod, Cause, Confidence, Effect, EvidenceKind
from kg.model.datasets import Alias
from kg.model.digests import Id, digest_json, digest_text
from kg.model.logs import LoggedWrite
from kg.model.record import Record
from kg.model.references import THIS_PROGRAM, Agent, DatasetReference, Evidence
from kg.model.runs import InputBinding
from kg.model.times import format_time
from kg.sources import facts
from kg.sources.build import bindings, edges, writes
from kg.sources.logged import Joined, Sent, Transaction
from kg.sources.work import Basis
from kg.sql.warehouse import Change

NO_ACCOUNT = "not logged"


class _Step(NamedTuple):
    """What one statement did to one table. The change is numbered within the transaction."""

    sent: Sent
    change: Change


def logged_records(joined: Joined) -> Iterator[Record]:
    transaction = joined.transaction
    steps = list(_steps(transaction.statements))
    if joined.attempt:
        # A tool's stand-ins for a table are no datasets, and the attempt already has the effect and the edges.
        lasting = [step for step in steps if "__dbt_" not in step.change.dataset.name.lower()]
        yield from _logged_writes(joined, joined.attempt, lasting)
        yield from _spellings(steps)
    elif steps or any(sent.unseen for sent in transaction.statements):
        agent, evidence = Agent(transaction.account or NO_ACCOUNT), (transaction.evidence,)
        activity = EvidencedActivity(transaction.id, ActivityKind.LOGGED, agent, transaction.ended, evidence)
        yield activity
        if transaction.is_upkeep:
            # A read of this version must still find the rows of the versions before it.
            yield from (writes.write_record(activity.iri, c, sent.at, sent.at, sent.version) for sent, c in steps)
            return
        yield from _logged_writes(joined, activity.iri, steps)
        yield from _effects(transaction, activity.iri, steps)


def _steps(statements: Sequence[Sent]) -> Iterator[_Step]:
    last = 0
    for sent in statements:
        numbers = sorted({change.statement or 0 for change in sent.changes})
        for change in sent.changes:
            yield _Step(sent, change._replace(statement=last + 1 + numbers.index(change.statement or 0)))
        last += len(numbers)


def _spellings(steps: Sequence[_Step]) -> Iterator[Alias]:
    """dbt names a dataset as it spells it in SQL. Snowflake folds that to upper case, and so does its history."""
    for sent, change in (step for step in steps if step.sent.node):
        for stored in {change.dataset, *(flow.source for flow in change.flows)}:
            spelled = re.search(rf"(?<![\w.]){re.escape(stored.name)}(?![\w.])", sent.sql, re.IGNORECASE)
            if spelled and spelled[0] != stored.name and stored.name.isupper() and "__DBT_" not in stored.name:
                yield Alias(stored, DatasetReference(stored.namespace, spelled[0]), AliasKind.SYMLINK, THIS_PROGRAM)


def _logged_writes(joined: Joined, maker: Id, steps: Sequence[_Step]) -> Iterator[LoggedWrite]:
    transaction = joined.transaction
    groups: dict[tuple[DatasetReference | None, str, str | None], list[tuple[Sent, Change | None]]] = defaultdict(list)
    for sent, change in (step for step in steps if step.change.dataset not in step.sent.implied):
        groups[change.dataset, sent.targets.get(change.dataset, [sent.operation])[0], None].append((sent, change))
    for sent in transaction.statements:
        if sent.unseen and not joined.attempt:
            groups[None, sent.operation, sent.unseen].append((sent, None))
    for (target, operation, unseen), group in groups.items():
        statements = list({id(sent): sent for sent, _ in group}.values())
        changes = [change for _, change in group if change]
        columns = [name for sent, change in group if change for name in _columns(sent, change)]
        yield LoggedWrite(
            digest_json([transaction.id, target and target.iri, operation, unseen])[-12:],
            maker,
            target,
            operation,
            transaction.account or NO_ACCOUNT,
            min(sent.at for sent in statements),
            (transaction.evidence,),
            transaction.committed,
            joined.rule,
            tuple(sorted(set(columns))),
            () if joined.attempt else tuple(sorted({change.statement or 0 for change in changes})),
            sum(sent.repeats for sent in statements),
            transaction.repeats,
            unseen,
            all(change and _sets_no_other(sent, change) for sent, change in group) or None,
        )


def _columns(sent: Sent, change: Change) -> Sequence[str]:
    operation, named = sent.targets.get(change.dataset, (sent.operation, sent.columns))
    if operation == "update":
        # An update is taken to leave all other columns alone, and edges do not show those that got a constant.
        return named
    return named or [*change.sets, *(flow.target_column for flow in change.flows if flow.target_column)]


def _sets_no_other(sent: Sent, change: Change) -> bool:
    operation, named = sent.targets.get(change.dataset, (sent.operation, sent.columns))
    only_updates = operation == "update" or (change.effect is Effect.UPDATE and bool(change.assigns))
    return bool(named) and only_updates and change.dataset not in sent.intercepted


def _effects(transaction: Transaction, by: Id, steps: Sequence[_Step]) -> Iterator[Record]:
    # Other connections see a transaction's work only from its end, so all its writes share one span.
    begun = min([transaction.begun, *(sent.read_since for sent, _ in steps if sent.read_since)])
    times, ended = Counter(change.dataset for _, change in steps), transaction.ended
    for sent, change in steps:
        made = list(_edges(transaction, by, begun, sent, change))
        yield from made
        yield from (InputBinding(by, read.at()) for read in {flow.source for flow in change.flows} - times.keys())
        target = change.dataset.at(sent.version)
        if not transaction.committed:
            yield from bindings.output_records(facts.Write(by, change.dataset.at(), ended, "possible"))
            continue
        if change.effect is not Effect.DROP:
            yield from bindings.output_records(facts.Write(by, target, ended, rows=sent.rows))
        write = writes.write_record(by, change, ended, begun, sent.version)
        hops = tuple(sorted({Id(hop_iri(edge)) for edge in made})) or (Absence.NONE,)
        yield replace(write, made_hop=hops) if times[change.dataset] > 1 else write
    for sent in transaction.statements:
        written = tuple(dict.fromkeys(change.dataset for change in sent.changes))
        read = tuple(dict.fromkeys(flow.source for change in sent.changes for flow in change.flows))
        for part in sent.unresolved if written else ():
            reason = f"column {part.column}: {part.reason}" if part.column else part.reason
            yield CaptureGap(by, Cause.UNPARSED_CODE, reason, (part.target,) if part.target else written, read)


def _edges(transaction: Transaction, by: Id, begun: datetime, sent: Sent, change: Change) -> Iterator[LineageAssertion]:
    """Those of a transaction that may not have been committed are no evidence, nor are those into partitions."""
    digest = digest_text(sent.sql)
    # An edge's times cannot change, and more of the log can lengthen a transaction. It then gets new edges.
    premises = (*sent.premises, digest_json([format_time(begun), format_time(transaction.ended)]))
    evidence = transaction.evidence, Evidence(EvidenceKind.CODE, "the logged statement", digest, None, premises)
    is_sure = transaction.committed and (change.certain or change.dataset not in sent.implied)
    how = (CaptureMethod.PARSED, Confidence.MEDIUM) if is_sure else (CaptureMethod.DECLARED, Confidence.LOW)
    for flow in change.flows:
        ends = flow.source.at(None, flow.source_column), flow.target.at(sent.version, flow.target_column)
        link = facts.Link(*ends, flow.mode, flow.subtype, flow.masking, Basis.PARSED)
        yield edges.assertion(facts.Edge(by, link, *how, evidence, THIS_PROGRAM, transaction.ended, begun, digest))
