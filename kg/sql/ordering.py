"""Numbers a script's changes, so that each read comes before the changes that it did not see.

Rows that pass through a temporary table are read in one statement and written in a later one, and the edge belongs
to the later. If the source changes in between, as when rows are set aside, the table is emptied and they are put
back, then the statements from that change to the write get one number: they count as happening at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kg.model.codes import Effect
from kg.sql.results import Statement, Table, TableChange

ENDINGS = (Effect.REPLACE, Effect.DROP, Effect.RENAME, Effect.VIEW)
"""The effects after which a name no longer holds what it held."""


def in_steps(statements: Sequence[Statement]) -> list[Statement]:
    result = list(statements)
    for first, last, late in _spans(statements):
        group = statements[first - 1 : last]
        if _can_be_one_step(group):
            result[first - 1 : last] = _as_one_step(group)
        else:
            for number in late:
                result[number - 1] = _at_step(statements[number - 1], None)
    return result


def _at_step(statement: Statement, step: int | None) -> Statement:
    return replace(statement, changes=tuple(replace(c, step=c.step and step) for c in statement.changes))


def _touched(statement: Statement) -> set[Table]:
    return {table for change in statement.changes for table in (change.table, change.renamed_from) if table}


def _sources(statement: Statement) -> list[tuple[Table, int]]:
    """Each table that feeds the statement's changes, with the statement that read it. A view reads nothing yet."""
    fed = {change.table for change in statement.changes if change.effect is not Effect.VIEW}
    sources = {edge.source for edge in statement.table_edges if edge.target in fed}
    sources |= {rename.old for rename in statement.renames}
    return [(table, number) for table, number in statement.read_at if table in sources]


def _spans(statements: Sequence[Statement]) -> list[tuple[int, int, list[int]]]:
    """The first and last number of each run of statements to join, and those in it that write rows read earlier."""
    spans: list[tuple[int, int, list[int]]] = []
    for statement in statements:
        between = (
            other.number
            for table, number in _sources(statement)
            for other in statements[number - 1 : statement.number - 1]
            if table in _touched(other)
        )
        if first := min(between, default=0):
            late = [statement.number]
            while spans and spans[-1][1] >= first:
                start, _, earlier = spans.pop()
                first, late = min(first, start), earlier + late
            spans.append((first, statement.number, late))
    return spans


def _can_be_one_step(group: Sequence[Statement]) -> bool:
    """Not if one of the statements reads, moves or ends what an earlier one of them wrote."""
    changed: dict[Table, int] = {}
    filled: set[Table] = set()
    for statement in group:
        if any(changed.get(table, number) < number for table, number in _sources(statement)):
            return False
        if any(c.table in filled and (c.effect in ENDINGS or c.sets) for c in statement.changes):
            return False
        for table in _touched(statement):
            changed.setdefault(table, statement.number)
        filled |= {change.table for change in statement.changes if _brings_rows(statement, change)}
    return True


def _brings_rows(statement: Statement, change: TableChange) -> bool:
    return bool(change.renamed_from) or any(edge.target == change.table for edge in statement.table_edges)


def _as_one_step(group: Sequence[Statement]) -> Iterator[Statement]:
    """Emptying a table and then filling it is one replacement."""
    changes = [list(statement.changes) for statement in group]
    emptied: dict[Table, tuple[list[TableChange], TableChange]] = {}
    for statement, own in zip(group, changes, strict=True):
        for at, change in enumerate(own):
            if change.table in emptied and change.certain:
                holder, earlier = emptied.pop(change.table)
                holder.remove(earlier)
                if change.effect not in ENDINGS:
                    change = replace(earlier, effect=Effect.REPLACE, columns=change.columns or earlier.columns)
                change = own[at] = replace(change, passing=change.passing or earlier.passing)
            if change.effect in (Effect.REPLACE, Effect.DROP) and not _brings_rows(statement, change):
                emptied[change.table] = own, change
    for statement, own in zip(group, changes, strict=True):
        yield _at_step(replace(statement, changes=tuple(own)), group[-1].number)
