"""dbt-ol's structured-log mode reports each statement that dbt sent, and no compiled SQL. This sorts them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile

from kg.model.codes import RunState
from kg.sources.dbt.relations import name_parts
from kg.sources.work import Work
from kg.sql.dialects import UNKNOWN
from kg.sql.lexer import Kind, Token, tokenize, words

# The dialect may not be known. Any name keeps the lexer from taking the `#` of a temporary table for a comment.
_DIALECT = replace(UNKNOWN, name="any")
_WRITES = words("CREATE INSERT MERGE UPDATE DELETE TRUNCATE COPY ALTER")
_BEFORE_NAME = words(
    "OR REPLACE ALTER LOCAL GLOBAL TEMP TEMPORARY TRANSIENT UNLOGGED SECURE MATERIALIZED DYNAMIC EXTERNAL STREAMING "
    "ICEBERG TABLE VIEW IF NOT EXISTS INTO OVERWRITE FROM"
)
_OTHER_WORK = words("CALL EXEC EXECUTE DO WITH UNLOAD REFRESH EXPORT")
_INTERNAL = re.compile(r"__dbt_(?!_cte__)|dbt_internal_", re.IGNORECASE)


def sent(statements: Sequence[Work]) -> list[str]:
    """The SQL that the warehouse accepted, in order."""
    done = [statement for statement in statements if statement.state is RunState.SUCCEEDED]
    done.sort(key=lambda statement: int(statement.name.rpartition(".")[2][:9]))
    return [sql for statement in done if (sql := statement.query.strip())]


def is_internal(name: str) -> bool:
    return bool(_INTERNAL.search(name))


@lru_cache(maxsize=64)
def _tokens(sql: str) -> list[tuple[Token, int]]:
    """Each token that is not space, with the offset at which it ends."""
    tokens, end = [], 0
    for token in tokenize(sql, _DIALECT):
        end += len(token.text)
        if token.kind is not Kind.SPACE:
            tokens.append((token, end))
    return tokens


def _keys(sql: str) -> list[str]:
    return [token.key for token, _ in _tokens(sql)]


def _name_at(sql: str, at: int) -> list[str]:
    """The parts of the dotted name that starts at a token. A bare name may hold `-`, `#` and `$`."""
    text, end = "", 0
    for token, token_end in _tokens(sql)[at : at + 40]:
        start = token_end - len(token.text)
        is_part = token.kind in (Kind.WORD, Kind.NUMBER, Kind.QUOTED) or token.text in (*".-#$[",)
        if text.count("[") > text.count("]"):
            text += sql[end:token_end]
        elif is_part and (not text or start == end or "." in (text[-1], token.text)):
            text += token.text
        else:
            break
        end = token_end
    return name_parts(text)


def relations_read(sql: str) -> Iterator[list[str]]:
    """The parts of each name that follows FROM or JOIN, as they are spelled."""
    return (_name_at(sql, at + 1) for at, key in enumerate(_keys(sql)) if key in ("FROM", "JOIN"))


def _write_to(sql: str, identifier: str) -> str | None:
    """The verb of a statement that writes to the relation, or to one of dbt's stand-ins for it."""
    keys = _keys(sql)
    if not keys or keys[0] not in _WRITES:
        return None
    # A table or its schema may be called `view`, so the last of those words can be the start of the name.
    at = next((at for at, key in enumerate(keys) if at and key not in _BEFORE_NAME), len(keys))
    parts = (keys[at : at + 1] != ["."] and _name_at(sql, at)) or _name_at(sql, at - 1)
    name = parts[-1].strip("#").rpartition(".")[2].lower() if parts else ""
    return keys[0] if name == identifier.lower() or "__dbt_tmp" in name else None


def model_query(statements: Sequence[str], identifier: str, *, snapshot: bool) -> str | None:
    """The compiled SQL, taken out of the CREATE that dbt wrapped it in."""
    creates = (sql for sql in statements if _write_to(sql, identifier) == "CREATE")
    query = next(filter(None, map(_after_as, creates)), None)
    if not (query and snapshot):
        return query
    keys = _keys(query)
    if keys[:4] == ["WITH", "SNAPSHOT_QUERY", "AS", "("]:
        return _bracketed(query, 3)
    subquery = next((at for at in range(1, len(keys)) if keys[at - 1 : at + 1] == ["FROM", "("]), None)
    return _bracketed(query, subquery) if subquery else query


def own_work(statements: Sequence[str], identifier: str) -> list[str]:
    """The statements that fill the relation. They serve where no query can be taken out of them."""
    return [sql for sql in statements if _write_to(sql, identifier)]


def hooks(statements: Sequence[str], identifier: str) -> list[str]:
    """The statements that may move data, and are no part of dbt's own way of building the relation."""
    return [
        sql
        for sql in statements
        if (_WRITES | _OTHER_WORK).intersection(_keys(sql)[:1])
        and not is_internal(sql)
        and _write_to(sql, identifier) in (None, "INSERT", "UPDATE", "DELETE")
    ]


def hooks_around(statements: Sequence[str], identifier: str) -> tuple[list[str], list[str]]:
    """The hooks that ran before dbt began to build the relation, and the others."""
    own = set(own_work(statements, identifier)) - set(hooks(statements, identifier))
    began = next((at for at, sql in enumerate(statements) if sql in own), len(statements))
    return hooks(statements[:began], identifier), hooks(statements[began:], identifier)


def materialization(statements: Sequence[str], identifier: str) -> str | None:
    """The built-in materialization that dbt's own statements amount to."""
    own = [sql for sql in own_work(statements, identifier) if sql not in hooks(statements, identifier)]
    if any(_keys(sql)[0] in ("INSERT", "MERGE") for sql in own):
        return "incremental"
    creates = (sql for sql in own if _keys(sql)[0] == "CREATE")
    head = set(takewhile(_BEFORE_NAME.__contains__, _keys(next(creates, ""))[1:]))
    if not head & {"TABLE", "VIEW"} or head & {"TEMP", "TEMPORARY", "EXISTS", "STREAMING"}:
        return None
    return "view" if "VIEW" in head and "MATERIALIZED" not in head else "table"


def _after_as(sql: str) -> str | None:
    depth = 0
    for at, (token, end) in enumerate(_tokens(sql)):
        depth += (token.key == "(") - (token.key == ")")
        if depth == 0 and token.key == "AS":
            query, inner = sql[end:].strip(), _bracketed(sql, at + 1)
            rest = query[len(inner) + 2 :].strip().lower() if inner else ""
            return inner if inner and (not rest or rest.startswith((";", "with no schema"))) else query
    return None


def _bracketed(sql: str, at: int) -> str | None:
    """What is inside the bracket that opens at a token. None if none opens there, or it is never closed."""
    tokens, depth = _tokens(sql)[at:], 0
    for token, end in tokens if tokens and tokens[0][0].key == "(" else ():
        depth += (token.key == "(") - (token.key == ")")
        if depth == 0:
            return sql[tokens[0][1] : end - 1]
    return None
