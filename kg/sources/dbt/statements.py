"""dbt-ol's structured-log mode reports each statement that dbt sent, and no compiled SQL. This sorts them."""

import re
from collections.abc import Sequence

from kg.model.codes import RunState
from kg.sources.openlineage.execution import Execution

_NAME = r'(?:"[^"]*"|`[^`]*`|\[[^\]]*\]|[\w$#-]+)'
_WRITE = re.compile(
    r"\s*(create|insert|merge|update|delete|truncate|copy|alter)\s+"
    r"(?:(?:or|replace|alter|local|global|temp|temporary|transient|unlogged|secure|materialized|dynamic|external"
    r"|streaming|iceberg|table|view|if|not|exists|into|overwrite|from)\s+)*"
    rf"(?:{_NAME}\s*\.\s*)*({_NAME})",
    re.IGNORECASE,
)
_OTHER_WORK = re.compile(r"\s*(?:call|exec|execute|do|with|unload|refresh|export)\b", re.IGNORECASE)
_INTERNAL = re.compile(r"__dbt_(?!_cte__)|dbt_internal_", re.IGNORECASE)
_TOKEN = re.compile(r"""\"[^"]*"|`[^`]*`|'[^']*'|[()]|\bas\b""", re.IGNORECASE)
_SNAPSHOT_QUERY = re.compile(r"\s*with\s+snapshot_query\s+as\s*(?=\()", re.IGNORECASE)
_FIRST_SNAPSHOT = re.compile(r"\bfrom\s*(?=\()", re.IGNORECASE)


def sent(statements: Sequence[Execution]) -> list[str]:
    """The SQL that the warehouse accepted, in order."""

    def number(statement: Execution) -> int:
        return int(statement.name.rpartition(".")[2][:9])

    done = sorted((s for s in statements if s.state is RunState.SUCCEEDED), key=number)
    return [sql for statement in done if (sql := statement.job_facets["sql"].get("query", "").strip())]


def is_internal(name: str) -> bool:
    return bool(_INTERNAL.search(name))


def _write_to(sql: str, identifier: str) -> str | None:
    """The verb of a statement that writes to the relation, or to one of dbt's stand-ins for it."""
    match = _WRITE.match(sql)
    name = match[2].strip('"`[]#').rpartition(".")[2].lower() if match else ""
    return match[1].lower() if match and (name == identifier.lower() or "__dbt_tmp" in name) else None


def model_query(statements: Sequence[str], identifier: str, *, snapshot: bool) -> str | None:
    """The compiled SQL, taken out of the CREATE that dbt wrapped it in."""
    creates = (sql for sql in statements if _write_to(sql, identifier) == "create")
    query = next(filter(None, map(_after_as, creates)), None)
    if query and snapshot:
        wrapper = _SNAPSHOT_QUERY.match(query) or _FIRST_SNAPSHOT.search(query)
        return _bracketed(query[wrapper.end() :]) if wrapper else query
    return query


def own_work(statements: Sequence[str], identifier: str) -> list[str]:
    """The statements that fill the relation. They serve where no query can be taken out of them."""
    return [sql for sql in statements if _write_to(sql, identifier)]


def hooks(statements: Sequence[str], identifier: str) -> list[str]:
    """The statements that may move data, and are no part of dbt's own way of building the relation."""
    return [
        sql
        for sql in statements
        if (_WRITE.match(sql) or _OTHER_WORK.match(sql))
        and not is_internal(sql)
        and _write_to(sql, identifier) in (None, "insert", "update", "delete")
    ]


def _after_as(sql: str) -> str | None:
    depth = 0
    for token in _TOKEN.finditer(sql):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth == 0 and token[0].lower() == "as":
            query = sql[token.end() :].strip()
            inner = _bracketed(query)
            rest = query[len(inner) + 2 :].strip().lower() if inner else ""
            return inner if inner and (not rest or rest.startswith((";", "with no schema"))) else query
    return None


def _bracketed(text: str) -> str | None:
    """What is inside the bracket that the text starts with."""
    depth = 0
    for token in _TOKEN.finditer(text) if text.startswith("(") else ():
        depth += (token[0] == "(") - (token[0] == ")")
        if depth == 0:
            return text[1 : token.start()]
    return None
