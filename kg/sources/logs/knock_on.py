"""Adds to a logged statement what the database did of itself, by partitions, foreign keys and generated columns."""

import re
from collections.abc import Iterator, Sequence

from kg.model.codes import Effect, Mode
from kg.model.references import DatasetReference
from kg.sources.logged import Sent, last_name
from kg.sql import ties
from kg.sql.routines import InForce
from kg.sql.warehouse import Change, Flow, Unresolved

CASCADE = "cascade"
_BEFORE_UPDATE = re.compile(r"\b(before|instead)\b.*\bupdate\b", re.IGNORECASE | re.DOTALL)
_SHARED = "it shares rows with the table that was written, and the columns are not followed"
_TRIGGERED = "it reaches {}, whose triggers are not followed"


def with_knock_on(sent: Sent, in_force: InForce, *, only: bool) -> Sent:
    """`only` is for a statement that says ONLY, and so leaves the table's children alone."""
    changes, targets = list(sent.changes), dict(sent.targets)
    implied: set[DatasetReference] = set()
    origins: dict[DatasetReference, str] = {}
    unseen, first = sent.unseen, ties.PARENT if only else None
    for change in changes:  # The list grows, so that a cascade goes on.
        table, (operation, columns) = change.dataset, targets[change.dataset]
        for tie in _ties_on(table, in_force):
            other = DatasetReference(table.namespace, ".".join((table.name.split(".")[0], *tie.other)))
            if tie.how == ties.GENERATED:
                if columns and not set(columns).isdisjoint(tie.watches):
                    targets[table] = operation, (columns := (*columns, *tie.sets))
            elif other in targets:
                if other == table and _fires(tie, change, operation, columns):
                    targets[table] = operation, (columns := columns and (*columns, *tie.sets))
            elif made := _change(tie, other, change, (operation, columns), origins.get(table, first)):
                changes.append(made._replace(statement=(change.statement or 0) + 1))
                origins[other] = tie.how
                # Nothing is left of a dropped partition to be followed into its parent.
                is_listed = not made.flows and tie.how != ties.CHILD
                targets[other] = (CASCADE, tie.sets) if is_listed else (operation, columns)
                implied |= set() if is_listed else {other}
                if tie.how != ties.CHILD and has_triggers(other, in_force):
                    unseen = unseen or _TRIGGERED.format(other.name)
    unresolved = [
        *sent.unresolved,
        *(Unresolved(_SHARED, c.dataset) for c in changes if c.dataset in implied and c.flows),
    ]
    sent = sent._replace(intercepted={table for table in targets if _is_intercepted(table, in_force)})
    return sent._replace(changes=changes, targets=targets, implied=implied, unresolved=unresolved, unseen=unseen)


def _is_intercepted(table: DatasetReference, in_force: InForce) -> bool:
    triggers = (each for each in in_force.named(last_name(table.name)) if each.kind == "trigger" and not each.disabled)
    return any(not trigger.sql or _BEFORE_UPDATE.search(trigger.sql) for trigger in triggers)


def has_triggers(table: DatasetReference, in_force: InForce) -> bool:
    return any(each.kind == "trigger" and not each.disabled for each in in_force.named(last_name(table.name)))


def _ties_on(table: DatasetReference, in_force: InForce) -> Iterator[ties.Tie]:
    name = tuple(table.name.split("."))
    return ties.ties_on(name, in_force) if len(name) == 3 else iter(())


def _fires(tie: ties.Tie, change: Change, operation: str, columns: Sequence[str]) -> bool:
    if operation in ("truncate", "drop", "create", "alter", "rename", "copy") or change.effect is Effect.APPEND:
        return False
    if tie.how == ties.ON_DELETE:
        return change.removes_rows or change.effect in (Effect.REPLACE, Effect.UNKNOWN)
    return tie.how == ties.ON_UPDATE and operation != "insert" and not set(columns).isdisjoint(tie.watches)


def _change(
    tie: ties.Tie, other: DatasetReference, change: Change, said: tuple[str, Sequence[str]], came_by: str | None
) -> Change | None:
    """What a change does to a table that is tied to its own. Between parents and children it goes one way only."""
    effect = change.effect
    flows: tuple[Flow, ...] = (Flow(change.dataset, None, other, None, Mode.DIRECT),)
    if tie.how in (ties.ON_DELETE, ties.ON_UPDATE):
        return Change(other, Effect.UPDATE, removes_rows=not tie.sets) if _fires(tie, change, *said) else None
    if said[0] in ("create", "rename"):
        return None
    if tie.how == ties.PARENT and came_by != ties.CHILD:
        flows = () if effect is Effect.DROP else flows
        kept = effect if effect is Effect.APPEND else Effect.UPDATE
        return Change(other, kept, removes_rows=change.removes_rows or kept is not effect, flows=flows)
    if tie.how != ties.CHILD or came_by == ties.PARENT or effect is Effect.APPEND:
        return None
    if effect in (Effect.REPLACE, Effect.DROP):
        return Change(other, effect, certain=change.certain)
    # Which of the children held the rows is not known.
    return Change(other, Effect.UPDATE, certain=False, removes_rows=change.removes_rows, flows=flows)
