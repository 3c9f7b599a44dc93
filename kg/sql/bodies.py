"""Follows a call into the routine's body, and runs the SQL that a DO block or an EXECUTE gives as a literal."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from sqlglot import exp

from kg.model.codes import Subtype
from kg.sql import extents
from kg.sql.calls import as_value
from kg.sql.changes import insert_rows, place_of
from kg.sql.code_strings import code_in
from kg.sql.dialects import dialect_named
from kg.sql.headers import Header, Parameter, header_of
from kg.sql.lexer import words
from kg.sql.lookup import called
from kg.sql.relations import Column, Relation, UnsupportedError, opaque, stacked
from kg.sql.results import Gap, Statement, Table
from kg.sql.routines import Routine
from kg.sql.running import MOST_STATEMENTS, Context, Frame, Runner, Step
from kg.sql.scope import Scope
from kg.sql.session import Session, Temporary
from kg.sql.splitting import Piece, program_of
from kg.sql.values import CONSTANT, Value, combined, one_of, unresolved
from kg.sql.variables import OUTCOME, assign, record_of, set_variable, tree_of, value_of

_DYNAMIC = "dynamic SQL is run"
_UNSEEN = "a procedure is called, whose code is not seen"
_DEEPEST = 12
# What the language itself declares in a body.
_GIVEN = words(
    f"{OUTCOME} sqlerrm sqlstate sqlcode sqlrowcount tg_op tg_name tg_when tg_level tg_relid tg_relname tg_table_name "
    "tg_table_schema tg_nargs tg_argv"
)


class Argument(NamedTuple):
    value: Value
    name: str | None = None
    variable: Piece | None = None
    """The argument's text if it is a bare name, to which an output parameter goes back."""


class Outcome(NamedTuple):
    frame: Frame
    variables: Mapping[str, Value]
    records: Mapping[str, Relation]
    tables: Mapping[Table, Temporary]
    """Its table variables."""


def run_call(piece: Piece, step: Step) -> bool:
    """Carries out a statement that runs other code, and says whether this was one."""
    head, dialect = piece.key(0), step.session.dialect.name
    inserted = piece.find(("EXEC", "EXECUTE")) if head == "INSERT" and dialect == "tsql" else len(piece.keys)
    after_name = piece.name_at(0)[1]
    if inserted < len(piece.keys):
        rows, writer = executed(piece.part(inserted), step), step.definitions.writer
        node = tree_of(Piece.of(f"{piece.text(0, inserted)} SELECT 1", step.session.dialect), step.session)
        writer.add(place_of(node.this, writer), insert_rows(node, rows, step.definitions.scope, writer), extents.APPEND)
    elif head in ("CALL", "EXEC", "EXECUTE", "DO") and "SP_RENAME" not in piece.keys[:5]:
        if piece.key(1) != "AS":
            step.frame.results.extend(_results(piece, step))
    elif dialect == "oracle" and piece.key(after_name) in ("(", "") and head not in ("COMMIT", "ROLLBACK", "SELECT"):
        if head in ("", "END", "(", "BEGIN") or piece.name_at(0)[0][0] == "dbms_output":
            return head not in ("", "(")
        _procedure(piece, step)
    else:
        return False
    return True


def executed(piece: Piece, step: Step) -> Relation:
    """The rows that an EXECUTE gives."""
    try:
        results = _results(piece, step)
    except UnsupportedError as error:
        step.effects.gap(str(error))
        return opaque(str(error))
    return reduce(stacked, results) if results else opaque("the rows that a call gives are not known")


def _results(piece: Piece, step: Step) -> list[Relation]:
    if piece.key(0) == "CALL":
        return _procedure(piece.part(1), step)
    if code := code_in(piece.words, step.session.dialect):
        return _literal(code, piece, step)
    status = piece.key(1) == "@" and piece.key(3) == "="
    start = 4 if status else 1
    dynamic = piece.key(0) == "DO" or {"IMMEDIATE", "SP_EXECUTESQL"} & set(piece.keys) or piece.key(start) in ("(", "@")
    if dynamic or (piece.key(0) == "EXECUTE" and step.frame.is_body and step.session.dialect.name != "tsql"):
        raise UnsupportedError(_DYNAMIC)
    return _procedure(piece.part(start), step, piece.part(1, 3) if status else None)


