"""Finds, without parsing, the names that may lead SQL to a routine: what it calls, and the tables that it writes."""

import re
from functools import lru_cache

from kg.sql.lexer import words

_PART = r"""(?:"[^"\n]+"|`[^`\n]+`|\[[^\]\n]+\]|[\w$]+)"""
_CALLED = re.compile(rf"(?<![\w$])({_PART})\s*\(")
_NAMED = re.compile(
    r"\b(?:call|exec|execute|insert|update|delete|merge|truncate|copy"
    r"|into|refresh|(?:alter|rename)\s+table(?:\s+if\s+exists)?)\s+"
    r"(?:(?:into|from|table|only|overwrite|ignore|materialized|view|concurrently|top\s*\(\w+\)|@\w+\s*=)\s*(?<!\w\B))*"
    rf"(?=((?:(?:{_PART}\s*\.+\s*)*{_PART}\s*,\s*)*(?:{_PART}\s*\.+\s*)*{_PART}))",
    re.IGNORECASE,
)
# T-SQL and MySQL can name the table of an UPDATE or a DELETE by an alias, and then list it after FROM or JOIN.
_ALIASED = re.compile(rf"\b(?:from|join)\s+(?:{_PART}\s*\.+\s*)*({_PART})\s+(?:as\s+)?({_PART})", re.IGNORECASE)
_READ = re.compile(rf"\bfrom\s+(?:{_PART}\s*\.+\s*)*({_PART})", re.IGNORECASE)
_BARE_CALL = re.compile(rf"(?:;|\bbegin|\bthen|\belse|\bloop)\s*(?:{_PART}\.)*({_PART})\s*(?=;)", re.IGNORECASE)
# These stand before a bracket in most SQL, and are never a routine of the user's.
_BUILT_IN = words(
    "all and any as avg by case cast coalesce concat count date date_trunc decimal else end exists extract filter from "
    "if in join lag lead lower max min not now nullif numeric on or over rank round row_number select set "
    "substring sum then trim union upper using values varchar when where"
)


@lru_cache(maxsize=1024)
def mentioned(sql: str) -> frozenset[str]:
    """The last part of each such name, in lower case. It may give too many."""
    written = {_last_part(name) for names in _NAMED.findall(sql) for name in names.split(",")}
    aliases = _ALIASED.findall(sql) if written else []
    aliased = {_last_part(table) for table, alias in aliases if _last_part(alias) in written}
    called = map(_last_part, _CALLED.findall(sql) + (_BARE_CALL.findall(sql) if ";" in sql else []))
    return frozenset({*written, *aliased, *called} - _BUILT_IN)


def first_table(sql: str) -> list[str]:
    """The last part of the name after the first FROM, if there is one."""
    return [_last_part(name) for name in _READ.findall(sql)[:1]]


def _last_part(name: str) -> str:
    return name.rpartition(".")[2].strip().strip('"`[]').lower()
