"""The statements that need a view's definition: REFRESH, and a write through the view."""

from dataclasses import replace

from kg.model.codes import Effect, Subtype
from kg.sql import extents
from kg.sql.bodies import header_for
from kg.sql.changes import place_of
from kg.sql.headers import header_of
from kg.sql.lookup import called, triggers_on
from kg.sql.names import Name
from kg.sql.relations import Relation
from kg.sql.results import Table
from kg.sql.routines import Routine
from kg.sql.running import Step
from kg.sql.splitting import Piece
from kg.sql.variables import rows_of, tree_of


def run_refresh(piece: Piece, step: Step) -> bool:
    """Runs the query of a materialized view again, and says whether it could."""
    if piece.keys[:3] != ["REFRESH", "MATERIALIZED", "VIEW"]:
        return False
    start = 3 + (piece.key(3) == "CONCURRENTLY")
    name, end = piece.name_at(start)
    view = called(name, "view", None, step.session)
    if view is None or view.doubt or "NO" in piece.keys[end:]:
        return False
    writer = step.definitions.writer
    table = tree_of(Piece.of(f"DELETE FROM {piece.text(start, end)}", step.session.dialect), step.session).this
    writer.create(place_of(table, writer), _rows(view, step), extents.REPLACE)
    return True


def _rows(view: Routine, step: Step) -> Relation:
    header = header_for(view, step.runner)
    query = Piece.of(header.body, step.session.dialect)
    no_data = query.keys[-3:] == ["WITH", "NO", "DATA"]
    return rows_of(query.text(0, -3 if no_data else None), step).renamed(header.columns)


def write_through(piece: Piece, step: Step) -> None:
    """Moves the statement's write to a view on to the table behind it."""
    session = step.session
    for table in list(step.effects.changes) if piece.key(0) in ("INSERT", "UPDATE", "DELETE", "MERGE", "WITH") else ():
        view = called(tuple(part.lower() for part in table.parts), "view", None, session)
        if view is None or step.effects.changes[table].bare_query:
            continue
        if not any(header_of(each.sql, session.dialect).timing == "INSTEAD" for each in triggers_on(table, session)):
            _move(table, view, step)


def _move(table: Table, view: Routine, step: Step) -> None:
    effects, rows = step.effects, _rows(view, step)
    shown = {origin.table for origin in rows.everything().origins}
    if len(shown) != 1 or view.doubt:
        effects.gap(f"rows are written through the {view}, and the table that they go to is not known")
        return
    [base] = shown

    def column(name: str | None) -> str | None:
        value = rows.find(Name(name, True, step.session.dialect.columns)) if name else None
        return next((o.column for o in value.origins if o.subtype is Subtype.IDENTITY), name) if value else name

    effects.column_edges = [
        replace(edge, target=base, target_column=column(edge.target_column)) if edge.target == table else edge
        for edge in effects.column_edges
    ]
    effects.table_edges = [replace(edge, target=base) if edge.target == table else edge for edge in effects.table_edges]
    effects.gaps = [replace(g, target=base, column=column(g.column)) if g.target == table else g for g in effects.gaps]
    effects.writes = effects.writes - {table} | {base}
    # The view may show only some of the table's rows.
    change = replace(effects.changes.pop(table), table=base, sets=(), assigns=())
    effects.change(
        replace(change, effect=Effect.UPDATE, removes_rows=True) if change.effect is Effect.REPLACE else change
    )