def _procedure(call: Piece, step: Step, status: Piece | None = None) -> list[Relation]:
    name, end = call.name_at(0)
    listed = call.bracket(end)[0] if call.key(end) == "(" else call.part(end, call.find(("WITH",), end))
    # Snowflake's CALL can put its result into a variable.
    status = call.part(into + 1) if (into := call.find(("INTO",))) < len(call.keys) else status
    routine = called(name, "procedure", len(listed.items()), step.session)
    if routine is None:
        raise UnsupportedError(_UNSEEN)
    header = header_for(routine, step.runner)
    arguments = [_argument(item, step) for item in listed.items()]
    bound = _bound(header.parameters, arguments)
    outcome = run_body(routine, header, step.runner, step.runner.place, bound)
    for parameter, argument in bound:
        if parameter.is_output and argument.variable:
            assign(argument.variable, outcome.variables.get(parameter.name, CONSTANT), step.session)
    if status:
        assign(status, one_of(outcome.frame.returned), step.session)
    return outcome.frame.results


def _argument(item: Piece, step: Step) -> Argument:
    (name, *_), end = item.name_at(0)
    is_named = item.key(end) in ("=>", ":=") or (item.key(end) == "=" and item.key(0) == "@")
    given = item.part(end + 1 if is_named else 0, -1 if item.keys[-1] in ("OUT", "OUTPUT") else None)
    variable = given if given.name_at(0)[1] == len(given.keys) else None
    # In T-SQL a bare word is a string.
    is_constant = given.keys == ["DEFAULT"] or (step.session.dialect.name == "tsql" and given.key(0) != "@")
    return Argument(CONSTANT if is_constant else value_of(given.text(), step), name if is_named else None, variable)


def _bound(parameters: Sequence[Parameter], arguments: Sequence[Argument]) -> list[tuple[Parameter, Argument]]:
    """Each parameter with its argument. One that has none takes its default, which is a constant."""
    by_position = [argument for argument in arguments if argument.name is None]
    by_name = {argument.name: argument for argument in arguments}
    inputs = [parameter for parameter in parameters if parameter.is_input]
    listed = list(parameters) if len(arguments) > len(inputs) else inputs
    bound = []
    for at, parameter in enumerate(listed):
        argument = by_position[at] if at < len(by_position) else by_name.get(parameter.name, Argument(CONSTANT))
        if parameter.is_variadic:
            argument = Argument(combined(each.value for each in [argument, *by_position[at:]]))
        bound.append((parameter, argument))
    return bound


def header_for(routine: Routine, runner: Runner) -> Header:
    """Raises UnsupportedError where the body cannot be followed."""
    runner.followed.add(routine)
    header = header_of(routine.sql, dialect_named(routine.dialect or runner.session.dialect.name))
    if not header.body:
        raise UnsupportedError(f"the {routine} is run, and {routine.doubt or 'its body is not SQL, or was not kept'}")
    if any(frame.routine == routine for frame in runner.frames):
        raise UnsupportedError(f"the {routine} calls itself, which is not followed")
    if len(runner.frames) > _DEEPEST or runner.spent > MOST_STATEMENTS:
        raise UnsupportedError("there are too many calls to follow")
    return header


