"""What is kept of an unbroken stretch of one session's rows: its writes, and what decides their fate and meaning."""

from dataclasses import dataclass, field
from enum import StrEnum

from kg.sources.logs.statements import CONTROL, ENDS, WRITES, Statement

REPEATS_KEPT = 20
"""Further repeats of a statement in a transaction, or of a transaction in a session, are only counted."""
_LEAVE_NO_STATE = (CONTROL - {"prepare-transaction"}) | (WRITES - {"create", "drop", "rename"})
_LEAVE_NO_STATE |= {"local-path", "local-role", "execute"}
_ADDS = frozenset({"insert", "update", "merge", "select", "call", "copy", "execute"})


class Kind(StrEnum):
    SIMPLE = "s"
    """Logged before it ran, by the simple protocol. Outside a block it is a transaction of its own."""
    EXTENDED = "x"
    """Logged before it ran. It shares a transaction with the rows that have its `vxid`."""
    NESTED = "n"
    """Run by a routine or a trigger, and logged by pgaudit."""
    DONE = "d"
    """Logged after it succeeded."""
    OWN_ERROR = "e"
    """The error of the kept row before it."""
    OTHER_ERROR = "o"


@dataclass(slots=True)
class Kept:
    line: int
    time: str
    vxid: str
    kind: Kind
    statements: tuple[Statement, ...] = ()
    has_txid: bool = False
    """Its transaction had already written."""
    repeats: int = 1
    transactions: int = 1
    until: str | None = None
    """When the last of the repeated transactions ended."""


@dataclass(slots=True)
class Part:
    session: str
    started: str
    first: int
    last: int
    time: str
    """Of its last row."""
    user: str = ""
    database: str = ""
    rows: list[Kept] = field(default_factory=list)
    finished: int = 0
    """The statements before this line are known to have ended, and their errors would be here."""
    ended: bool = False

    text: str = ""
    """The last statement as it was logged. It is only compared, and is never stored."""
    audited: str = ""
    """pgaudit's id for the last statement."""
    audited_text: str | None = None
    """`text`, if that came from pgaudit."""
    slot: str = ""
    prepared_reads: set[str] = field(default_factory=set)
    unlogged_since: str | None = None
    _in_block: bool | None = None
    """None until a row shows it, where the part begins in the middle of a session."""
    _unit: int | None = None
    """Where in `rows` the current transaction begins, if all of it is here."""
    _in_unit: dict[int, tuple[int, Kept]] = field(default_factory=dict)
    _units: dict[tuple[int, ...], tuple[int, Kept]] = field(default_factory=dict)
    _setting: tuple[int, ...] = ()

    def add(self, row: Kept) -> None:
        rows, verbs = self.rows, [statement.verb for statement in row.statements]
        if self._in_block is None and self.first == 1:
            self._in_block = False
        if not self._in_block and not (rows and self._continues(row)):
            self.close_unit()
            # Before a part that begins in the middle of a session, a block may be open.
            is_new = self._in_block is False or (bool(rows) and rows[-1].vxid != row.vxid)
            self._unit, self._in_block = (len(rows), False) if is_new else (None, None)
        elif _ADDS.issuperset(verbs) and rows and rows[-1].vxid == row.vxid:
            count, last = self._in_unit.get(id(row.statements), (0, row))
            if count >= REPEATS_KEPT:
                last.repeats += 1
                return
            self._in_unit[id(row.statements)] = count + 1, row
        else:
            self._in_unit.clear()
        rows.append(row)
        for verb in verbs:
            if verb == "begin" or verb in ENDS:
                self._in_block = verb == "begin" or verb.endswith("chain")

    def _continues(self, row: Kept) -> bool:
        if row.kind is Kind.DONE and row.statements[0].verb in ENDS:
            return True  # It was logged after its transaction had lost its id.
        return self.rows[-1].vxid == row.vxid and (row.has_txid or row.kind in (Kind.EXTENDED, Kind.NESTED))

    def add_error(self, line: int, time: str, vxid: str, *, is_own: bool) -> None:
        """An error matters only if a kept statement shares its transaction."""
        last = self.rows[-1] if self.rows else None
        is_own = is_own and (last.line >= self.finished if last else not self.finished)
        if self._in_block or (last and (is_own or last.vxid == vxid)) or (self._in_block is None and self.first > 1):
            if last and is_own and last.vxid == vxid and len(last.statements) == 1 and last.repeats == 1:
                # A statement may fail because a value stands where a name should, and redaction leaves names.
                last.statements = last.statements if last.statements[0].verb in CONTROL else ()
            self.rows.append(Kept(line, time, vxid, Kind.OWN_ERROR if is_own else Kind.OTHER_ERROR))

    def close_unit(self) -> None:
        """Drop the transaction that has ended if it wrote nothing, and only count it if it is one of many alike."""
        start, self._unit = self._unit, None
        self._in_unit.clear()
        unit = self.rows[start:] if start is not None else []
        verbs = {statement.verb for row in unit for statement in row.statements}
        form = tuple(id(row.statements) if row.statements else ord(row.kind) for row in unit)
        if not unit or not _LEAVE_NO_STATE.issuperset(verbs):
            if unit and form == self._setting and verbs <= {"path", "role", "discard", "reset"}:
                del self.rows[start:]
            else:
                self._units.clear()
                self._setting = form
        elif verbs <= CONTROL | {"local-path", "local-role"}:
            del self.rows[start:]
        else:
            count, kept = self._units.get(form, (0, unit[0]))
            if count < REPEATS_KEPT:
                self._units[form] = count + 1, unit[0]
            else:
                kept.transactions, kept.until = kept.transactions + 1, unit[-1].time
                del self.rows[start:]

    def close(self) -> None:
        if self.rows and not self._in_block and self.finished > self.rows[-1].line:
            self.close_unit()
