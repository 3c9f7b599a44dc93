"""Works out what the statements of a logged transaction did, with the SQL analyser."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from kg.model.codes import Effect
from kg.model.documents import Document
from kg.model.grouping import grouped
from kg.model.logs import UNSURE_NAME
from kg.model.references import DatasetReference
from kg.sources.logged import Sent, last_name
from kg.sources.logs.connection import Ran, Setting
from kg.sources.logs.heads import Head
from kg.sources.logs.knock_on import has_triggers, with_knock_on
from kg.sources.logs.statements import ANY_EFFECT, CALLING, CALLS, EMPTY, TEMPORARY, WRITES, Statement
from kg.sources.logs.tables import known_tables, last_names
from kg.sources.routines import Routines
from kg.sql.routines import InForce
from kg.sql.warehouse import Change, Script, Unresolved, Warehouse, is_table

_UNSEEN = {
    "execute": "a prepared statement is run, and the log does not have its PREPARE",
    "unlog": "it lowers what the server logs",
    "unread": "the history does not have its text, or not in a form that is known",
    "drop": "it drops tables that it does not name",
    "move": "it moves or replaces tables that it does not name",
    "partial": "it failed, and may have committed some of its writes before that",
    "misread": "it changes where strings end, so the session's later statements may be misread",
    "shadowed": "a name that is taken for a temporary table's may lead to a lasting one",
}
_MAY_BE_IDLE = ("alter", *CALLS)
_ONLY = re.compile(r"\b(update|from|truncate|table)\s+only\b", re.IGNORECASE)
_CASCADES = "CASCADE reaches tables that the statement does not name"


class Who(NamedTuple):
    account: str
    database: str | None
    path: tuple[str, ...]
    """The search path of a connection that has set none."""
    path_known: bool = True


class Analyser:
    def __init__(self, namespace: str, dialect: str, context: Sequence[Document]) -> None:
        tables, self._routines = known_tables(context, namespace), Routines(context)
        self._namespace, self._dialect, self._tables = namespace, dialect, tables
        self._warehouse = Warehouse(namespace, dialect)
        self._schemas: dict[tuple[str, str], set[str]] = {}
        for name, columns in tables.items():
            dataset = DatasetReference(namespace, ".".join(name))
            self._warehouse.add(dataset, name)
            self._warehouse.describe(dataset, columns)
            self._schemas.setdefault((name[0], name[2].lower()), set()).add(name[1])
        self._known: dict[int, dict[object, Sent]] = {}
        """For each period in which no routine changed."""
        self._in_force: dict[int, InForce] = {}

    def sent(self, transaction: Sequence[Ran], who: Who) -> list[Sent]:
        found: list[Sent] = []
        caller = 0
        for ran in transaction:
            if ran.statement.verb in WRITES or ran.statement.verb in _UNSEEN:
                sent = self._analysed(ran, who)._replace(at=_as_logged(ran.at), repeats=ran.repeats)
                if ran.is_nested and found:
                    found[caller], sent = _joined_to_caller(found[caller], sent)
                else:
                    caller = len(found)
                found.append(sent)
        return found

    def _analysed(self, ran: Ran, who: Who) -> Sent:
        statement, setting = ran.statement, ran.setting
        uses_temporary = bool(setting.temporary) and not setting.temporary.isdisjoint(_words(statement.sql))
        setting = setting if uses_temporary else Setting(setting.path, setting.role)
        key = statement, setting[:2], tuple(step[:2] for step in setting.filled), who, ran.is_lasting, ran.is_nested
        known = self._known.setdefault(bisect_right(self._routines.changed_at, ran.at), {})
        if (sent := known.get(key)) is None:
            sent = known[key] = self._analyse(ran._replace(setting=setting), who)
        return sent._replace(read_since=setting.filled[0].at) if setting.filled else sent

    def _analyse(self, ran: Ran, who: Who) -> Sent:
        statement = ran.statement
        sent = Sent(statement.verb, ran.at, sql=statement.sql, node=statement.node)
        if statement.verb in _UNSEEN and not statement.heads:
            return sent._replace(
                operation="set" if statement.verb in ("unlog", "misread") else statement.verb,
                unseen=_UNSEEN[statement.verb],
            )
        if EMPTY in statement.arguments or not (ran.is_lasting or CALLING in statement.arguments):
            return sent
        script = self._read(ran, who)
        changes, unresolved = list(script.changes), list(script.unresolved)
        if ANY_EFFECT in statement.arguments:
            changes = [change._replace(effect=Effect.UNKNOWN, columns=None) for change in changes]
        named = {change.dataset: head for change in changes if (head := _head_for(change, statement))}
        if not ran.is_lasting:
            unresolved = unresolved if changes else []
        elif not changes and (unresolved or ANY_EFFECT in statement.arguments or statement.verb not in _MAY_BE_IDLE):
            for head in (head for head in statement.heads if head.name):
                named[dataset := self._placed(head, ran, who)] = head
                changes.append(Change(dataset, Effect.UNKNOWN))
        if self._dialect != "postgres" and any(last_name(change.dataset.name) == "identifier" for change in changes):
            return sent._replace(unseen="the name of its table is computed")
        if ran.is_nested:
            # The routine's variables look like columns here.
            changes = [c._replace(flows=tuple(f for f in c.flows if not f.source_column)) for c in changes]
            unresolved = [Unresolved("a routine ran it, and its columns are not followed")]
        # A DROP ends the ties of its table, which still held for the DROP itself.
        in_force = self._routines_at(ran.at - datetime.resolution * (statement.verb == "drop"))
        runs_code = bool(script.bodies) or any(has_triggers(change.dataset, in_force) for change in changes)
        unseen = ran.is_lasting and (
            _unseen(statement, script, runs_code or not changes) or self._doubt(named, ran, who)
        )
        cause = _cause(statement, [head for head in statement.heads if ran.is_lasting and head not in named.values()])
        parts = {
            table: (named[table].operation, self._columns(named[table], own))
            if table in named
            else (cause, _assigned(own))
            for table, own in grouped(changes, lambda change: change.dataset).items()
        }
        sent = sent._replace(
            changes=changes, unresolved=unresolved, unseen=unseen or None, targets=parts, premises=script.premises
        )
        return with_knock_on(sent, in_force, only=bool(_ONLY.search(statement.sql)))

    def _routines_at(self, time: datetime) -> InForce:
        if (period := bisect_right(self._routines.changed_at, time)) not in self._in_force:
            self._in_force = {period: self._routines.at(self._namespace, time)}
        return self._in_force[period]

    def _doubt(self, named: Mapping[DatasetReference, Head], ran: Ran, who: Who) -> str | None:
        """A client can bring its own search path, which no log shows. So a default holds only for a known table."""
        path = ran.setting.path
        is_hidden = "?" in path if path else not who.path_known
        for table, head in named.items():
            if self._dialect == "databricks" and is_table(table) and len(head.name) < 3:
                return f"{UNSURE_NAME}: {'.'.join(head.name)} is in whichever catalog the session used"
            if self._dialect == "postgres" and who.database and not table.name.startswith(f"{who.database}."):
                return f"{UNSURE_NAME}: several schemas on the search path may have {table.name}"
            if len(head.name) > 1 or head.operation == "create" or (path and not is_hidden):
                continue
            known = self._schemas.get((who.database or "", head.name[-1].lower()), set())
            others = sorted(known - set(table.name.split(".")[-2:-1]))
            if others and (is_hidden or len(others) == len(known)):
                return f"{UNSURE_NAME}: by the session's search path, it may be {others[0]}.{head.name[-1]}"
        return None

    def _path(self, ran: Ran, who: Who) -> list[str]:
        """`$user` counts only where that schema is known to have one of the statement's tables."""
        schemas = {s for name in last_names(ran.statement) for s in self._schemas.get((who.database or "", name), ())}
        path, user = ran.setting.path or who.path, ran.setting.role or who.account
        path = tuple(user if name == "$user" and user in schemas else name for name in path)
        if ("?" in path or (ran.setting.path is None and not who.path_known)) and schemas.isdisjoint(path):
            path += (*sorted(schemas), *who.path)
        return [name for name in dict.fromkeys(path) if name not in ("$user", "pg_catalog", "pg_temp", "?", "")]

    def _read(self, ran: Ran, who: Who) -> Script:
        lines = []
        for step in (*ran.setting.filled, ran):
            path = ", ".join(self._quoted(name) for name in self._path(step, who))
            lines += [f"{'SET search_path TO' if self._dialect == 'postgres' else 'USE SCHEMA'} {path}"] * bool(path)
            lines.append(step.statement.sql)
        self._warehouse.use(self._routines_at(ran.at))
        return self._warehouse.read(";\n".join(lines), database=who.database)

    def _quoted(self, name: str) -> str:
        mark = '"' if self._dialect in ("postgres", "snowflake") else "`"
        return mark + name.replace(mark, mark * 2) + mark

    def _placed(self, head: Head, ran: Ran, who: Who) -> DatasetReference:
        """The table of a statement that the analyser could not read."""
        path, name = self._path(ran, who), head.name
        having = [s for s in path if s in self._schemas.get((who.database or "", name[-1].lower()), ())]
        name = (*(having or path)[:1], *name) if len(name) == 1 else name
        name = (who.database, *name) if who.database and len(name) == 2 else name
        return DatasetReference(self._namespace, ".".join(name))

    def _columns(self, head: Head, changes: Sequence[Change]) -> tuple[str, ...]:
        if head.operation == "update":
            # A trigger has changed the table too, and no list of columns is sure to be whole.
            return head.columns if len(changes) == 1 else ()
        fills_all = head.operation in ("insert", "copy")
        return head.columns or (fills_all and self._tables.get(tuple(changes[0].dataset.name.split(".")))) or ()


