"""Follows BEGIN, COMMIT and ROLLBACK, to tell what became of each statement of a script."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kg.sql.dialects import Dialect
from kg.sql.lexer import words
from kg.sql.splitting import Piece

_DDL = words("CREATE ALTER DROP RENAME")
# The statements that commit an open transaction, and cannot be rolled back themselves.
_COMMITTING = {
    "mysql": _DDL | {"TRUNCATE"},
    "oracle": _DDL | {"TRUNCATE"},
    "snowflake": _DDL,
    "redshift": words("TRUNCATE"),
}
_END_COMMITS = frozenset({"", "postgres", "redshift", "duckdb", "sqlite", "materialize", "risingwave"})
_FILLERS = words("TRANSACTION TRAN WORK TO SAVEPOINT AND NO CHAIN")


@dataclass
class Fate:
    undone: bool = False
    maybe_undone: bool = False
    survives_failure: bool = False
    """It is committed before the last statement runs, so it can stand though the script failed."""


def fates(pieces: Sequence[Piece], dialect: Dialect) -> list[Fate]:
    """A transaction that is left open is taken to be committed by the client."""
    follower = _Follower(dialect.name)
    for at, piece in enumerate(pieces):
        follower.follow(piece, is_last=at == len(pieces) - 1)
    return follower.fates


@dataclass
class _Follower:
    dialect: str
    fates: list[Fate] = field(default_factory=list)
    depth: int = 0
    pending: list[tuple[Piece, Fate]] = field(default_factory=list)
    """The statements since the last BEGIN, COMMIT or ROLLBACK."""
    savepoints: dict[str, int] = field(default_factory=dict)

    def follow(self, piece: Piece, *, is_last: bool) -> None:
        keys, fate = piece.keys, Fate()
        self.fates.append(fate)
        head, name = keys[0], "".join(word.text.lower() for word in piece.words[1:] if word.key not in _FILLERS)
        if head == "BEGIN" or keys[:2] == ["START", "TRANSACTION"]:
            if not self.depth:
                self._close()
            self.depth = self.depth + 1 if self.dialect == "tsql" else 1
        elif head in ("SAVEPOINT", "SAVE"):
            self.savepoints[name] = len(self.pending)
        elif head in ("ROLLBACK", "ABORT"):
            self._roll_back(piece, name)
        elif head == "COMMIT" or (head == "END" and not name and self.dialect in _END_COMMITS):
            self.depth = max(self.depth - 1, 0)
            if not self.depth:
                self._commit(survives=not is_last, guarded=piece.guarded)
        elif head in _COMMITTING.get(self.dialect, ()) and (self.dialect, keys[1:2]) != ("mysql", ["TEMPORARY"]):
            self.depth, fate.survives_failure = 0, not is_last
            self._commit(survives=True)
        else:
            fate.survives_failure = not self.depth and not is_last
            self.pending.append((piece, fate))
        if head in ("COMMIT", "ROLLBACK") and keys[-2:] == ["AND", "CHAIN"]:
            self.depth = 1

    def _commit(self, *, survives: bool, guarded: bool = False) -> None:
        for _, fate in self.pending:
            fate.survives_failure |= survives
        # Another branch may still roll back what a guarded COMMIT would have kept.
        if not guarded:
            self._close()

    def _close(self) -> None:
        self.pending, self.savepoints = [], {}

    def _roll_back(self, rollback: Piece, name: str) -> None:
        start = self.savepoints.get(name)
        # Without BEGIN, it depends on the client's autocommit whether there is anything to undo.
        sure = bool(self.depth or start is not None) and not rollback.guarded
        if start is None and "TO" in rollback.keys:
            sure = False
        if not self.dialect and any(piece.keys[0] in _COMMITTING["mysql"] for piece, _ in self.pending[start:]):
            sure = False
        for piece, fate in self.pending[start:]:
            # Variables keep their values, and a file stays written.
            exports = piece.keys[0] in ("COPY", "UNLOAD") and "TO" in piece.keys
            if not (exports or piece.keys[0] in ("SET", "DECLARE", "USE") or "@" in piece.keys[1:3]):
                fate.undone |= sure
                fate.maybe_undone = True
        if start is None and not rollback.guarded and "TO" not in rollback.keys:
            self.depth = 0
            self._close()