def run_body(
    routine: Routine,
    header: Header,
    runner: Runner,
    place: Context,
    bound: Sequence[tuple[Parameter, Argument]] = (),
    records: Mapping[str, Relation] | None = None,
) -> Outcome:
    session, first = runner.session, len(runner.statements)
    passed = {
        Table(("", parameter.name)): table
        for parameter, argument in bound
        if argument.variable and (table := session.temporaries.get(Table(("", argument.variable.text().lower()))))
    }
    with runner.interrupted(), _own_names(session, routine, header) as tables:
        session.temporaries.update(passed)
        for at, (parameter, argument) in enumerate(bound, start=1):
            value = argument.value if parameter.is_input else CONSTANT
            session.variables[f"@{at}"] = value
            set_variable(parameter.name, value, session)
            session.records[parameter.name] = record_of(value)
        # A parameter can be named after its routine.
        session.records[routine.name[-1]] = Relation(tuple(Column(p.name, argument.value) for p, argument in bound))
        session.records.update(records or {})
        if routine.kind == "trigger" and session.dialect.name == "tsql":
            # There @@ROWCOUNT starts as that of the statement which fired the trigger.
            set_variable(OUTCOME, session.temporaries[Table(("", "inserted"))].relation.rows, session)
        if header.result.startswith("@"):
            empty = Relation(tuple(Column(name, CONSTANT) for name in _columns(header, session)))
            session.temporaries[Table(("", header.result))] = Temporary(empty)
        outputs = frozenset([*(each.name for each in header.parameters), *map(str.lower, _columns(header, session))])
        place = place._replace(guarded=True) if routine.doubt else place
        frame = Frame(program_of(header.body, session.dialect, is_body=True), place, routine, True, outputs=outputs)
        runner.run(frame)
        outcome = Outcome(frame, session.variables, session.records, tables)
    if routine.doubt:
        _doubt(runner, first, f"the {routine} is run, and {routine.doubt}")
    return outcome


def _doubt(runner: Runner, first: int, cause: str) -> None:
    """A gap for each table that the statements from `first` on write, and one for the script as a whole."""
    number = len(runner.statements) + 1
    written = sorted({table for statement in runner.statements[first:] for table in statement.writes})
    read = tuple(sorted({table for statement in runner.statements[first:] for table in statement.reads}))
    gaps = tuple(Gap(number, cause, table) for table in [*(written if read else ()), None])
    runner.statements.append(Statement(read, gaps=gaps, number=number))
    runner.session.number = number + 1


@contextmanager
def _own_names(session: Session, routine: Routine, header: Header) -> Iterator[dict[Table, Temporary]]:
    """A body has its own variables and may have its own defaults. Gives a dict that gets its table variables."""
    saved = session.variables, session.records, session.dialect, session.database, session.schema, session.search_path
    outer_tables, outer_names = _take_table_variables(session), set(session.temporaries)
    own_tables: dict[Table, Temporary] = {}
    # The user variables of MySQL and Snowflake belong to the session.
    shared = session.dialect.name in ("mysql", "snowflake")
    session.variables = {name: value for name, value in session.variables.items() if shared and name[:1] == "@"}
    session.variables |= dict.fromkeys([*_GIVEN, f"@{OUTCOME}"], CONSTANT)
    session.records = {}
    session.dialect = session.dialect if session.dialect.name else dialect_named(routine.dialect)
    if header.search_path:
        session.search_path = [name for name in map(session.given, header.search_path) if name]
        session.schema = session.search_path[0]
    if session.database and routine.name[0] not in ("", session.database.text.lower()):
        session.database = session.given(routine.name[0])
    try:
        yield own_tables
    finally:
        own_tables.update(_take_table_variables(session))
        # In T-SQL a `#table` ends with the procedure that made it.
        for table in set(session.temporaries) - outer_names:
            if table.parts[-1].startswith("#") and f"#{table.parts[-1]}" not in header.body.lower():
                del session.temporaries[table]
        session.temporaries.update(outer_tables)
        if session.dialect.name == "mysql":
            saved[0].update((name, value) for name, value in session.variables.items() if name[:1] == "@")
        session.variables, session.records, session.dialect, session.database, session.schema = saved[:5]
        session.search_path = saved[5]


def _take_table_variables(session: Session) -> dict[Table, Temporary]:
    return {t: session.temporaries.pop(t) for t in list(session.temporaries) if t.parts[-1].startswith("@")}


def _columns(header: Header, session: Session) -> list[str]:
    """The columns of the table that a function returns, where its header tells them."""
    names = header.columns or [each.name for each in header.parameters if each.is_output]
    return [session.name(exp.to_identifier(name.strip('"[]`'), quoted=name[:1] in '"[`')).stored for name in names]


