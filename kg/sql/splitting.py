"""Cuts a script into statements, so that one which does not parse costs no other."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from kg.sql.blocks import Node, Parser, Role
from kg.sql.dialects import Dialect
from kg.sql.lexer import Kind, Token, tokenize, words

_ROUTINES = words("PROCEDURE PROC FUNCTION TRIGGER TASK EVENT PACKAGE")
_CHANGES = frozenset({"INSERT", "UPDATE", "DELETE", "MERGE"})
_TSQL_STARTS = _CHANGES | words(
    "SELECT CREATE DROP ALTER TRUNCATE EXEC EXECUTE DECLARE SET PRINT IF ELSE WHILE BEGIN END COMMIT "
    "ROLLBACK SAVE GOTO USE RETURN THROW RAISERROR GO WITH OPEN FETCH CLOSE DEALLOCATE BREAK CONTINUE WAITFOR"
)
_QUERY_STARTS = words("SELECT WITH ( FROM VALUES PIVOT UNPIVOT TABLE")
_DELIMITER = re.compile(r"^[ \t]*DELIMITER[ \t]+(\S+)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Piece:
    """One statement. Positions in it count its words, and not the spaces."""

    tokens: tuple[Token, ...]
    """With the spaces between them."""
    guarded: bool = False
    """It may not have run, or its error may have been caught."""
    role: Role = Role.STATEMENT

    @classmethod
    def of(cls, sql: str, dialect: Dialect) -> "Piece":
        return cls(tuple(tokenize(sql.strip(), dialect)))

    @cached_property
    def _places(self) -> list[int]:
        return [at for at, token in enumerate(self.tokens) if token.kind is not Kind.SPACE]

    @cached_property
    def words(self) -> list[Token]:
        return [self.tokens[at] for at in self._places]

    @cached_property
    def keys(self) -> list[str]:
        return [token.key for token in self.words]

    @cached_property
    def _outer_keys(self) -> list[str]:
        """The keys, with those inside brackets left empty."""
        depth, outer = 0, []
        for key in _keywords(self.keys):
            depth -= key in (")", "]")
            outer.append(key if depth <= 0 else "")
            depth += key in ("(", "[")
        return outer

    def key(self, at: int) -> str:
        return self.keys[at] if 0 <= at < len(self.keys) else ""

    def find(self, wanted: Collection[str], start: int = 0) -> int:
        """Where the first of these keywords stands outside brackets. The end of the statement if none does."""
        keys = self._outer_keys
        return next((at for at in range(start, len(keys)) if keys[at] in wanted), len(keys))

    def part(self, start: int, end: int | None = None) -> "Piece":
        places = self._places[start:end]
        return Piece(self.tokens[places[0] : places[-1] + 1] if places else ())

    def text(self, start: int = 0, end: int | None = None) -> str:
        return "".join(token.text for token in self.part(start, end).tokens)

    def bracket(self, at: int) -> tuple["Piece", int]:
        """What the outermost bracket that opens here holds, and the position after it."""
        end = self.find((")",), at)
        return self.part(at + 1, end), end + 1

    def items(self) -> list["Piece"]:
        """The parts between its commas."""
        ends = [*(at for at, key in enumerate(self._outer_keys) if key == ","), len(self.keys)]
        parts = (self.part(start + 1, end) for start, end in zip([-1, *ends], ends, strict=False))
        return [part for part in parts if part.tokens]

    def name_at(self, at: int) -> tuple[tuple[str, ...], int]:
        """The parts of the dotted name that starts here, in lower case and without quotes, and where it ends."""
        end = at + 1 + (self.key(at) in ("@", "#", ":"))
        while self.key(end) == ".":
            end += 1 + (self.key(end + 1) != ".")
        text = "".join(w.text[1:-1] if w.kind is Kind.QUOTED else w.text for w in self.words[at:end])
        return tuple(text.lower().split(".")), end


class Program(NamedTuple):
    pieces: list[Piece]
    nodes: list[Node]
    """The structure, whose numbers are indexes of `pieces`."""


def split(sql: str, dialect: Dialect) -> list[Piece]:
    return program_of(sql, dialect).pieces


def program_of(sql: str, dialect: Dialect, *, is_body: bool = False) -> Program:
    """`is_body` is for the text of a routine or of a DO block."""
    sql = _with_semicolons(sql) if dialect.name == "mysql" else sql
    whole = Piece(tuple(Token(Kind.SPACE, " ") if t.kind is Kind.COMMENT else t for t in tokenize(sql, dialect)))
    keys = _keywords(whole.keys)
    sections = dialect.name in ("oracle", "snowflake") or (is_body and dialect.name in ("postgres", "redshift", ""))
    parser = Parser(keys, partial(_statement_end, keys, dialect.name), tsql=dialect.name == "tsql", sections=sections)
    pieces = [Piece(whole.part(span.start, span.end).tokens, span.guarded, span.role) for span in parser.spans]
    return Program(pieces, parser.nodes)


def is_query(piece: Piece) -> bool:
    return piece.key(0) in _QUERY_STARTS


def joined(statements: Iterable[str]) -> str:
    """One script of statements that were sent apart. A T-SQL routine would take in all that follows it, up to GO."""
    parts = list(statements)
    ends = (";\nGO\n" if re.search(r"(?i)\b(proc|procedure|function|trigger)\b", sql) else ";\n" for sql in parts[:-1])
    return "".join(sql + end for sql, end in zip(parts, [*ends, ""], strict=False))


def _keywords(keys: list[str]) -> list[str]:
    """A word after a dot or a sigil is a name, whatever it spells."""
    return ["" if i and keys[i - 1] in (".", "@", "#") and key[:1].isalpha() else key for i, key in enumerate(keys)]


def _with_semicolons(sql: str) -> str:
    """MySQL's client lets a script choose another mark for the end of a statement."""
    first, *rest = _DELIMITER.split(sql)
    return first + "".join(text.replace(mark, " ;") for mark, text in zip(rest[::2], rest[1::2], strict=True))


