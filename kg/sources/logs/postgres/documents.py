"""Makes documents of the kept parts of sessions.

A family is one day of the sessions that began in one hour. A session's other days are context, so that a connection
which stays open for months is not derived from its start again with each new file.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from kg.model.digests import digest_json, representable
from kg.model.documents import Document
from kg.model.grouping import grouped
from kg.model.times import format_time
from kg.sources.logged import work_reads, written_names
from kg.sources.logs.connection import Ran
from kg.sources.logs.definitions import definition_document, with_calls
from kg.sources.logs.postgres.parts import Kept, Part
from kg.sources.logs.postgres.rows import Clock
from kg.sources.logs.postgres.sessions import Stored, moment, outcomes, to_milliseconds
from kg.sources.logs.statements import CALLING, CONTROL, TEMPORARY, WRITES, Statement
from kg.sources.logs.tables import table_documents, table_reads
from kg.sources.routines import Sent, State

KIND, DEFAULT_PATH = "postgres-log", "postgres-log-path"
_DEFINING = frozenset({"create", "alter", "rename", "move", "drop", "define", "do", "default-path"})
_LASTS_FOR_SESSION = frozenset({"path", "role", "reset", "discard", "discard-temporary", "prepare"})
_LONGEST_SESSION_DAYS = 400


def documents_of(parts: Sequence[Part], namespace: str, clock: Clock, source: str) -> Iterator[Document]:
    for (hour, day), own in grouped(parts, lambda part: (part.started[:13], part.time[:10])).items():
        places: dict[tuple[Statement, ...], int] = {}
        stored: list[dict[str, Any]] = []
        tables: dict[tuple[Statement, tuple[str, ...]], None] = {}
        for part in sorted(own, key=lambda part: (part.session, part.first)):
            statements = {statement for listed in {row.statements for row in part.rows} for statement in listed}
            if any(statement.verb in _DEFINING for statement in statements) or _writes_nothing(statements):
                alone: dict[tuple[Statement, ...], int] = {}
                found = list(outcomes([Stored(_stored(part, alone, clock), list(alone), "")]))
                lasting = [(ran, o.ended.committed) for o in found for ran in o.ended.statements if ran.is_lasting]
                calls = any(CALLING in statement.arguments for statement in statements)
                if not (lasting or calls) and part.first == 1 and part.ended:
                    continue  # It only read, perhaps into temporary tables.
                for ran, committed in (pair for pair in lasting if pair[0].statement.verb in _DEFINING):
                    path = [name for name in ran.setting.path or ["public"] if name != "$user"]
                    tables |= {(ran.statement, (part.database, *path[:1])): None} if committed else {}
                    yield from _definitions(ran, committed, part, namespace, source)
            tables |= {(s, (part.database,)): None for s in statements if s.verb in WRITES - _DEFINING}
            stored.append(_stored(part, places, clock))
        for statement, defaults in tables:
            if not any(head.name[-2:-1] == ("pg_temp",) for head in statement.heads):
                yield from table_documents(statement, namespace, "postgres", defaults, source)
        if stored:
            yield _document(namespace, hour, date.fromisoformat(day).toordinal(), stored, list(places), source)


def _writes_nothing(statements: set[Statement]) -> bool:
    return not any(statement.verb in WRITES for statement in statements)


def _stored(part: Part, places: dict[tuple[Statement, ...], int], clock: Clock) -> dict[str, Any]:
    def row(kept: Kept) -> list[Any]:
        place = places.setdefault(kept.statements, len(places))
        cells = [kept.line, to_milliseconds(clock(kept.time)), kept.vxid, str(kept.kind), place, int(kept.has_txid)]
        until = to_milliseconds(clock(kept.until)) if kept.until else 0
        return [*cells, kept.repeats, kept.transactions, until] if until or kept.repeats > 1 else cells

    who = {"user": part.user, "database": part.database} if part.rows else {}
    lines = {"first": part.first, "last": part.last, "finished": part.finished, "ended": part.ended}
    return {"session": part.session, **who, **lines, "rows": list(map(row, part.rows))}


def _definitions(ran: Ran, committed: bool | None, part: Part, namespace: str, source: str) -> Iterator[Document]:
    statement = ran.statement
    schemas = ", ".join(f'"{name}"' for name in ran.setting.path or () if name.isidentifier())
    sql = f"SET search_path TO {schemas};{statement.sql}" if schemas else statement.sql
    if committed is not False:
        state: State = "done" if committed else "unknown"
        sent = Sent(sql, "postgres", namespace, ran.at, state, part.database or None, ran.place, has_ties=True)
        yield from definition_document(statement, sent, source)
    if statement.verb == "default-path" and committed:
        role, database, *path = statement.arguments
        body = {"namespace": namespace, "role": role, "database": database, "path": path, "at": format_time(ran.at)}
        digest = digest_json([DEFAULT_PATH, body])
        yield Document(DEFAULT_PATH, digest, body, (f"log-path:{digest}",), source, offers=(f"log-paths:{namespace}",))


def _document(
    namespace: str, hour: str, day: int, parts: list[dict[str, Any]], listed: list[tuple[Statement, ...]], source: str
) -> Document:
    body = {"namespace": namespace, "parts": parts, "statements": [[s.to_json() for s in each] for each in listed]}
    body = representable(body)
    statements = {statement for each in listed for statement in each if statement.verb not in CONTROL}
    hours = {row[1] // 3_600_000 for part in parts for row in part["rows"]}
    names = {name for statement in statements for name in written_names(statement.sql)}
    reads = [*work_reads(names, (moment(h * 3_600_000) for h in hours)), *table_reads(namespace, statements)]
    sessions, offers = f"log-sessions:{namespace}:{hour}", []
    if any(not part["ended"] for part in parts):
        reads.append(f"{sessions}:starts:{day + 1}")
        offers.append(f"{sessions}:ends:{day}")
        if any(s.verb in _LASTS_FOR_SESSION or TEMPORARY in s.arguments for s in statements):
            offers.append(f"{sessions}:sets:{day}")
    if any(part["first"] > 1 for part in parts):
        began = max(date.fromisoformat(hour[:10]).toordinal(), day - _LONGEST_SESSION_DAYS)
        reads += [f"{sessions}:ends:{day - 1}", *(f"{sessions}:sets:{earlier}" for earlier in range(began, day))]
        offers.append(f"{sessions}:starts:{day}")
    reads += [f"log-paths:{namespace}"] if statements else []
    keys = (f"{sessions}:{day}",)
    document = Document(KIND, digest_json([KIND, body]), body, keys, source, reads=tuple(reads), offers=tuple(offers))
    return with_calls(document, statements, "postgres", moment(max(hours, default=0) * 3_600_000))
