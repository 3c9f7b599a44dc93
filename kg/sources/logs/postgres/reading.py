"""Reads a log as a stream. Its memory follows the sessions that are open, and not the length of the file."""

import csv
import re
from collections.abc import Iterator
from datetime import timedelta

from kg.model.documents import Document
from kg.model.findings import Finding
from kg.model.times import format_time
from kg.redaction.locations import clean_name
from kg.sources.files import Source
from kg.sources.logs.postgres import rows
from kg.sources.logs.postgres.coverage import Coverage, span_document
from kg.sources.logs.postgres.documents import documents_of
from kg.sources.logs.postgres.parts import Kept, Kind, Part
from kg.sources.logs.postgres.rows import Clock, Row
from kg.sources.logs.sorter import Sorter
from kg.sources.logs.statements import CONTROL, WRITES, Statement
from kg.sources.reading import Options, Reading, not_an_input, refusal, warning
from kg.sql.dialects import dialect_named

_DEFAULT_NAMESPACE = "postgres"
_ROWS_HELD, _SESSIONS_HELD, _FAULTS_SHOWN = 20_000, 20_000, 20
_TIME_TO_FAIL = timedelta(seconds=1)
_SYNTAX_ERROR, _PARTIAL = "42601", (Statement("partial"),)
_DURATION = re.compile(r"duration: ([\d.]+) ms  (statement|execute (?!fetch from).*?): ", re.DOTALL)
_CHANGED = re.compile(
    r'parameter "(log_statement|log_min_duration_statement|pgaudit\.log)" (?:changed to "(.*)"|removed from)'
)
_PREPARED = re.compile(r"^\s*prepare\s+\S+?\s*(\(.*?\))?\s+as\s", re.IGNORECASE | re.DOTALL)
_LOGGED_AT_MOD = frozenset({"insert", "update", "delete", "merge", "truncate", "copy"})
_NO_NAMESPACE = (
    f"A log does not name its server, so its tables are in the namespace {_DEFAULT_NAMESPACE!r}. "
    "Give the one that your pipelines use, as in --namespace postgres://HOST:5432."
)
_NO_SIGN = (
    "The log shows no sign that writes are logged, so it watches nothing. "
    "Set log_statement = 'all' and lc_messages = 'C', or have pgaudit log the class write."
)


def refuse_plain(source: Source, _: Options) -> Reading:
    mend = "Set log_destination to jsonlog or csvlog."
    yield not_an_input(source, f"it is a PostgreSQL log in plain text, whose rows name no transaction. {mend}")


def read(source: Source, options: Options) -> Reading:
    faults: list[Finding] = []
    reader = _Reader(clean_name(options.namespace or _DEFAULT_NAMESPACE), source.name)

    def fault(reason: str, line: int) -> None:
        reader.lose_row()
        if len(faults) < _FAULTS_SHOWN:
            faults.append(refusal(reason, source.name, line))

    if not options.namespace:
        yield warning("log-no-namespace", _NO_NAMESPACE, source.name)
    for number, row in (rows.csv_rows if rows.is_csv(source) else rows.json_rows)(source, fault):
        try:
            reader.take(row)
        except (KeyError, TypeError, AttributeError, IndexError, csv.Error):
            fault(
                "it is no row of a PostgreSQL log, which has a timestamp, a session_id, a line_num and a message",
                number,
            )
        except ValueError:
            fault("its time is not as PostgreSQL writes it, such as 2026-01-31 12:00:00.000 UTC", number)
        if reader.held > _ROWS_HELD:
            yield from reader.flush()
    yield from faults
    yield from reader.finish()


