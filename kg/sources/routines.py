"""Lets any document offer the routines that its SQL defines, and ask for those that were in force at a time."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, replace
from datetime import datetime
from functools import cached_property, reduce
from typing import Any, Literal, NamedTuple

from kg.model.assertions import LineageAssertion
from kg.model.digests import digest_text
from kg.model.documents import COMES_FROM, LEADS_TO, ROUTINE, Document
from kg.model.grouping import grouped
from kg.model.times import format_time, parse_time
from kg.sql.mentions import first_table, mentioned
from kg.sql.routines import (
    EVERY_TABLE,
    OF_TABLES,
    InForce,
    Routine,
    RoutineChange,
    applied,
    body_of,
    definitions_in,
    left_by_failure,
    timeless,
)
from kg.sql.ties import generated_columns_in, ties_in
from kg.sql.warehouse import names_table

_KEY = "routines"
_LATER_FILE = "its definition is from a file that is dated after the call"
_END = "end of "
"""With a table's name, the resource of its drops and renames. They are many, so only its triggers ask for them."""
_LONGEST_RUN_DAYS = 1
"""Work that reports its SQL only at its start is shown the definitions of this many further days."""

State = Literal["done", "unknown", "failed", "file"]


class Sent(NamedTuple):
    """SQL that a document holds."""

    sql: str
    """Redacted."""
    dialect: str | None
    namespace: str | None
    at: datetime
    state: State = "done"
    """`unknown` where it may have run, `failed` where it changed nothing, and `file` where it is only written down."""
    database: str | None = None
    work: str = ""
    """An id that joins several documents' reports of one execution, such as its start and its end."""
    has_ties: bool = False
    """Whether to offer the foreign keys and partitions that it defines too. Logs follow writes through those."""
    may_stand: bool = False
    """A failure is the word of the task that sent it, which can have failed after the commit."""


def with_routines(document: Document, statements: Iterable[Sent]) -> Document:
    """The document, offering the routines that these statements define, and reading those that they may run."""
    stored: list[dict[str, Any]] = []
    reads: set[str] = set()
    offers: set[str] = set()
    for sent in statements:
        day = 0 if sent.state == "file" else sent.at.toordinal()
        reads.update(_wanted(mentioned(sent.sql), datetime.max if sent.state == "file" else sent.at))
        definitions = definitions_in(sent.sql, sent.dialect, sent.database)
        if sent.state == "file":
            # Files have no order in which they ran. One that drops and makes a table may be dated after its triggers'.
            definitions = (*(each for each in definitions if each.action not in OF_TABLES), *timeless(definitions))
        elif sent.state == "failed" and sent.may_stand and (left := left_by_failure(definitions)):
            definitions, sent = left, sent._replace(state="unknown")
        if sent.has_ties:
            definitions += ties_in(sent.sql, sent.database)
        else:
            definitions += generated_columns_in(sent.sql, sent.dialect, sent.database)
        for action, routine, _ in definitions:
            if action in OF_TABLES:
                offers.update(_resource(_END + name, day) for name in (routine.key, routine.name[-1]))
                if (old := routine.key) != (new := routine.name[-1]):
                    # A write to the new name looks for the triggers of the old, and those for the ends of the new.
                    offers.update([*_link(new, old), *_link(_END + old, _END + new)])
                reads.update(_wanted([old], sent.at) if action == "rename-table" else ())
                continue
            offers.add(_resource(routine.key, day))
            if routine.kind == "trigger" and routine.table and action.startswith("create"):
                reads.update(_resource(_END + name) for name in (routine.key, EVERY_TABLE))
            # T-SQL drops a trigger without naming its table, so a trigger also looks for its own name.
            reads.update(map(_resource, [*mentioned(body_of(routine)), *(routine.name[-1:] if routine.table else ())]))
            # A write through a view fires the triggers of the table behind it.
            reads.update(map(_resource, first_table(routine.sql) if routine.kind == "view" else ()))
        if definitions:
            said = {"namespace": sent.namespace, "at": format_time(sent.at), "state": sent.state, "work": sent.work}
            stored.append({**said, "definitions": [_to_json(definition) for definition in definitions]})
    return replace(
        document,
        body={**document.body, _KEY: stored} if stored else document.body,
        reads=tuple(dict.fromkeys([*document.reads, *sorted(reads)])),
        offers=tuple(dict.fromkeys([*document.offers, *sorted(offers)])),
    )


def reading_routines(document: Document, names: Iterable[str], at: datetime) -> Document:
    """For a document that defines nothing for others. `names` are as `kg.sql.mentions.mentioned` gives them."""
    return replace(document, reads=tuple(dict.fromkeys([*document.reads, *_wanted(names, at)])))


def defined_in(document: Document) -> list[Routine]:
    """The procedures, functions and triggers that it gives a definition of."""
    stored = (each for report in document.body.get(_KEY, ()) for each in report["definitions"])
    return [routine for _, routine, _ in map(_from_json, stored) if routine.sql and routine.kind != "view"]


def _wanted(names: Iterable[str], at: datetime) -> list[str]:
    return sorted(_resource(name, at.toordinal() + _LONGEST_RUN_DAYS) for name in names)


