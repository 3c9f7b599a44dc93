"""Follows one connection's transactions, savepoints, search path, temporary tables and prepared statements."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from kg.sources.logs.heads import Head
from kg.sources.logs.statements import TEMPORARY, UNTIL_COMMIT, VIEW, WRITES, Statement

_TEMPORARY_STEPS = 60


class Setting(NamedTuple):
    """What gives a statement's names their meaning. A rollback puts all of it back."""

    path: tuple[str, ...] | None = None
    """None for the default."""
    role: str | None = None
    temporary: frozenset[str] = frozenset()
    filled: tuple["Ran", ...] = ()
    """The statements that made the temporary tables."""


class Ran(NamedTuple):
    statement: Statement
    setting: Setting
    at: datetime
    place: str
    """Where the log has it."""
    repeats: int = 1
    is_nested: bool = False
    is_lasting: bool = True
    """False if it names only temporary tables as written."""


class Ended(NamedTuple):
    statements: list[Ran]
    at: datetime
    committed: bool | None
    """None where the log does not say."""
    prepared_as: str | None = None


def _schema(name: tuple[str, ...], setting: Setting) -> tuple[str, ...]:
    return name[-2:-1] or (setting.path or ())[:1]


@dataclass
class Connection:
    has_temporary_schema: bool = True
    """False where a temporary table lives in an ordinary schema, and hides the table of its name there."""
    setting: Setting = field(default_factory=Setting)
    in_block: bool = False
    failed: bool = False
    pending: list[Ran] = field(default_factory=list)
    ended: list[Ended] = field(default_factory=list)
    """The transactions with statements that matter, in order. The caller takes them."""
    _before: Setting | None = None
    _local: dict[str, object] = field(default_factory=dict)
    """What SET LOCAL has hidden, and the end of the transaction brings back."""
    _savepoints: list[tuple[str, int, Setting]] = field(default_factory=list)
    _prepared: dict[str, tuple[Statement, Setting | None]] = field(default_factory=dict)
    """Each with the setting in which the server last looked its names up, if that may still hold."""
    _has_used_temporary: bool = False

    def run(self, statement: Statement, at: datetime, place: str, repeats: int = 1, *, nested: bool = False) -> None:
        verb, arguments = statement.verb, statement.arguments
        self._before = self._before or self.setting
        if verb.startswith(("commit", "rollback", "prepare-")) and not verb.endswith(("-to", "-prepared")):
            committed = not (verb.startswith("rollback") or self.failed)
            self.end(at, committed, arguments[0] if arguments and committed else None)
            self.in_block = verb.endswith("chain")
        elif verb in ("rollback-to", "release"):
            self._leave_savepoint(arguments[0], undo=verb == "rollback-to")
        elif verb == "partial":
            self.ended.append(Ended([Ran(statement, self.setting, at, place)], at, True))
        elif self.failed:
            return
        elif verb == "begin":
            self.in_block = True
        elif verb == "savepoint":
            self._savepoints.append((arguments[0], len(self.pending), self.setting))
        elif verb == "prepare":
            inner = statement._replace(verb=arguments[1], arguments=arguments[2:])
            self._prepared[arguments[0]] = inner, self.setting if self._has_used_temporary else None
        elif verb == "execute" and arguments[0] in self._prepared:
            self._execute(arguments[0], at, place, repeats)
        elif verb and not self._set(verb, arguments):
            self._write(Ran(statement, self.setting, at, place, repeats, nested))

    def _execute(self, name: str, at: datetime, place: str, repeats: int) -> None:
        """A later temporary table hides nothing from a prepared statement, unless it is the session's first."""
        (statement, bound), now = self._prepared[name], self.setting
        if bound is None or bound.path != now.path or now.temporary <= bound.temporary:
            self._prepared[name] = statement, now if self._has_used_temporary else None
            self.run(statement, at, place, repeats)
        else:
            self.setting = now._replace(temporary=now.temporary & bound.temporary, filled=bound.filled)
            self.run(statement, at, place, repeats)
            self.setting = now

    def _set(self, verb: str, arguments: tuple[str, ...]) -> bool:
        setting, name = self.setting, verb.removeprefix("local-")
        if name in ("path", "role"):
            if name != verb:
                self._local.setdefault(name, getattr(setting, name))
            else:
                self._local.pop(name, None)
            role = next(iter(arguments), None)
            self.setting = setting._replace(path=arguments or None) if name == "path" else setting._replace(role=role)
        elif verb == "reset":
            self.setting = setting._replace(path=None)
        elif verb.startswith("discard"):
            self.setting = Setting() if verb == "discard" else Setting(setting.path, setting.role)
        else:
            return False
        return True

    def _is_temporary(self, head: Head) -> bool:
        name, setting = head.name, self.setting
        if name[-2:-1] in (("pg_temp",), ("_SESSION",)):
            return True
        if self.has_temporary_schema or name[-1] not in setting.temporary:
            return len(name) == 1 and name[0] in setting.temporary
        made = ((r.statement.heads[0].name, r.setting) for r in setting.filled if r.statement.verb == "create")
        schemas = {_schema(*each) for each in made if each[0][-1] == name[-1]}
        return not schemas or _schema(name, setting) in schemas

    def _doubt(self, statement: Statement, temporary: set[str]) -> str | None:
        """The verb of a gap, where a write to what looks like a temporary table may have gone to a lasting one."""
        setting = self.setting
        if statement.verb == "do" and "drop" in statement.sql.lower():
            return "shadowed" if any(name in statement.sql.lower() for name in setting.temporary) else None
        if not temporary or statement.verb in ("create", "drop"):
            return None
        views = {r.statement.heads[0].name[-1] for r in setting.filled if VIEW in r.statement.arguments}
        return "shadowed" if views & temporary or "pg_temp" in (setting.path or ())[1:] else None

    def _write(self, ran: Ran) -> None:
        statement, names = ran.statement, self.setting.temporary
        heads = statement.heads[:1] if statement.verb == "rename" else statement.heads
        own = {head.name[-1] for head in heads if head.name and self._is_temporary(head)}
        if names and (doubt := self._doubt(statement, own)):
            self.pending.append(ran._replace(statement=Statement(doubt)))
        if statement.verb == "create":
            made = set(heads[0].name[-1:])
            own = own | made if TEMPORARY in statement.arguments else own - made
            names |= own
            self._has_used_temporary |= bool(own)
        elif own and statement.verb in ("drop", "rename"):
            names = (names - own) | {head.name[-1] for head in statement.heads[1:] if statement.verb == "rename"}
        if own:
            ran = ran._replace(is_lasting=any(not own.issuperset(head.name[-1:]) for head in heads))
            step = ran._replace(setting=Setting(ran.setting.path, ran.setting.role))
            filled = self.setting.filled
            if (statement.verb == "create" or not ran.is_lasting) and not (filled and filled[-1][:2] == step[:2]):
                filled = (*filled, step)[-_TEMPORARY_STEPS:]
            self.setting = self.setting._replace(temporary=names, filled=filled if names else ())
        if statement.verb == "copy_to" and not statement.heads:
            # No rollback takes back what was sent.
            self.ended.append(Ended([ran], ran.at, True))
        else:
            self.pending.append(ran)

    def _leave_savepoint(self, name: str, *, undo: bool) -> None:
        found = [at for at, (named, _, _) in enumerate(self._savepoints) if named == name]
        if not found and undo and not self.failed and not self._savepoints:
            # The savepoint was set before the part of the log that is here.
            self.pending.clear()
        elif found and undo:
            _, size, self.setting = self._savepoints[found[-1]]
            del self.pending[size:], self._savepoints[found[-1] + 1 :]
            self.failed = False
        elif found and not self.failed:
            del self._savepoints[found[-1] :]

    def fail(self, at: datetime) -> None:
        """After an error, only a savepoint can save any of the transaction."""
        if self._savepoints:
            self.failed = True
        else:
            self.end(at, False)

    def end(self, at: datetime | None, committed: bool | None, prepared_as: str | None = None) -> None:
        """Without a time, it ended with its last statement."""
        committed = False if self.failed else committed
        if self.pending:
            self.ended.append(Ended(self.pending, at or self.pending[-1].at, committed, prepared_as))
        if committed is False:
            self.setting = self._before or self.setting
        else:
            gone = {
                ran.statement.heads[0].name[-1]
                for ran in self.pending
                if UNTIL_COMMIT in ran.statement.arguments and ran.statement.verb in WRITES
            }
            if gone or self._local:
                names = self.setting.temporary - gone
                filled = tuple(r for r in self.setting.filled if r.statement.heads[0].name[-1] not in gone)
                self.setting = self.setting._replace(temporary=names, filled=filled, **self._local)  # type: ignore[arg-type]
        self.pending, self._savepoints, self._local, self._before = [], [], {}, None
        self.in_block = self.failed = False
