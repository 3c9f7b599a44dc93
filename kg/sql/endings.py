"""Reads from a statement's words which tables it drops or renames, and tells temporary tables from lasting ones."""

from collections.abc import Iterator
from typing import NamedTuple

from kg.sql.dialects import Dialect
from kg.sql.headers import name_after
from kg.sql.lexer import Kind
from kg.sql.splitting import Piece

_TEMPORARY = frozenset({"TEMP", "TEMPORARY", "VOLATILE"})


class Ending(NamedTuple):
    """A table or a view loses its name."""

    old: Piece
    new: Piece | None = None
    """None where it is dropped."""


def endings_in(piece: Piece, dialect: Dialect) -> Iterator[Ending]:
    at = _kind_at(piece)
    if piece.key(0) == "DROP" and at:
        yield from (Ending(item) for item in piece.part(_name_at(piece, at)).items())
    elif piece.key(0) == "ALTER" and at:
        start, end = _name_at(piece, at), name_after(piece, at)[1]
        # In MySQL it is one of several actions, and needs no TO.
        for action in (item for item in piece.part(end).items() if item.key(0) == "RENAME"):
            new = action.part(1 + (action.key(1) in ("TO", "AS")))
            yield from [Ending(piece.part(start, end), new)] if new.name_at(0)[1] == len(new.keys) else ()
    yield from unparsed_renames(piece, dialect)


def unparsed_renames(piece: Piece, dialect: Dialect) -> Iterator[Ending]:
    """Those for which sqlglot has no tree: RENAME, SET SCHEMA and sp_rename."""
    head, at = piece.key(0), _kind_at(piece)
    if "SP_RENAME" in piece.keys[:5]:
        names = [Piece.of(word.text[1:-1], dialect) for word in piece.words if word.kind is Kind.STRING]
        if len(names) == 2 and all(name.words for name in names):
            yield Ending(*names)
    elif head == "RENAME" and (at == 1 or piece.key(2) == "TO"):
        for pair in piece.part(1 if piece.key(2) == "TO" else 2).items():
            to = pair.find(("TO",))
            yield Ending(pair.part(0, to), pair.part(to + 1))
    elif head == "ALTER" and at and piece.keys[-3:-1] == ["SET", "SCHEMA"]:
        old = piece.part(_name_at(piece, at), -3)
        database = old.text(0, -3) if len(old.keys) > 3 else ""
        yield Ending(old, Piece.of(f"{database}{piece.text(-1)}.{old.text(-1)}", dialect))


def renamed_schemas(piece: Piece) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
    """The old and the new name of each schema or database that a statement renames."""
    if piece.key(0) != "ALTER" or piece.key(1) not in ("SCHEMA", "DATABASE"):
        return []
    old, end = name_after(piece, 1)
    action, new = piece.keys[end : end + 2], piece.name_at(end + 2)[0]
    return [(old, new)] if action == ["RENAME", "TO"] else [(old, new), (new, old)] if action[:1] == ["SWAP"] else []


def _kind_at(piece: Piece) -> int:
    """Where TABLE or VIEW stands in a statement about one. 0 in any other statement."""
    at = 1 + (piece.key(1) in ("MATERIALIZED", "FOREIGN", "EXTERNAL", *_TEMPORARY))
    return at if piece.key(at) in ("TABLE", "VIEW") else 0


def _name_at(piece: Piece, kind_at: int) -> int:
    at = kind_at + 1 + 2 * (piece.key(kind_at + 1) == "IF")
    return at + (piece.key(at) == "ONLY")


class Temporaries:
    """The last names of a script's temporary tables. Each hides the lasting table of that name from DROP and RENAME."""

    def __init__(self) -> None:
        self._names: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def lasting_endings(self, piece: Piece, dialect: Dialect, *, is_sure: bool) -> list[Ending]:
        """Takes in the script's next statement. `is_sure` if that is known to take effect."""
        self._names.update(_made_temporary(piece))
        lasting = []
        for ending in endings_in(piece, dialect):
            if (name := ending.old.name_at(0)[0][-1]) in self._names:
                self._names -= {name} if is_sure else set()
                self._names.update(ending.new.name_at(0)[0][-1:] if ending.new else ())
            elif piece.key(1) not in _TEMPORARY:
                lasting.append(ending)
        return lasting


def is_about_temporary(piece: Piece) -> bool:
    return piece.key(0) in ("CREATE", "DROP") and not _TEMPORARY.isdisjoint(piece.keys[1:4])


def _made_temporary(piece: Piece) -> tuple[str, ...]:
    """The name of the temporary table or view that a statement makes, if it makes one."""
    at = piece.find(("TABLE", "VIEW")) if piece.key(0) == "CREATE" else piece.find(("INTO",))
    if at >= len(piece.keys) or (piece.key(0) == "CREATE" and at > 4):
        return ()
    is_declared = bool(_TEMPORARY & {*piece.keys[1:at][:3], piece.key(at + 1)})
    while piece.key(at + 1) in ("TEMP", "TEMPORARY", "TABLE"):
        at += 1
    name = name_after(piece, at)[0]
    return name[-1:] if is_declared or name[:-1] == ("pg_temp",) else ()