def _assigned(changes: Sequence[Change]) -> tuple[str, ...]:
    """The columns of a table that a routine only updated."""
    if not all(c.effect is Effect.UPDATE and c.assigns for c in changes):
        return ()
    return tuple(name for change in changes for name in change.assigns)


def _as_logged(time: datetime) -> datetime:
    """Without the microseconds that keep the rows of one millisecond in order."""
    return time.replace(microsecond=time.microsecond // 1000 * 1000)


def _words(sql: str) -> Iterator[str]:
    for quoted, plain in re.findall(r'"([^"]+)"|([\w$]+)', sql):
        yield from (quoted,) if quoted else (plain.lower(), plain.upper())


def _head_for(change: Change, statement: Statement) -> Head | None:
    name = f".{change.dataset.name}".lower()
    heads = [head for head in statement.heads if name.endswith(f".{'.'.join(head.name)}".lower())]
    # An update is known by its columns, so it cannot stand for another write to its table.
    if len(heads) > 1 and heads[0].operation == "update":
        columns = tuple(column for head in heads for column in head.columns)
        return next((head for head in heads if head.operation != "update"), heads[0]._replace(columns=columns))
    return next(iter(heads), None)


def _cause(statement: Statement, unmet: Sequence[Head]) -> str:
    """The operation on a table that the statement does not name. `unmet` are the heads that no change fits."""
    if statement.verb in CALLS or statement.verb == "copy_to":
        return statement.verb
    if unmet and TEMPORARY not in statement.arguments and len(statement.heads) == 1:
        return unmet[0].operation  # It names a view of that table.
    return "call" if CALLING in statement.arguments else "trigger"


def _unseen(statement: Statement, script: Script, may_hide: bool) -> str | None:
    """`may_hide` if the statement runs a routine or a trigger, or if none of its writes is known."""
    if statement.verb == "truncate" and re.search(r"\bcascade\b", statement.sql, re.IGNORECASE):
        return _CASCADES
    if statement.verb in CALLS or may_hide:
        return next((part.reason for part in script.unresolved if part.target is None), None)
    return None


def _joined_to_caller(caller: Sent, nested: Sent) -> tuple[Sent, Sent]:
    """pgaudit shows what a routine did. That settles an unseen call, and repeats what a known body gave."""
    written = {change.dataset for change in caller.changes if caller.targets[change.dataset][0] in (*CALLS, "trigger")}
    changes = [change for change in nested.changes if change.dataset not in written]
    operation = caller.operation if caller.operation in CALLS else "trigger"
    targets = {dataset: (operation, columns) for dataset, (_, columns) in nested.targets.items()}
    caller = caller._replace(unseen=None) if caller.operation in CALLS else caller
    return caller, nested._replace(changes=changes, targets=targets, node=caller.node, sql=caller.sql)
