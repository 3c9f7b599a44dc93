"""The statements that only procedural SQL has: declarations, assignments, conditions, cursors and returns."""

from kg.model.codes import Subtype
from kg.sql.blocks import EXITS, NOTICES, Role
from kg.sql.bodies import executed
from kg.sql.calls import as_value
from kg.sql.lexer import words
from kg.sql.relations import Relation, UnsupportedError, opaque
from kg.sql.running import Step
from kg.sql.splitting import Piece
from kg.sql.states import State
from kg.sql.values import CONSTANT, Value, combined
from kg.sql.variables import OUTCOME, assign, assign_row, record_of, rows_of, set_variable, test_of, value_of

_INERT = words("NULL CLOSE DEALLOCATE MOVE WAITFOR REVERT ENABLE DISABLE")
_RAISES = words("RAISE THROW RAISERROR SIGNAL RESIGNAL")
_WRITES = words("INSERT UPDATE DELETE MERGE")
_QUERIES = words("SELECT WITH VALUES TABLE (")
_INTO_IS_VARIABLE = ("oracle", "snowflake", "mysql")


def run_procedural(piece: Piece, step: Step) -> bool:
    """Carries out a procedural statement, and says whether this was one."""
    head, session = piece.key(0), step.session
    after_name = piece.name_at(0)[1]
    after_name = piece.find(("]",), after_name) + 1 if piece.key(after_name) == "[" else after_name
    if piece.role is Role.MARK or head in _INERT:
        pass
    elif piece.role is Role.CONDITION:
        step.condition = _head(piece, step)
    elif piece.role is Role.DECLARATION:
        _declare(piece, step)
    elif head == "LET" or (head == "DECLARE" and ("CURSOR" in piece.keys[:6] or session.dialect.name == "mysql")):
        _declare(piece.part(1), step)
    elif piece.key(after_name) == ":=" or (piece.key(after_name) == "=" and step.frame.is_body):
        assign(piece.part(0, after_name), value_of(piece.text(after_name + 1), step), session)
    elif head == "SET" and _sets_variables(piece, step):
        _set(piece, step)
    elif head in EXITS or head in _RAISES:
        _leave(piece, step)
    elif head == "PERFORM":
        set_variable(OUTCOME, rows_of(f"SELECT {piece.text(1)}", step).rows, session)
    elif head == "GET" and "DIAGNOSTICS" in piece.keys[:3]:
        for item in piece.part(piece.keys.index("DIAGNOSTICS") + 1).items():
            counts = item.keys[-1] == "ROW_COUNT"
            assign(item.part(0, 1), session.variables.get(OUTCOME, CONSTANT) if counts else CONSTANT, session)
    elif head == "OPEN" and piece.key(1) not in ("SYMMETRIC", "MASTER"):
        _open(piece.part(1), step)
    elif head == "FETCH":
        into = piece.find(("INTO",))
        rows = session.records.get(_cursor_key(piece.part(into - 1 - (piece.key(into - 2) == "@"), into)))
        assign_row(piece.part(into + 1).items(), rows or opaque("a cursor was opened out of sight"), session)
    else:
        return _into_variables(piece, step)
    return True


def _head(piece: Piece, step: Step) -> Value:
    """What the head of a branch or a loop tests."""
    head = piece.key(0)
    piece = piece.part(1, -1 if piece.keys[-1] in ("THEN", "LOOP", "DO") else None)
    if head in ("FOR", "FOREACH"):
        at = piece.find(("IN", "AS"))
        rows = _loop_rows(piece.part(at + 1), step)
        assign_row(piece.part(0, min(at, piece.find(("SLICE",)))).items(), rows, step.session)
        return rows.rows
    if head == "CASE":
        when = piece.find(("WHEN",))
        return combined([value_of(piece.text(0, when), step), value_of(piece.text(when + 1), step)])
    if head not in ("IF", "ELSIF", "ELSEIF", "WHILE", "UNTIL", "WHEN"):
        raise UnsupportedError("the statement is nested too deeply")
    if _WRITES.intersection(piece.keys) and step.session.dialect.name != "tsql":
        raise UnsupportedError("the statement could not be parsed")
    return value_of(piece.text(), step) if head == "WHEN" else test_of(piece.text(), step)