class _Reader:
    def __init__(self, namespace: str, source: str) -> None:
        self._namespace, self._source = namespace, source
        self._sort, self._clock, self._coverage = Sorter(dialect_named("postgres")), Clock(), Coverage()
        self._open: dict[str, Part] = {}
        self._slots: dict[str, Part] = {}
        self._closed: list[Part] = []
        self._first: Row | None = None
        self._last: Row = {}
        self._earliest = self._latest = ""
        self._lost_after: str | None = None
        self._unlogged_since: str | None = None
        self._logs_disconnections = self._logs_afterwards = False
        self.held = 0

    def lose_row(self) -> None:
        self._lost_after = self._lost_after or self._latest

    def take(self, row: Row) -> None:
        session, line, time, message = row["session_id"], row["line_num"], row["timestamp"], row.get("message", "")
        if not isinstance(line, int):
            # A log shipper may have made text of the numbers.
            if not line.isdecimal():
                raise TypeError("line_num")
            line = row["line_num"] = int(line)
            row["txid"] = str(row.get("txid") or "").strip("0")
        part = self._open.get(session)
        if part is None or line != part.last + 1 or time[:10] != part.time[:10] or self._lost_after:
            part = self._begin(row, part)
        part.last, part.time, self._last = line, time, row
        if time > self._latest:
            self._latest = time
        if row["error_severity"] in ("ERROR", "FATAL", "PANIC"):
            self._error(part, row)
        elif message.startswith("AUDIT: "):
            self._audit(part, row, message)
        elif row.get("context"):
            return  # A routine wrote this row, and may have made it look like any other.
        elif message.startswith("statement: "):
            self._statement(part, row, message[11:], Kind.SIMPLE)
        elif message.startswith("execute ") and not message.startswith("execute fetch from "):
            self._statement(part, row, message.partition(": ")[2], Kind.EXTENDED)
        elif message.startswith("disconnection: "):
            self._logs_disconnections = True
            self._close(part, ended=True)
        else:
            self._other(part, row, message)

    def _begin(self, row: Row, earlier: Part | None) -> Part:
        session, line, time = row["session_id"], int(row["line_num"]), row["timestamp"]
        started = row.get("session_start") or time
        self._clock.learn(session, started)
        now, holes = self._clock(time), self._coverage.holes
        if self._lost_after:
            holes.append((self._clock(self._lost_after), now))
            self._lost_after = None
        if earlier and line == earlier.last + 1 and time[:10] == earlier.time[:10]:
            return earlier
        if self._first is None:
            self._first, self._earliest = row, time
        self._earliest = min(self._earliest, time)
        if earlier and line > earlier.last + 1:
            holes.append((self._clock(earlier.time), now))
        elif not earlier and line > 1 and self._clock(started) > self._clock(self._earliest):
            holes.append((self._clock(started), now))
        part = Part(session, started, line, line, time)
        if earlier:
            self._continue(earlier, part)
        elif len(self._open) >= _SESSIONS_HELD:
            self._close(next(iter(self._open.values())), ended=False)
        self._open[session] = part
        return part

    def _continue(self, earlier: Part, part: Part) -> None:
        part.text, part.audited, part.prepared_reads = earlier.text, earlier.audited, earlier.prepared_reads
        part.unlogged_since, earlier.unlogged_since = earlier.unlogged_since, None
        self._close(earlier, ended=False)

    def _close(self, part: Part, *, ended: bool) -> None:
        del self._open[part.session]
        if ended:
            part.ended, part.finished = True, part.last + 1
        if part.unlogged_since:
            self._coverage.holes.append((self._clock(part.unlogged_since), self._clock(self._latest)))
        part.close()
        # A part with no rows shows that nothing undid the writes before it, and that nothing was set for those after.
        if part.rows or ((part.first > 1 or not part.ended) and part.last >= part.first):
            self._closed.append(part)
            self.held += 1

    def _statement(self, part: Part, row: Row, text: str, kind: Kind, *, is_sign: bool = True) -> None:
        statements, vxid = self._sort(text), row.get("vxid") or ""
        if not part.slot:
            self._take_slot(part, row, vxid)
        if kind is not Kind.NESTED:
            part.text, part.finished = text, row["line_num"]
        if not statements:
            if is_sign and (part.database not in self._coverage.signs or not self._coverage.signs[part.database]):
                self._note_read(part, text)
            return
        verb, arguments = statements[0].verb, statements[0].arguments
        if is_sign and (verb in _LOGGED_AT_MOD or verb in CONTROL or verb == "select"):
            signs = self._coverage.signs
            signs[part.database] = signs.get(part.database) or (verb not in _LOGGED_AT_MOD and len(statements) == 1)
        if verb == "prepare":
            (part.prepared_reads.discard if arguments[1] else part.prepared_reads.add)(arguments[0])
        elif verb == "execute" and len(statements) == 1 and arguments[0] in part.prepared_reads:
            return
        for statement in statements:
            if statement.verb == "unlog":
                part.unlogged_since = part.unlogged_since or row["timestamp"]
                self._unlogged_since = self._unlogged_since or (row["timestamp"] if statement.arguments else None)
        before = len(part.rows)
        part.add(Kept(row["line_num"], row["timestamp"], vxid, kind, statements, bool(row.get("txid"))))
        self.held += len(part.rows) - before

    def _note_read(self, part: Part, text: str) -> None:
        """Only `log_statement = all` logs a query. The lower levels log GRANT and the like too."""
        if ";" not in text.rstrip("; \n") and re.match(r"(\s|/\*.*?\*/)*(select|with|show)\b", text, re.I | re.S):
            self._coverage.signs[part.database] = True

    def _take_slot(self, part: Part, row: Row, vxid: str) -> None:
        """A `vxid` begins with a slot that one session has at a time, so its earlier holder has ended."""
        part.user, part.database = row.get("user") or "", row.get("dbname") or ""
        part.slot = vxid.partition("/")[0] or "none"
        holder, self._slots[part.slot] = self._slots.get(part.slot), part
        if holder and vxid and self._open.get(holder.session) is holder and not self._logs_disconnections:
            is_later = not holder.rows or holder.rows[-1].vxid != vxid
            if is_later and holder.time < row["timestamp"] and part.first == 1:
                self._close(holder, ended=True)

    def _error(self, part: Part, row: Row) -> None:
        text = row.get("statement")
        is_own = not part.text or (text == part.text or part.text in text if text else row["error_severity"] == "ERROR")
        if row["error_severity"] == "ERROR" or text or not (row.get("vxid") or "/0").endswith("/0"):
            part.add_error(row["line_num"], row["timestamp"], row.get("vxid") or "", is_own=is_own)
        if self._logs_afterwards and text and text != part.text and row.get("state_code") != _SYNTAX_ERROR:
            self._failed_unlogged(part, row, text)
        part.finished, part.text = row["line_num"] + 1, "\0"
        if row["error_severity"] != "ERROR":
            part.ended = True

    def _failed_unlogged(self, part: Part, row: Row, text: str) -> None:
        """Logging by duration leaves out what fails, though a procedure or a script may have committed before that."""
        statements = self._sort(text)
        verbs = {statement.verb for statement in statements}
        commits = not verbs.isdisjoint(WRITES) and re.search(r"\bcommit\b|;\s*end\b\s*;", text, re.IGNORECASE)
        if "call" in verbs or commits:
            if not part.slot:
                self._take_slot(part, row, row.get("vxid") or "")
            part.rows.append(Kept(row["line_num"], row["timestamp"], row.get("vxid") or "", Kind.DONE, _PARTIAL))

    def _audit(self, part: Part, row: Row, message: str) -> None:
        csv.field_size_limit(2**31 - 1)
        _, number, inner, kind, command, _, _, text, *_ = next(csv.reader([message[7:]]))
        if kind == "WRITE":
            self._coverage.audited.add(row["dbname"])
            self._coverage.signs.setdefault(row["dbname"], False)
        # pgaudit writes a row for each table of a statement, and log_statement may have logged the statement too.
        is_repeat, part.audited = part.audited == f"{number},{inner}", f"{number},{inner}"
        if is_repeat or (inner != "1" and kind not in ("WRITE", "DDL")):
            return
        if inner != "1":
            if text.strip("; \n") not in part.text or re.match(r"\W*do\b", part.text, re.IGNORECASE):
                self._statement(part, row, text, Kind.NESTED, is_sign=False)
        elif not self._was_logged(part, text):
            text = text if command == "PREPARE" else _PREPARED.sub("", text)
            self._statement(part, row, text, Kind.EXTENDED, is_sign=False)
            part.audited_text = part.text
            if command in ("BEGIN", "COMMIT", "ROLLBACK") and part.database in self._coverage.signs:
                self._coverage.signs[part.database] = True

    def _was_logged(self, part: Part, text: str) -> bool:
        if part.text is part.audited_text:
            # pgaudit gives each statement of one query the text of them all.
            return text == part.text and ";" in text.rstrip("; \n") and len(self._sort(text)) > 1
        return text.strip("; \n") in part.text or bool(re.search(r"(^|;)\s*execute\s", part.text, re.IGNORECASE))

    def _other(self, part: Part, row: Row, message: str) -> None:
        if timed := _DURATION.match(message):
            self._logs_afterwards = True
            # The threshold is in whole milliseconds, so a shorter statement shows that it is 0.
            self._statement(part, row, message[timed.end() :], Kind.DONE, is_sign=float(timed[1]) < 1)
            part.finished, part.text = row["line_num"] + 1, "\0"
        elif changed := _CHANGED.match(message):
            is_off = changed[1] == "log_statement" and changed[2] not in ("all", "mod")
            self._coverage.end_period(self._clock(row["timestamp"]), is_off=is_off)
        elif message.startswith("starting PostgreSQL"):
            for other in [other for other in self._open.values() if other.slot]:
                self._close(other, ended=True)
            self._coverage.end_period(self._clock(row["timestamp"]))

    def flush(self) -> Iterator[Document]:
        for earlier in [part for part in self._open.values() if part.rows]:
            part = Part(earlier.session, earlier.started, earlier.last + 1, earlier.last, earlier.time)
            self._continue(earlier, part)
            self._open[part.session] = part
        closed, self._closed, self.held = self._closed, [], 0
        return documents_of(closed, self._namespace, self._clock, self._source)

    def finish(self) -> Reading:
        if self._first is None:
            return
        clock, coverage = self._clock, self._coverage
        first, last = clock(self._earliest), clock(self._latest)
        for part in list(self._open.values()):
            # A statement with no row after it has ended if the log goes on, or if its session's end would not show.
            if not self._logs_disconnections or last - clock(part.time) > _TIME_TO_FAIL:
                part.finished = part.last + 1
            self._close(part, ended=part.ended)
        yield from self.flush()
        if self._unlogged_since:
            coverage.holes.append((clock(self._unlogged_since), last))
        spans = list(coverage.spans(first, last))
        ends = (
            (row["session_id"], row["line_num"], format_time(t))
            for row, t in ((self._first, first), (self._last, last))
        )
        yield span_document(self._namespace, spans, next(ends), next(ends), self._source)
        if not spans:
            yield warning("log-watches-nothing", _NO_SIGN, self._source)