def _statement_end(keys: list[str], dialect: str, at: int) -> int:
    nested = dialect == "oracle" and keys[at] in ("PROCEDURE", "FUNCTION")
    if nested or (keys[at] in ("CREATE", "ALTER") and _is_routine(keys[at + 1 : at + 12])):
        return _next(keys, at, ("GO",)) if dialect == "tsql" else _routine_end(keys, at, dialect)
    if keys[at] == "DECLARE" and keys[at + 2 : at + 3] == ["HANDLER"]:
        return _routine_end(keys, at, dialect)
    return _tsql_end(keys, at) if dialect == "tsql" else _next(keys, at, (";",))


def _next(keys: list[str], start: int, wanted: tuple[str, ...]) -> int:
    return next((i for i in range(start + 1, len(keys)) if keys[i] in wanted), len(keys))


def _is_routine(keys: list[str]) -> bool:
    kinds = _ROUTINES | {"TABLE", "VIEW", "INDEX", "SCHEMA", "AS", "(", ";"}
    found = next((i for i, key in enumerate(keys) if key in kinds), None)
    return found is not None and (keys[found] in _ROUTINES or keys[found : found + 2] == ["TABLE", "FUNCTION"])


def _routine_end(keys: list[str], start: int, dialect: str) -> int:
    """A routine's body is defined here and not run, so its statements must stay inside it."""
    if "PACKAGE" in keys[start : start + 5]:
        ends = (i for i in range(start + 1, len(keys) - 1) if keys[i] == ";" and keys[i + 1] in ("/", "CREATE"))
        return next(ends, len(keys))
    opened: list[str] = []
    awaited = 0  # The routines whose declarations have begun, and whose BEGIN ... END is still to come.
    for i in range(start, len(keys)):
        key, following = keys[i], keys[i + 1] if i + 1 < len(keys) else ""
        if (key == "BEGIN" and following not in ("TRANSACTION", "WORK", ";")) or (
            key == "CASE" and keys[i - 1] != "END"
        ):
            opened.append(key)
        elif key == "END" and following not in ("IF", "LOOP", "WHILE", "FOR", "REPEAT") and opened:
            awaited -= opened.pop() == "BEGIN" and not opened
        elif key in _ROUTINES and not opened and dialect in ("oracle", "snowflake", ""):
            awaited += _has_declarations(keys, i, dialect)
        elif key == ";" and not opened and awaited <= 0:
            return i
    return len(keys)