def _loop_rows(source: Piece, step: Step) -> Relation:
    dots = next((at for at in range(len(source.keys)) if source.keys[at : at + 2] == [".", "."]), None)
    if source.name_at(0)[0][0] in step.frame.cursors:
        return _open(source, step)
    if source.key(0) == "EXECUTE" or (source.key(0) in _QUERIES and dots is None):
        return _query(source, step)
    # A range of numbers, the elements of an array, or a result that a variable holds.
    bounds = source.text(source.key(0) in ("REVERSE", "ARRAY"))
    parts = Piece.of(bounds.replace("..", " , "), step.session.dialect)
    text = " ".join("," if word.key in ("TO", "BY") else word.text for word in parts.words)
    value = combined(value_of(item.text(), step) for item in Piece.of(text, step.session.dialect).items())
    value = value.through(Subtype.TRANSFORMATION)
    return Relation(record_of(value).items, value.steering(Subtype.FILTER))


def _query(piece: Piece, step: Step) -> Relation:
    return executed(piece, step) if piece.key(0) == "EXECUTE" else rows_of(piece.text(), step)


def _declare(piece: Piece, step: Step) -> None:
    session = step.session
    name = piece.name_at(piece.key(0) == "CURSOR")[0][0]
    if "HANDLER" in piece.keys[:2]:
        if (_WRITES | {"CALL"}).intersection(piece.keys):
            raise UnsupportedError("the statements of an error handler are not followed")
    elif "CURSOR" in piece.keys[: (start := piece.find(("FOR", "IS")))] and start < len(piece.keys):
        query = piece.part(start + 1)
        step.frame.cursors[name] = query.part(0, query.find(("FOR",)))
        if (bracket := piece.find(("(",))) < start:
            session.variables.update((item.name_at(0)[0][0], CONSTANT) for item in piece.bracket(bracket)[0].items())
    elif piece.key(1) == "ALIAS":
        old = piece.text(3).lower().replace("$", "@")
        set_variable(name, session.variables.get(old, CONSTANT), session)
        session.records[name] = session.records.get(old) or record_of(session.variables[name])
    elif piece.key(0) not in ("PROCEDURE", "FUNCTION", "PRAGMA", "TYPE"):
        start = piece.find((":=", "=", "DEFAULT"))
        value = value_of(piece.text(start + 1), step)
        for item in piece.part(0, start).items():
            set_variable(item.name_at(0)[0][0], value, session)
        session.records[name] = record_of(value)


def _sets_variables(piece: Piece, step: Step) -> bool:
    """Not a setting of the session. Variables with a sigil are left to the parser, unless they take a cursor."""
    (name, *_), end = piece.name_at(1)
    known = name in step.session.variables or name in step.session.records
    return piece.key(end) == "=" and (piece.key(end + 1) == "CURSOR" or (known and name[0] != "@"))


def _set(piece: Piece, step: Step) -> None:
    if piece.key(piece.name_at(1)[1] + 1) == "CURSOR":
        _declare(piece.part(1), step)
        return
    for item in piece.part(1).items():
        at = item.find(("=",))
        assign(item.part(0, at), value_of(item.text(at + 1), step), step.session)


def _cursor_key(name: Piece) -> str:
    """A cursor's rows are kept among the records, under a name that no SQL can spell."""
    return f"cursor {name.name_at(0)[0][0]}"


def _open(piece: Piece, step: Step) -> Relation:
    (name, *_), end = piece.name_at(0)
    start = piece.find(("FOR",))
    query = piece.part(start + 1) if start < len(piece.keys) else step.frame.cursors.get(name)
    rows = _query(query, step) if query else opaque("a cursor was declared out of sight")
    if end < start and piece.key(end) in ("(", "USING"):
        given = as_value(rows_of(f"SELECT {piece.text(end + (piece.key(end) == 'USING'))}", step))
        rows = rows.with_rows(given.steering(Subtype.FILTER))
    step.session.records[_cursor_key(piece)] = rows
    set_variable(name, combined([rows.everything(), rows.rows]), step.session)
    return rows


