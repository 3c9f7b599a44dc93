"""A generated column is computed from others of its row, so what a write puts into those goes into it too."""

from collections.abc import Iterator
from dataclasses import replace

from kg.model.codes import Effect, Mode, Subtype
from kg.sql.lookup import generated_in
from kg.sql.results import ColumnEdge, Gap, Statement, Table
from kg.sql.session import Session
from kg.sql.splitting import Piece
from kg.sql.ties import Tie, of_table


def with_generated(statement: Statement, piece: Piece, session: Session) -> Statement:
    if piece.key(0) == "ALTER":
        return _filled_in(statement, piece)
    edges, changes = list(statement.column_edges), []
    for change in statement.changes:
        table, sets = change.table, list(change.sets)
        fills = change.effect in (Effect.APPEND, Effect.UPDATE) and any(edge.target == table for edge in edges)
        for column, used in _generated(table, session) if fills or sets else ():
            into = [e for e in edges if e.target == table and (e.target_column or "").lower() in used]
            edges += (_onward(edge, column) for edge in into)
            is_set = any(name.lower() in used for name in sets)
            sets += [column] * is_set
            if change.effect is Effect.UPDATE and (into or is_set):
                # It is computed again from the columns that the statement leaves as they are, too.
                written = {name.lower() for name in (*sets, *(str(edge.target_column) for edge in into))}
                kept = [name for name in session.columns(table) or () if name.lower() in used - written]
                edges += (ColumnEdge(table, n, table, column, Mode.DIRECT, Subtype.TRANSFORMATION, None) for n in kept)
        changes.append(replace(change, sets=tuple(dict.fromkeys(sets))))
    return replace(statement, column_edges=tuple(dict.fromkeys(edges)), changes=tuple(changes))


def _filled_in(statement: Statement, piece: Piece) -> Statement:
    """A column that is added is computed for the rows that are there, which no edge shows."""
    added = [Tie.of(change.routine.signature or ()).sets[0] for change in of_table(piece, None, None)]
    cause = "it is generated from the table's other columns"
    gaps = (Gap(statement.number, cause, change.table, column) for change in statement.changes for column in added)
    return replace(statement, gaps=(*statement.gaps, *gaps))


def _generated(table: Table, session: Session) -> Iterator[tuple[str, set[str]]]:
    """Each such column, with the words of its expression. One that the table is known to lack has gone."""
    for tie in generated_in(table, session):
        [name], columns = tie.sets, session.columns(table)
        if spelled := [known for known in columns or [name] if known.lower() == name.lower()]:
            yield spelled[0], {word.lower() for word in tie.watches}


def _onward(edge: ColumnEdge, column: str) -> ColumnEdge:
    subtype = Subtype.TRANSFORMATION if edge.subtype is Subtype.IDENTITY else edge.subtype
    return replace(edge, target_column=column, subtype=subtype, masking=edge.masking or None)
