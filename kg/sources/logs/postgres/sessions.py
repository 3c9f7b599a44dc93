"""Puts the stored parts of a session together, and tells what became of each of its transactions."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from kg.sources.logs.connection import Connection, Ended
from kg.sources.logs.postgres.parts import Kind
from kg.sources.logs.statements import ENDS, Statement

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ERRORS = (Kind.OWN_ERROR, Kind.OTHER_ERROR)
_TICK = timedelta(microseconds=1)


class Row(NamedTuple):
    """A kept row as it is stored. Times are in milliseconds since 1970, and `statements` is a place in a list."""

    line: int
    time: int
    vxid: str
    kind: str
    statements: int
    has_txid: int = 0
    repeats: int = 1
    transactions: int = 1
    until: int = 0


class Stored(NamedTuple):
    """One part of a session, with the statements and the digest of its document."""

    part: Mapping[str, Any]
    statements: Sequence[tuple[Statement, ...]]
    digest: str


class Outcome(NamedTuple):
    ended: Ended
    digest: str
    """Of the document that has its first statement."""
    transactions: int
    until: datetime | None
    start_seen: bool
    """All the session's earlier rows are here, so that its search path is known."""


def moment(milliseconds: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)


def to_milliseconds(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(milliseconds=1)


def outcomes(parts: Sequence[Stored]) -> Iterator[Outcome]:
    """Files may overlap. Each part counts up to the first line of the next, and one inside another not at all."""
    chain: list[Stored] = []
    for stored in sorted(parts, key=lambda s: (s.part["first"], -s.part["last"], -s.part["finished"], s.digest)):
        if not chain or stored.part["last"] > chain[-1].part["last"]:
            chain.append(stored)
    session = _Session(start_seen=chain[0].part["first"] <= 2)
    stretch: list[tuple[Row, Stored]] = []
    finished = 0
    for stored, following in zip(chain, [*chain[1:], None], strict=True):
        limit = following.part["first"] if following else stored.part["last"] + 1
        stretch += ((Row(*row), stored) for row in stored.part["rows"] if row[0] < limit)
        finished = max(finished, stored.part["finished"])
        if following is None or limit > stored.part["last"] + 1:
            yield from session.follow(stretch, finished, ended=bool(stored.part.get("ended")))
            stretch = []


class _Session:
    def __init__(self, *, start_seen: bool) -> None:
        self._connection, self._start_seen = Connection(), start_seen
        self._unsure = not start_seen
        """A block may be open that began in rows which are not here."""
        self._inferred = False
        """A block is open whose BEGIN is not here."""
        self._last = Row(0, 0, "", Kind.SIMPLE, 0)
        self._time = _EPOCH
        self._origins: dict[str, tuple[str, Row]] = {}
        self._opening: Row | None = None

    def follow(self, rows: Sequence[tuple[Row, Stored]], finished: int, *, ended: bool) -> Iterator[Outcome]:
        """An unbroken stretch of the session."""
        connection = self._connection
        for (row, stored), following in zip(rows, [*(row for row, _ in rows[1:]), None], strict=False):
            # Rows of one millisecond keep their order.
            self._time = max(moment(row.time), self._time + _TICK)
            if row.kind in _ERRORS:
                self._error(row)
            else:
                self._arrive(row, stored.statements[row.statements])
                self._run(row, stored, following if following and following.kind == Kind.OWN_ERROR else None)
            yield from self._taken()
        if connection.in_block or self._inferred:
            connection.end(None, False if ended and not self._inferred else None)
        else:
            connection.end(None, True if finished > self._last.line else None)
        yield from self._taken()
        self._unsure, self._inferred, self._start_seen = True, False, self._start_seen and not rows

    def _taken(self) -> Iterator[Outcome]:
        while self._connection.ended:
            ended = self._connection.ended.pop(0)
            digest, opening = self._origins[ended.statements[0].place]
            until = moment(opening.until) if opening.until else None
            yield Outcome(ended, digest, opening.transactions, until, self._start_seen)
        if not self._connection.pending:
            self._origins.clear()

    def _shares_transaction(self, row: Row) -> bool:
        last = self._last
        if row.vxid != last.vxid or not row.vxid:
            return row.kind == Kind.NESTED and not row.vxid
        return self._unsure or self._inferred or bool(row.has_txid) or Kind.SIMPLE not in (row.kind, last.kind)

    def _arrive(self, row: Row, statements: Sequence[Statement]) -> None:
        """End the transaction before this row, if no statement did."""
        connection = self._connection
        shares = (row.kind == Kind.NESTED and row.vxid == self._last.vxid) or self._shares_transaction(row)
        if connection.in_block:
            if connection.failed and _distance(self._last.vxid, row.vxid) > 0:
                connection.end(self._time, False)
                self._opening = row
            return
        if row.kind == Kind.DONE and (row.vxid.endswith("/0") or not shares):
            # The server logs a COMMIT or a ROLLBACK after it has run, when the transaction has no id any more.
            # So a ROLLBACK may have undone the pipeline before it, or have come after that was committed.
            may_undo = any(s.verb.startswith("rollback") for s in statements[:1]) and not self._last.vxid.endswith("/0")
            if not self._inferred:
                connection.end(None, None if may_undo else True)
            self._opening = row
        elif not shares:
            connection.end(None, None if self._inferred else True)
            self._unsure &= not self._last.line or not self._last.vxid
            self._inferred, self._opening = row.kind == Kind.SIMPLE and bool(row.has_txid), row
        elif row.kind == Kind.SIMPLE:
            self._inferred = True

    def _run(self, row: Row, stored: Stored, error: Row | None) -> None:
        """A row can hold several transactions. The error's `vxid` tells how many of them had ended before it."""
        ends, failing = 0, _distance(row.vxid, error.vxid) if error else -1
        for number, statement in enumerate(stored.statements[row.statements]):
            if ends == failing and statement.verb in ENDS:
                break
            if ends == failing and statement.verb in ("release", "prepare", "copy_to"):
                continue
            place = f"{stored.part['session']}:{row.line}" + (f".{number + 1}" if number else "")
            self._origins[place] = stored.digest, self._opening or row
            self._time += _TICK * bool(number)
            self._connection.run(statement, self._time, place, row.repeats, nested=row.kind == Kind.NESTED)
            if statement.verb in ENDS or statement.verb == "begin":
                self._unsure = self._inferred = False
                ends += statement.verb in ENDS
        slot, _, number_in_slot = row.vxid.partition("/")
        moves_on = ends and number_in_slot.isdecimal() and number_in_slot != "0"
        self._last = row._replace(vxid=f"{slot}/{int(number_in_slot) + ends}") if moves_on else row

    def _error(self, row: Row) -> None:
        connection = self._connection
        is_same = row.vxid == self._last.vxid and (row.kind == Kind.OWN_ERROR or self._last.kind != Kind.SIMPLE)
        if connection.in_block or is_same or self._shares_transaction(row):
            connection.fail(self._time)
        else:
            connection.end(None, None if self._inferred else True)
        self._inferred &= connection.failed


def _distance(earlier: str, later: str) -> int:
    """How many transactions of a session began between two `vxid`s."""
    first, second = (vxid.partition("/")[2] for vxid in (earlier, later))
    return int(second) - int(first) if first.isdecimal() and second.isdecimal() else 0
