"""Evaluates the expressions and queries inside procedural statements, and puts their values into variables."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from kg.model.codes import Subtype
from kg.sql.calls import as_value
from kg.sql.lexer import Kind, Token
from kg.sql.names import Name
from kg.sql.parsing import parse
from kg.sql.relations import Column, Relation, UnsupportedError, Wildcard, opaque
from kg.sql.running import Step
from kg.sql.session import Session
from kg.sql.splitting import Piece
from kg.sql.values import CONSTANT, Value, combined

OUTCOME = "found"
"""The variable that tells what the last statement found. Other dialects' words for that are respelled to it."""
_COUNTERS = ("ROWCOUNT", "ROW_COUNT", "FETCH_STATUS", "IDENTITY")
_CURSOR_ATTRIBUTES = ("FOUND", "NOTFOUND", "ROWCOUNT", "ISOPEN")


def tree_of(piece: Piece, session: Session) -> exp.Expr:
    """Parses a statement that may use variables."""
    tokens, keys, dialect = list(piece.tokens), piece.keys, session.dialect.name
    places = [at for at, token in enumerate(tokens) if token.kind is not Kind.SPACE]

    def put(at: int, count: int, text: str) -> None:
        for i in range(at, at + count):
            tokens[places[i]] = Token(Kind.WORD, text if i == at else "")

    if dialect == "tsql" and piece.key(0) == "INSERT":
        # sqlglot cannot read a table hint before the list of columns.
        hint = piece.name_at(1 + (piece.key(1) == "INTO"))[1]
        if keys[hint : hint + 2] == ["WITH", "("]:
            put(hint, piece.bracket(hint + 1)[1] - hint, "")
    for at, key in enumerate(keys if session.variables else ()):
        if key == ":" and dialect in ("snowflake", "oracle") and _is_bind(piece, at, session):
            put(at, 1, "$" if dialect == "snowflake" and piece.key(at + 2) != "." else " ")
        elif key == "@" == piece.key(at + 1) and piece.key(at + 2) in _COUNTERS:
            put(at, 3, f"@{OUTCOME}")
        elif key == "%" and piece.key(at + 1) in _CURSOR_ATTRIBUTES and dialect == "oracle":
            put(at - 1, 3, OUTCOME)
        elif keys[at : at + 3] == ["WHERE", "CURRENT", "OF"]:
            put(at + 1, 3, f"@{OUTCOME} = 1" if dialect == "tsql" else OUTCOME)
        elif keys[at : at + 2] == ["UPDATE", "("] and dialect == "tsql":
            put(at, 4, "1 = 1")
    return parse(Piece(tuple(tokens)), session.dialect)


def _is_bind(piece: Piece, at: int, session: Session) -> bool:
    """Whether the colon stands before a variable. Straight after a value, it reads a field of JSON."""
    name = piece.name_at(at + 1)[0][0]
    before = piece.tokens[len(piece.part(0, at + 1).tokens) - 2]
    follows_value = at and (before.kind in (Kind.WORD, Kind.QUOTED) or before.key in (")", "]"))
    return not follows_value and (name in session.variables or name in session.records)


def rows_of(sql: str, step: Step) -> Relation:
    """The result of a query. One that cannot be read gives a gap, and rows that carry it."""
    scope = step.definitions.scope
    try:
        rows = scope.query(tree_of(Piece.of(sql, step.session.dialect), step.session), scope)
    except UnsupportedError as error:
        step.effects.gap(str(error))
        return opaque(str(error))
    step.effects.read(rows)
    whole = combined([rows.everything(), rows.rows])
    # A function that is not seen may write, whatever becomes of its result.
    for cause in sorted(whole.unseen):
        step.effects.gap(cause)
    step.session.read_into_variables.update(pair for pair in sorted(step.session.read_at) if pair[0] in whole.tables)
    return rows


def value_of(expression: str, step: Step) -> Value:
    if not expression.strip():
        return CONSTANT
    # In T-SQL, `SELECT a = b` would name a column.
    rows = rows_of(f"SELECT ({expression})" if step.session.dialect.name == "tsql" else f"SELECT {expression}", step)
    return as_value(rows)


def test_of(condition: str, step: Step) -> Value:
    return rows_of(f"SELECT 1 WHERE {condition}", step).rows if condition.strip() else CONSTANT


def set_variable(name: str, value: Value, session: Session) -> None:
    session.variables[name] = value
    if session.dialect.name == "snowflake" or name == OUTCOME:
        # There a statement reads it with a sigil.
        session.variables[f"@{name}"] = value


def assign(target: Piece, value: Value, session: Session) -> None:
    """Sets a variable, an element of one, or a field of a record."""
    (name, *fields), end = target.name_at(0)
    name = name.lstrip(":")
    if end < len(target.keys):
        subscripts = (session.variables.get(word.text.lower(), CONSTANT) for word in target.words[end:])
        value = combined([value, *subscripts])
    if fields and name in session.records:
        record, field = session.records[name], Name(fields[0], False, session.dialect.columns)
        value = combined([value, record.find(field) or CONSTANT]) if end < len(target.keys) else value
        if known := record.known(field):
            items = tuple(replace(item, value=value) if item is known[0] else item for item in record.items)
        else:
            items = (*record.items, Column(field.stored, value))
        session.records[name] = Relation(items, record.rows)
        set_variable(name, session.records[name].whole_row(), session)
    elif fields or end < len(target.keys):
        set_variable(name, combined([session.variables.get(name, CONSTANT), value]), session)
    else:
        set_variable(name, value, session)
        if name in session.records:
            session.records[name] = record_of(value)


def record_of(value: Value) -> Relation:
    """A value, so that its fields can be read."""
    from_fields = tuple(Column(name, inner) for name, inner in value.fields if name)
    return Relation(from_fields or (Wildcard(value.through(Subtype.TRANSFORMATION)),))


def assign_row(targets: Sequence[Piece], rows: Relation, session: Session) -> None:
    """SELECT INTO, FETCH and FOR: several variables take a column each, and a single one may be a record."""
    set_variable(OUTCOME, rows.rows, session)
    if len(targets) != 1:
        for target, value in zip(targets, rows.by_position(len(targets)), strict=True):
            assign(target, combined([value, rows.rows]), session)
        return
    assign(targets[0], as_value(rows), session)
    if len(targets[0].keys) == 1:
        items = tuple(replace(item, value=combined([item.value, rows.rows])) for item in rows.items)
        session.records[targets[0].name_at(0)[0][0]] = Relation(items)
