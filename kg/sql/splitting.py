"""Cuts a script into statements, so that one which does not parse costs no other."""

from collections.abc import Iterator
from dataclasses import dataclass

from kg.sql.blocks import guards
from kg.sql.dialects import Dialect
from kg.sql.lexer import Kind, Token, tokenize, words

_ROUTINES = frozenset({"PROCEDURE", "PROC", "FUNCTION", "TRIGGER", "TASK", "EVENT"})
_CHANGES = frozenset({"INSERT", "UPDATE", "DELETE", "MERGE"})
_TSQL_STARTS = _CHANGES | words(
    "SELECT CREATE DROP ALTER TRUNCATE EXEC EXECUTE DECLARE SET PRINT IF ELSE WHILE BEGIN END COMMIT "
    "ROLLBACK SAVE GOTO USE RETURN THROW RAISERROR GO WITH"
)
_CONDITIONS = frozenset({"IF", "ELSEIF", "ELSIF", "WHILE", "FOR", "EXCEPTION", "WHEN", "CASE"})
_TRANSACTION_WORDS = words("; TRANSACTION TRAN WORK ISOLATION READ NAME IMMEDIATE")
_BLOCK_WORDS = frozenset({"BEGIN", "TRY", "ELSE", "LOOP", "REPEAT"})


@dataclass(frozen=True)
class Piece:
    tokens: tuple[Token, ...]
    """With the spaces between them."""
    guarded: bool = False
    """It may not have run, or its error may have been caught."""
    looped: bool = False

    @property
    def words(self) -> list[Token]:
        return [token for token in self.tokens if token.kind is not Kind.SPACE]

    @property
    def keys(self) -> list[str]:
        return [token.key for token in self.words]


def split(sql: str, dialect: Dialect) -> list[Piece]:
    tokens = [Token(Kind.SPACE, " ") if t.kind is Kind.COMMENT else t for t in tokenize(sql, dialect)]
    places = [i for i, token in enumerate(tokens) if token.kind is not Kind.SPACE]
    keys = [tokens[i].key for i in places]
    # A word after a dot or a sigil is a name, whatever it spells.
    keys = ["" if i and keys[i - 1] in (".", "@", "#") and key != ";" else key for i, key in enumerate(keys)]
    spans = list(_spans(keys, dialect.name == "tsql"))
    return [
        Piece(tuple(tokens[places[start] : places[end - 1] + 1]), *guard)
        for (start, end), guard in zip(spans, guards(keys, spans, tsql=dialect.name == "tsql"), strict=True)
    ]


def _spans(keys: list[str], tsql: bool) -> Iterator[tuple[int, int]]:
    at = 0
    while at < len(keys):
        key, following = keys[at], keys[at + 1] if at + 1 < len(keys) else ";"
        opens_block = key in _BLOCK_WORDS and following not in _TRANSACTION_WORDS
        if key in (";", "GO") or opens_block:
            at += 1
            continue
        if key in ("CREATE", "ALTER") and _is_routine(keys[at + 1 : at + 12]):
            end = _next(keys, at, ("GO",)) if tsql else _routine_end(keys, at)
        elif tsql:
            end = _tsql_end(keys, at)
        elif key in _CONDITIONS:
            end = min(_next(keys, at, ("THEN", "DO", "LOOP", ";")) + 1, len(keys))
        else:
            end = _next(keys, at, (";",))
        yield at, end
        at = end


def _next(keys: list[str], start: int, wanted: tuple[str, ...]) -> int:
    return next((i for i in range(start + 1, len(keys)) if keys[i] in wanted), len(keys))


def _is_routine(keys: list[str]) -> bool:
    kinds = _ROUTINES | {"TABLE", "VIEW", "INDEX", "SCHEMA", "AS", "(", ";"}
    found = next((i for i, key in enumerate(keys) if key in kinds), None)
    return found is not None and (keys[found] in _ROUTINES or keys[found : found + 2] == ["TABLE", "FUNCTION"])


def _routine_end(keys: list[str], start: int) -> int:
    """A routine's body is defined here and not run, so its statements must stay inside it."""
    depth = 0
    for i in range(start, len(keys)):
        following = keys[i + 1] if i + 1 < len(keys) else ""
        if (keys[i] == "BEGIN" and following not in ("TRANSACTION", "WORK", ";")) or (
            keys[i] == "CASE" and keys[i - 1] != "END"
        ):
            depth += 1
        elif keys[i] == "END" and following not in ("IF", "LOOP", "WHILE", "FOR", "REPEAT"):
            depth -= 1
        elif keys[i] == ";" and depth <= 0:
            return i
    return len(keys)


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
        if key == "CASE" or (cases and key in ("ELSE", "END")):
            cases += (key == "CASE") - (key == "END")
        elif key == "VALUES":
            has_rows = True
        elif key not in _TSQL_STARTS or (verb in ("MERGE", "GRANT", "REVOKE", "DENY") and key != "GO"):
            continue
        elif key == "WITH":
            if ahead[:1] != ["("] and ahead[1:2] in (["AS"], ["("]) and before != "AS" and ahead[0] != "SCHEMABINDING":
                return i
        elif verb == "WITH" and (key in _CHANGES or key == "SELECT"):
            verb = key
        elif key in ("SELECT", "EXEC", "EXECUTE") and verb == "INSERT" and not has_rows:
            has_rows = True
        elif key == "SELECT" and verb == "CREATE" and before == ")" and "AS" in keys[start:i]:
            verb = key
        elif key == "SET" and verb in ("UPDATE", "ALTER") and not has_set:
            has_set = True
        elif not _continues(verb, before, key, ahead):
            return i
    return len(keys)


def _continues(verb: str, before: str, key: str, ahead: list[str]) -> bool:
    if key == "SELECT":
        return before in ("UNION", "ALL", "EXCEPT", "INTERSECT", "AS", "FOR")
    if key == "MERGE":
        return ahead[:1] == ["JOIN"]
    if key == "IF":
        return verb in ("DROP", "ALTER") and ahead[:1] == ["EXISTS"] and ahead[1:2] != ["("]
    if key in ("DROP", "ALTER"):
        return before == "OR" or (verb == "ALTER" and ahead[:1] in (["COLUMN"], ["CONSTRAINT"]))
    return key in ("UPDATE", "DELETE") and before in ("ON", "FOR") and verb != "SET"
