"""Runs the triggers that a write fires."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from sqlglot import exp

from kg.model.codes import Effect, Subtype
from kg.model.grouping import grouped
from kg.sql import extents
from kg.sql.bodies import header_for, run_body
from kg.sql.dialects import dialect_named
from kg.sql.headers import EVENTS, Header, header_of
from kg.sql.lookup import called, triggers_on
from kg.sql.relations import Column, Relation, UnsupportedError, stored
from kg.sql.results import Statement, Table, TableChange
from kg.sql.routines import Routine
from kg.sql.running import Context, Runner, Step
from kg.sql.scope import Source
from kg.sql.session import Place, Session, Temporary
from kg.sql.splitting import Piece
from kg.sql.values import CONSTANT, Origin, Value, combined
from kg.sql.variables import test_of

_SAME_EVENTS = {"COPY": "INSERT", "BULK": "INSERT", "LOAD": "INSERT", "REPLACE": "INSERT"}


def fire(piece: Piece, runner: Runner) -> None:
    """Runs the triggers of the statement that has just been added to the runner's list."""
    statement, place = runner.statements[-1], runner.place
    running = [(frame.routine.name, frame.routine.table) for frame in runner.frames if frame.routine]
    for change in statement.changes:
        if change.table.is_file or not (events := _events(piece, change)):
            continue
        for trigger in triggers_on(change.table, runner.session):
            header = header_of(trigger.sql, dialect_named(trigger.dialect))
            named = {word.text.strip('"').lower() for word in piece.words}
            fired = events & header.events - ({"UPDATE"} if header.watched and not header.watched & named else set())
            # A trigger's own write does not fire it again: either the database says so, or it adds no new edge.
            if (fired or not trigger.sql) and (trigger.name, trigger.table) not in running:
                action = partial(_run, trigger, change, statement, fired)
                runner.statement(Piece(()), place, action)


def _events(piece: Piece, change: TableChange) -> frozenset[str]:
    """What the statement may have done to the table's rows."""
    if change.bare_query:
        return EVENTS - {"TRUNCATE"}
    keys = [_SAME_EVENTS.get(piece.key(0), ""), *(k for at, k in enumerate(piece.keys) if piece.key(at - 1) != "FOR")]
    if piece.key(0) in ("CREATE", "ALTER", "DROP") or change.effect in (Effect.DROP, Effect.RENAME, Effect.VIEW):
        return frozenset()
    possible = {"INSERT"} if change.effect is Effect.APPEND else EVENTS
    if change.effect is Effect.UPDATE and not change.removes_rows:
        possible = {"INSERT", "UPDATE"}
    return EVENTS.intersection(possible, keys)


def _run(
    trigger: Routine, change: TableChange, statement: Statement, fired: frozenset[str], _: Piece, step: Step
) -> None:
    session, runner, table = step.session, step.runner, change.table
    if change.bare_query:
        step.effects.gap(f"{table} has the {trigger}, and it is not known whether its build fires that")
        return
    try:
        header = header_for(trigger, runner)
        body = _with_function(header, runner)
    except UnsupportedError as error:
        step.effects.gap(str(error))
        return
    rows = stored(table, session.columns(table))
    nothing = Relation(tuple(replace(item, value=CONSTANT) for item in rows.items), rows.rows)
    images = {"NEW": rows if fired - {"DELETE"} else nothing, "OLD": rows if fired - {"INSERT"} else nothing}
    if change.sets and "UPDATE" in fired:
        images["NEW"] = _as_written(rows, statement, table)
    records = {name.lower(): Relation(image.items) for name, image in images.items()}
    # What a write removed or overwrote is read before the write, and all else after it.
    read_at = statement.number if change.effect is Effect.REPLACE or change.sets else session.number
    session.read_into_variables.update(dict.fromkeys([*statement.reads, table], read_at))
    place = runner.place
    if header.for_each_row:
        control = combined([place.control, rows.rows, _condition(header, records, step)])
        place = Context(control, True, place.conditional, place.looped, place.survives_failure)
    tables = {
        name: Temporary(images[image], read_at=frozenset({(table, read_at)})) for image, name in header.transitions
    }
    with _readable(tables, session):
        outcome = run_body(replace(trigger, doubt=trigger.doubt or body[1]), body[0], runner, place, records=records)
    if header.timing == "INSTEAD":
        step.effects.reads.add(table)
        step.effects.gap(f"the {trigger} runs instead of the write, which may not have happened", table)
    elif header.timing == "BEFORE" and header.for_each_row and fired - {"DELETE"}:
        new = outcome.records["new"]
        items = [item for item in new.items if item not in images["NEW"].items]
        changed = Relation(tuple(items), outcome.frame.skips_rows.steering(Subtype.FILTER))
        if any(item.value != CONSTANT for item in items) or changed.rows.tables - {table}:
            step.definitions.writer.add(Place(table), _in_place(changed, table), extents.UPDATE)


def _as_written(rows: Relation, statement: Statement, table: Table) -> Relation:
    """The table is read as it was before the statement, so the new values are taken from their own sources too."""
    items = list(rows.items)
    edges = (edge for edge in statement.column_edges if edge.target == table and edge.target_column)
    for name, own in grouped(edges, lambda edge: edge.target_column).items():
        origins = {Origin(table, name), *(Origin(e.source, e.source_column, e.subtype, e.masking) for e in own)}
        column = Column(name, Value(frozenset(origins)))
        at = next((at for at, item in enumerate(items) if isinstance(item, Column) and item.name == name), len(items))
        items[at : at + 1] = [column]
    return Relation(tuple(items), rows.rows)


def _with_function(header: Header, runner: Runner) -> tuple[Header, str | None]:
    """A trigger in PostgreSQL only names a function. Gives the body to run, and any doubt about it."""
    call = Piece.of(header.body, runner.session.dialect)
    if call.key(0) != "CALL" or runner.session.dialect.name not in ("postgres", ""):
        return header, None
    name = call.name_at(1)[0]
    if (function := called(name, "function", 0, runner.session)) is None:
        raise UnsupportedError(f"a trigger runs the function {'.'.join(name)}, whose code is not seen")
    return header_for(function, runner), function.doubt


def _condition(header: Header, records: dict[str, Relation], step: Step) -> Value:
    sources = tuple(Source((name,), record) for name, record in records.items())
    definitions = replace(step.definitions, scope=replace(step.definitions.scope, sources=sources))
    return test_of(header.condition, replace(step, definitions=definitions))


@contextmanager
def _readable(tables: dict[str, Temporary], session: Session) -> Iterator[None]:
    """Within this, the body can read the changed rows as tables of these names."""
    own = {session.new_temporary(exp.table_(name)).table: table for name, table in tables.items()}
    hidden = {key: table for key, table in session.temporaries.items() if key in own}
    session.temporaries.update(own)
    try:
        yield
    finally:
        session.temporaries = {key: table for key, table in session.temporaries.items() if key not in own} | hidden


def _in_place(changed: Relation, table: Table) -> Relation:
    """The row that a trigger changes is the very row that it reads."""

    def own(value: Value) -> Value:
        marked = value.map(lambda origin: origin._replace(in_place=origin.table == table))
        return replace(marked, tables=marked.tables - {table})

    return Relation(tuple(replace(item, value=own(item.value)) for item in changed.items), own(changed.rows))