def _has_declarations(keys: list[str], start: int, dialect: str) -> bool:
    """Whether the routine's header is followed by a block that is not in quotes."""
    header = keys[start : _next(keys, start, (";",))]
    if "DECLARE" in header or "BEGIN" in header:
        return True
    after = next((header[i + 1] for i in range(len(header) - 1) if header[i] in ("IS", "AS")), "")
    is_name = after[:1].isalpha() and after not in _TSQL_STARTS | {"LANGUAGE", "CALL", "CALLER", "OWNER"}
    return is_name and dialect != "snowflake" and "BEGIN" in keys[start:]


def _tsql_end(keys: list[str], start: int) -> int:
    """T-SQL needs no semicolons: a statement ends where a word can only begin another."""
    verb, brackets, cases, has_rows, has_set = keys[start], 0, 0, False, False
    for i in range(start + 1, len(keys)):
        key, before, ahead = keys[i], keys[i - 1], keys[i + 1 : i + 4]
        if key == ";":
            return i
        brackets += (key == "(") - (key == ")")
        if brackets > 0:
            continue
        if ahead[:1] == [":"] and key[:1].isalpha():
            return i
        if key == "CASE" or (cases and key in ("ELSE", "END")):
            cases += (key == "CASE") - (key == "END")
        elif key == "VALUES":
            has_rows = True
        elif key not in _TSQL_STARTS or (verb in ("MERGE", "GRANT", "REVOKE", "DENY") and key != "GO"):
            continue
        elif key == "WITH":
            if before in ("RETURN", "FOR"):
                verb = key
            elif ahead[1:2] in (["AS"], ["("]) and before != "AS" and ahead[0] not in ("(", "SCHEMABINDING"):
                return i
        elif verb == "WITH" and (key in _CHANGES or key == "SELECT"):
            verb = key
        elif key in ("SELECT", "EXEC", "EXECUTE") and verb == "INSERT" and not has_rows:
            has_rows = True
        elif (key == "SELECT" and verb == "CREATE" and before == ")" and "AS" in keys[start:i]) or (
            key == "SELECT" and verb == "RETURN" and i == start + 1
        ):
            verb = key
        elif key == "SET" and verb in ("UPDATE", "ALTER") and not has_set:
            has_set = True
        elif not _continues(verb, before, key, ahead):
            return i
    return len(keys)


def _continues(verb: str, before: str, key: str, ahead: list[str]) -> bool:
    if key == "SELECT":
        return before in ("UNION", "ALL", "EXCEPT", "INTERSECT", "AS", "FOR")
    if key == "FETCH":
        return before in ("ROW", "ROWS")
    if key == "UPDATE" and ahead[:1] == ["("]:
        return True
    if key == "MERGE":
        return ahead[:1] == ["JOIN"]
    if key == "IF":
        return verb in ("DROP", "ALTER") and ahead[:1] == ["EXISTS"] and ahead[1:2] != ["("]
    if key in ("DROP", "ALTER"):
        return before == "OR" or (verb == "ALTER" and ahead[:1] in (["COLUMN"], ["CONSTRAINT"], ["PERIOD"]))
    return key in ("UPDATE", "DELETE") and before in ("ON", "FOR") and verb != "SET"