def _literal(code: str, piece: Piece, step: Step) -> list[Relation]:
    session, runner = step.session, step.runner
    if len(runner.frames) > _DEEPEST:
        raise UnsupportedError("there are too many calls to follow")
    is_block = piece.key(0) == "DO" or session.dialect.name in ("snowflake", "oracle")
    using = piece.find(("USING",))
    items = piece.items()[2:] if "SP_EXECUTESQL" in piece.keys else piece.part(using + 1).items()
    binds = [_argument(_named(item), step) for item in items]
    by_position = [bind for bind in binds if bind.name is None and bind.value != CONSTANT]
    if by_position and session.dialect.name not in ("postgres", "redshift"):
        step.effects.gap("values are bound to dynamic SQL by position")
    saved = dict(session.variables), dict(session.records)
    session.variables.update((bind.name or f"@{at}", bind.value) for at, bind in enumerate(binds, start=1))
    session.variables.update((name, CONSTANT) for name in _GIVEN if is_block and name not in session.variables)
    frame = Frame(program_of(code, session.dialect, is_body=is_block), runner.place, is_body=is_block)
    with runner.interrupted():
        runner.run(frame)
    changed, (session.variables, session.records) = session.variables, saved
    for item, bind in zip(items, binds, strict=True):
        if item.keys[-1] in ("OUT", "OUTPUT") and bind.variable:
            assign(bind.variable, changed.get(bind.name or "", unresolved(_DYNAMIC)), session)
    return frame.results


def _named(item: Piece) -> Piece:
    """BigQuery's `value AS name`, in the form `@name = value`."""
    if item.key(len(item.keys) - 2) != "AS":
        return item
    return Piece.of(f"@{item.text(-1)} = {item.text(0, -2)}", dialect_named("bigquery"))


def function_result(
    runner: Runner, name: tuple[str, ...], node: exp.Expr, values: Sequence[Value], scope: Scope
) -> Relation | None:
    """The rows that a user's function gives. A scalar is one column with no name. None if it is not defined."""
    session, first = runner.session, len(runner.statements)
    try:
        if (routine := called(name, "function", len(values), session)) is None:
            return None
        header = header_for(routine, runner)
    except UnsupportedError as error:
        number = first + 1
        runner.statements.append(Statement(gaps=(Gap(number, str(error)),), number=number))
        session.number = number + 1
        return None
    names = [part.this.name.lower() if isinstance(part, exp.Kwarg) else None for part in node.expressions]
    arguments = list(map(Argument, values, [None] * (len(values) - len(names)) + names))
    # A function is called for each row, unless it stands alone in a query with no table.
    query = node.find_ancestor(exp.Select)
    is_once = query is not None and query.parent is None and not scope.sources and not query.args.get("where")
    place = runner.place
    if not is_once or node.find_ancestor(exp.Case):
        place = place._replace(control=combined([place.control, scope.joined.rows]), guarded=True, looped=True)
    outcome = run_body(routine, header, runner, place, _bound(header.parameters, arguments))
    ran = runner.statements[first:]
    if place.looped and not is_once and any(statement.writes for statement in ran):
        _doubt(runner, first, f"the {routine} writes, and what decides how often it is called is not followed")
    session.read_at |= {(table, session.number) for statement in ran for table in statement.reads}
    # What the body could not tell may have gone into the result.
    missing = Value(gaps=frozenset(gap.cause for statement in ran for gap in statement.gaps if gap.target is None))
    return _function_rows(header, outcome, session).with_rows(missing)


def _function_rows(header: Header, outcome: Outcome, session: Session) -> Relation:
    frame, names = outcome.frame, _columns(header, session)
    if table := outcome.tables.get(Table(("", header.result))):
        return table.relation
    results = frame.results
    if not any(piece.key(0) == "RETURN" for piece in frame.program.pieces):
        # A function in plain SQL gives the result of its last query.
        results = results[-1:]
    if names and (not results or any(name.lower() in outcome.variables for name in names)):
        results = [*results, Relation(tuple(Column(n, outcome.variables.get(n.lower(), CONSTANT)) for n in names))]
    if not results:
        return Relation((Column(None, one_of(frame.returned)),))
    if not names and len(results) > 1 and frame.returned:
        return Relation((Column(None, one_of([*frame.returned, *map(as_value, results)])),))
    rows = reduce(stacked, (result.renamed(names) for result in results))
    returned = combined(frame.returned).through(Subtype.TRANSFORMATION) if not names else CONSTANT
    return replace(rows, items=tuple(replace(item, value=one_of([item.value, returned])) for item in rows.items))
