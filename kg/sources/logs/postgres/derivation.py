"""From the stored parts of sessions to transactions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from kg.model.codes import EvidenceKind
from kg.model.documents import Document
from kg.model.grouping import grouped
from kg.model.references import Evidence
from kg.model.times import parse_time
from kg.sources.logged import Transaction
from kg.sources.logs.connection import Ran
from kg.sources.logs.effects import Analyser, Who
from kg.sources.logs.postgres.documents import DEFAULT_PATH, KIND
from kg.sources.logs.postgres.sessions import Stored, outcomes, to_milliseconds
from kg.sources.logs.statements import Statement


def transactions(documents: Sequence[Document], context: Sequence[Document]) -> Iterator[Transaction]:
    namespace, own = documents[0].body["namespace"], {document.digest for document in documents}
    sessions: dict[str, list[Stored]] = defaultdict(list)
    for document in (d for d in (*documents, *context) if d.kind == KIND):
        statements = [tuple(map(Statement.stored, each)) for each in document.body["statements"]]
        for part in document.body["parts"]:
            if document.digest in own or part["session"] in sessions:
                sessions[part["session"]].append(Stored(part, statements, document.digest))
    found = {session: list(outcomes(parts)) for session, parts in sorted(sessions.items())}
    run = (ran for each in found.values() for o in each if o.ended.committed for ran in o.ended.statements)
    decisions = sorted((ran for ran in run if ran.statement.verb.endswith("-prepared")), key=lambda ran: ran.at)
    decided = grouped(decisions, lambda ran: ran.statement.arguments[0])
    analyser = Analyser(namespace, "postgres", context)
    defaults = [document for document in context if document.kind == DEFAULT_PATH]
    for session, each in found.items():
        part = next((stored.part for stored in sessions[session] if stored.part.get("user")), {})
        user, database = part.get("user", ""), part.get("database") or None
        path = _default_path(defaults, user, database, each[0].ended.at) if each else ()
        for (ran, ended, committed, prepared_as), digest, repeats, until, start_seen in each:
            if prepared_as:
                # A name is free again once its transaction is decided. Sessions keep order only to the millisecond.
                later = (d for d in decided[prepared_as] if d.at > ended or _is_level(d, ended, session))
                committed = next((d.statement.verb == "commit-prepared" for d in later), None)
            if committed is False or digest not in own:
                continue
            if sent := analyser.sent(ran, Who(user, database, path, start_seen)):
                place = ran[0].place
                evidence = Evidence(EvidenceKind.LOG, f"PostgreSQL's log, at session and line {place}", digest)
                span = ran[0].at, max(ended, until or ended)
                name = f"{namespace}/{place}"
                yield Transaction(name, user, *span, sent, evidence, bool(committed), session, repeats=repeats)


def _is_level(other: Ran, time: datetime, session: str) -> bool:
    return not other.place.startswith(f"{session}:") and to_milliseconds(other.at) == to_milliseconds(time)


def _default_path(defaults: Sequence[Document], user: str, database: str | None, time: datetime) -> tuple[str, ...]:
    """A role's setting in one database counts first, then the role's, and then the database's."""
    said = sorted((d.body for d in defaults if parse_time(d.body["at"]) < time), key=lambda b: parse_time(b["at"]))
    paths = {(body["role"], body["database"]): tuple(body["path"]) for body in said}
    scopes = (user, database), (user, ""), ("", database), ("", "")
    return next((paths[scope] for scope in scopes if paths.get(scope)), ("$user", "public"))