def _resource(name: str, day: int | None = None) -> str:
    """A digest stands for the name, so that erasing the SQL leaves no word of it."""
    return f"{ROUTINE}{digest_text(name)[-12:]}" + ("" if day is None else f"@{day:07}")


def _link(name: str, other: str) -> tuple[str, str]:
    """The offers by which whoever asks for one name is also shown what is offered under another."""
    one, two = _resource(name), _resource(other)
    return f"{one}{LEADS_TO}{two}", f"{two}{COMES_FROM}{one}"


def _to_json(definition: RoutineChange) -> dict[str, Any]:
    fields = {name: list(v) if isinstance(v, tuple) else v for name, v in asdict(definition.routine).items()}
    return {"action": definition.action, "certain": definition.certain, "routine": fields}


def _from_json(stored: Mapping[str, Any]) -> RoutineChange:
    fields: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in stored["routine"].items()}
    return RoutineChange(stored["action"], Routine(**fields), stored["certain"])


class _Execution(NamedTuple):
    began: datetime
    ended: datetime
    state: State
    namespace: str | None
    definitions: list[RoutineChange]
    digests: tuple[str, ...]


class Routines:
    """The history of definitions that some documents hold: a family's own, and those of its context."""

    def __init__(self, documents: Iterable[Document]) -> None:
        reports = [(d.digest, n, report) for d in documents for n, report in enumerate(d.body.get(_KEY, ()))]
        by_work = grouped(reports, lambda each: each[2]["work"] or each[:2])
        executions = (_execution([(digest, report) for digest, _, report in group]) for group in by_work.values())
        self._executions = sorted(executions, key=lambda execution: (execution.ended, execution.digests))

    @cached_property
    def changed_at(self) -> list[datetime]:
        """In order. Between two of these times, the same routines are in force."""
        return sorted({time for execution in self._executions for time in (execution.began, execution.ended)})

    def at(
        self, namespace: str | None, began: datetime, ended: datetime | None = None, besides: Collection[str] = ()
    ) -> InForce:
        """The routines for SQL that ran in this span. `besides` has the digests of the documents of that SQL itself.

        A definition that was made during the span, or in an unknown namespace, only casts doubt on another.
        """
        routines: list[Routine] = []
        evidence: dict[str, tuple[str, ...]] = {}
        renames: dict[RoutineChange, None] = {}
        wanted = [e for e in self._executions if e.state != "failed" and not any(d in besides for d in e.digests)]
        # A file that is dated later stands in where nothing else is known. The earliest such file counts.
        later = [e for e in wanted if e.state == "file" and e.ended > began]
        for execution in [*reversed(later), *(e for e in wanted if e not in later and e.began <= (ended or began))]:
            if namespace is None or execution.namespace not in (namespace, None):
                continue
            is_sure = execution.state == "file" or (execution.state == "done" and execution.ended <= began)
            for action, routine, certain in execution.definitions:
                if execution in later:
                    routine = replace(routine, doubt=routine.doubt or _LATER_FILE)
                after = applied(
                    routines, RoutineChange(action, routine, certain and is_sure and bool(execution.namespace))
                )
                if not execution.namespace:
                    after = [each if each in routines else replace(each, sql="") for each in after]
                if after != routines or is_sure:
                    evidence[routine.sql] = execution.digests
                routines = after
            renames.update(dict.fromkeys(each for each in execution.definitions if each.action == "may-rename-table"))
            # Such a rename can run at any later time, and so also move a trigger that is made after it.
            while renames and len(after := reduce(applied, renames, routines)) > len(routines):
                routines = after
        return InForce({routine: evidence.get(routine.sql, ()) if routine.sql else () for routine in routines})


def _execution(reports: list[tuple[str, Mapping[str, Any]]]) -> _Execution:
    """A report of the end counts before one of the start, and a failure before a success."""
    ranks = ("unknown", "file", "done", "failed")
    _, last = max(reports, key=lambda each: (ranks.index(each[1]["state"]), each[1]["at"], each[0]))
    times = [parse_time(report["at"]) for _, report in reports]
    namespace = last["namespace"] or max(report["namespace"] or "" for _, report in reports) or None
    definitions = [_from_json(stored) for stored in last["definitions"]]
    digests = tuple(sorted({digest for digest, _ in reports}))
    return _Execution(min(times), max(times), last["state"], namespace, definitions, digests)


def erasable(document: Document, edge: LineageAssertion, shared: bool) -> list[str]:
    """The definitions in the document that go when the edge is erased: those that name one of its ends."""
    if shared or document.digest not in edge.cited_digests:
        return []
    texts = (stored["routine"]["sql"] for report in document.body.get(_KEY, ()) for stored in report["definitions"])
    return [sql for sql in texts if names_table(sql, edge.source.dataset) or names_table(sql, edge.target.dataset)]


def without(document: Document, erased: Collection[str]) -> Document:
    """The routines keep their names, so that a call of one is a gap and no older body stands in for it."""

    def kept(stored: Mapping[str, Any]) -> Mapping[str, Any]:
        blank = {**stored["routine"], "sql": "", "doubt": "its definition was erased"}
        return {**stored, "routine": blank} if stored["routine"]["sql"] in erased else stored

    if not erased:
        return document
    reports = [{**report, "definitions": list(map(kept, report["definitions"]))} for report in document.body[_KEY]]
    return replace(document, body={**document.body, _KEY: reports})