def _leave(piece: Piece, step: Step) -> None:
    """RETURN and its like. What comes later runs only if the conditions of this statement did not hold."""
    frame, head = step.frame, piece.key(0)
    if head == "RETURN" and not _returns(piece, step):
        return
    if head in _RAISES and (not frame.tried or piece.key(1) in NOTICES):
        # The script succeeded, so an error that nothing catches was not raised.
        return
    if head == "GOTO":
        step.effects.gap("control flow: GOTO is not followed")
    when = piece.find(("WHEN",)) if head in ("EXIT", "CONTINUE") else len(piece.keys)
    control, state = combined([frame.control, test_of(piece.text(when + 1), step)]), State.of(step.session)
    step.ends_path = when == len(piece.keys) and head not in ("GOTO", "RAISERROR", "LEAVE", "EXIT")
    if frame.context.looped and head not in ("RETURN", "GOTO", *_RAISES):
        frame.loop_exits.append((state, control))
    if not frame.context.looped or head in ("RETURN", "GOTO", *_RAISES) or when > 1:
        frame.left = control
        frame.exits.append(state)


def _returns(piece: Piece, step: Step) -> bool:
    """Notes what a RETURN gives, and says whether the routine ends there."""
    frame, kind = step.frame, piece.key(1)
    if kind == "QUERY":
        rows = _query(piece.part(2), step)
    elif kind == "NEXT" and len(piece.keys) == 2:
        frame.exits.append(State.of(step.session))
        return False
    elif kind == "NEXT":
        rows = step.session.records.get(piece.text(2).lower()) or rows_of(f"SELECT {piece.text(2)}", step)
    elif kind in ("SELECT", "WITH") or (kind == "(" and piece.key(2) in ("SELECT", "WITH", "(")):
        is_whole = kind != "(" or piece.bracket(1)[1] == len(piece.keys)
        rows = rows_of(piece.text(1) if is_whole else f"SELECT {piece.text(1)}", step)
    else:
        value = value_of(piece.text(2 if kind == "TABLE" else 1), step)
        frame.returned.append(combined([value, frame.control.steering(Subtype.CONDITIONAL)]))
        frame.skips_rows = combined([frame.skips_rows, frame.control if kind == "NULL" else CONSTANT])
        return True
    frame.results.append(rows.with_rows(frame.control.steering(Subtype.FILTER)))
    return kind not in ("QUERY", "NEXT")


def _into_variables(piece: Piece, step: Step) -> bool:
    """SELECT ... INTO, EXECUTE ... INTO and RETURNING ... INTO, where the rows go to variables and not to a table."""
    session, head = step.session, piece.key(0)
    returning = piece.find(("RETURNING",))
    writes = piece.find(_WRITES - {"UPDATE"}) < len(piece.keys) or head == "UPDATE"
    into = piece.find(("INTO",), returning if writes else 0)
    if into == len(piece.keys) or head not in _WRITES | {"SELECT", "WITH", "EXECUTE"}:
        return False
    start = end = into + 1 + (piece.key(into + 1) == "STRICT")
    while end == start or piece.key(end) == ",":
        end = piece.name_at(end + (end > start))[1]
    name = piece.name_at(start)[0][0]
    is_known = name in session.variables or name in session.records or name in step.frame.outputs
    if session.dialect.name == "tsql" or not (is_known or session.dialect.name in _INTO_IS_VARIABLE):
        return False
    into -= 2 * (piece.key(into - 1) == "COLLECT")
    rest = Piece.of(f"{piece.text(0, into)} {piece.text(end)}", session.dialect)
    if head == "EXECUTE":
        rows = executed(rest, step)
    elif writes:
        rows = _returned(rest, returning, step)
    else:
        rows = rows_of(rest.text(), step)
    assign_row(piece.part(start, end).items(), rows, session)
    return True


def _returned(piece: Piece, returning: int, step: Step) -> Relation:
    """A write returns columns of the rows that it wrote."""
    step.runner.carry_out(piece.part(0, returning), step)
    verb = piece.find(_WRITES)
    start = verb + 1 + (piece.key(verb + 1) in ("INTO", "FROM"))
    end = piece.find(("(", "SET", "WHERE", "USING", "VALUES", "SELECT", "DEFAULT", "RETURNING", "WITH"), start)
    if piece.key(verb) != "INSERT" and piece.find(("FROM", "USING"), end) < returning:
        return opaque("the rows that a write returns are not followed")
    return rows_of(f"SELECT {piece.text(returning + 1)} FROM {piece.text(start, end)}", step)
