"""Finds the routine that a call means, and the triggers on a table, at one point of a script."""

from functools import reduce

from kg.sql.dialects import Case, dialect_named
from kg.sql.headers import header_of
from kg.sql.names import Name
from kg.sql.relations import UnsupportedError
from kg.sql.results import Table
from kg.sql.routines import DEFAULT_SCHEMAS, STRAY, Routine, applied, as_stray
from kg.sql.session import Session
from kg.sql.ties import GENERATED, KIND, Tie

_BUILT_IN_GOES_FIRST = ("tsql", "mysql")


def _in_force(key: str, kind: str, session: Session) -> list[Routine]:
    """What the database had, as changed by the script so far."""
    renamed = (routine.key for action, routine, _ in session.definitions if action == "rename-table")
    keys = dict.fromkeys([key, *(renamed if kind == "trigger" else ())])
    routines = reduce(applied, session.definitions, [each for k in keys for each in session.catalog.routines(k)])
    return [routine for routine in routines if routine.key == key and routine.kind == kind]


def moved_triggers(session: Session) -> list[Routine]:
    """The triggers of earlier scripts that this one leaves under another table's name."""
    keys = dict.fromkeys(routine.key for action, routine, _ in session.definitions if action == "rename-table")
    earlier = [each for key in keys for each in session.catalog.routines(key) if each.kind == "trigger"]
    tables = {(each.name, each.sql): each.table for each in earlier}
    later = reduce(applied, session.definitions, earlier)
    return [each for each in later if tables.get((each.name, each.sql), each.table) != each.table]


def _rank(defined: tuple[str, ...], name: tuple[str, ...], session: Session) -> int:
    """How well a routine's name fits a name in the SQL. The higher the better, and 0 for another name."""
    database = name[-3] if len(name) > 2 else session.database.text.lower() if session.database else ""
    if database and defined[0] not in ("", database):
        return 0
    path = [each.text.lower() for each in session.search_path or filter(None, [session.schema])]
    wanted = [name[-2]] if len(name) > 1 and name[-2] else path
    if defined[1] in wanted:
        return 100 - wanted.index(defined[1])
    if not defined[1]:
        # It was created in the schema that was current then, which is most often the default one.
        return 2 if not wanted or wanted is path or wanted[0] in DEFAULT_SCHEMAS else 0
    return 0 if wanted else 2 if defined[1] in DEFAULT_SCHEMAS else 1


def called(name: tuple[str, ...], kind: str, arguments: int | None, session: Session) -> Routine | None:
    """None if no routine of this name is known. Raises UnsupportedError if several fit."""
    known = _in_force(name[-1], kind, session)
    if len(known) > 1 or any(routine.signature is not None for routine in known):
        known = [routine for routine in known if arguments is None or _takes(routine, arguments)]
    top = max((_rank(routine.name, name, session) for routine in known), default=0)
    fitting = [routine for routine in known if top and _rank(routine.name, name, session) == top]
    if len(fitting) > 1:
        raise UnsupportedError(f"{'.'.join(name)} is called, and more than one {kind} fits the call")
    return next(iter(fitting), None)


def _takes(routine: Routine, count: int) -> bool:
    parameters = header_of(routine.sql, dialect_named(routine.dialect)).parameters
    inputs = [parameter for parameter in parameters if parameter.is_input]
    most = len(parameters if routine.kind == "procedure" else inputs)
    enough = count >= sum(not parameter.is_optional for parameter in inputs)
    return not routine.sql or (enough and (count <= most or any(each.is_variadic for each in inputs)))


def namesakes(name: str, session: Session) -> list[Routine]:
    """The user's functions that a call of this built-in name may mean instead."""
    known = [] if session.dialect.name in _BUILT_IN_GOES_FIRST else _in_force(name, "function", session)
    return [routine for routine in known if _rank(routine.name, (name,), session) > 1]


def generated_in(table: Table, session: Session) -> list[Tie]:
    name = tuple(part.lower() for part in table.parts)
    known = (each for each in _in_force(name[-1], KIND, session) if each.table and _rank(each.table, name, session))
    return [Tie.of(each.signature) for each in known if each.signature and each.signature[0] == GENERATED]


def triggers_on(table: Table, session: Session) -> list[Routine]:
    """In the order of their names, in which PostgreSQL fires them."""
    name = tuple(part.lower() for part in table.parts)
    known = [each for each in _in_force(name[-1], "trigger", session) if each.table and not each.disabled]
    fitting = [each for each in known if _rank(each.table, name, session)]
    fitting += (as_stray(each) for each in known if each not in fitting and _may_be_on(each, table, session))
    sure = {each.name[-1] for each in fitting if each.doubt != STRAY}
    return sorted((t for t in fitting if t.doubt != STRAY or t.name[-1] not in sure), key=lambda each: each.name)


def _may_be_on(trigger: Routine, table: Table, session: Session) -> bool:
    """A trigger that was made with no known search path may be in any schema, unless the default one has its table."""
    database, schema, _ = trigger.table
    if schema or (database and len(table.parts) > 2 and table.parts[-3].lower() != database):
        return False
    in_default = ([Name(part, True, Case.IGNORED) for part in (each, trigger.key)] for each in DEFAULT_SCHEMAS)
    return not any(map(session.catalog.ending_in, in_default))
