"""Which functions are a dialect's own. Such a function makes its result from its arguments, and reads no table.

The names are in builtin/. Functions that run SQL from a string or look a table up, such as query_to_xml, getvariable
and dictGet, are left out on purpose, so that they give a gap.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from kg.sql.dialects import Case, Dialect
from kg.sql.names import Name

_FOLDER = Path(__file__).parent / "builtin"
# These lists were checked against the engines' catalogs. The others hold only what sqlglot's parser lacks.
_LISTED_IN_FULL = frozenset({"postgres", "duckdb"})
_SHARED_LISTS = {
    **dict.fromkeys(("databricks", "hive"), "spark"),
    **dict.fromkeys(("presto", "athena"), "trino"),
    **dict.fromkeys(("starrocks", "doris"), "mysql"),
    **dict.fromkeys(("materialize", "risingwave"), "postgres"),
}
_SYSTEM_SCHEMAS = {
    **dict.fromkeys(("", "postgres", "redshift", "materialize", "risingwave"), ("pg_catalog",)),
    **dict.fromkeys(("spark", "databricks"), ("builtin", "system.builtin")),
    "duckdb": ("pg_catalog", "system", "system.main"),
    "bigquery": ("safe",),
    "tsql": ("sys",),
    "oracle": ("sys", "standard"),
}


def is_builtin(path: Sequence[Name], dialect: Dialect) -> bool:
    """`path` is the function's name, after its schema if the call gives one."""
    name = path[-1]
    if name.case in (Case.LOWER, Case.UPPER) and name.stored != replace(name, quoted=False).stored:
        return False
    dotted = ".".join(part.text.lower() for part in path)
    for schema in sorted(_SYSTEM_SCHEMAS.get(dialect.name, ()), reverse=True):
        dotted = dotted.removeprefix(f"{schema}.")
    # In T-SQL a user's scalar function cannot be called without its schema.
    return dotted in builtin_names(dialect.name) or (dialect.name == "tsql" and "." not in dotted)


@cache
def builtin_names(dialect: str) -> frozenset[str]:
    """In lower case. Where the dialect is unknown, those of every dialect."""
    lists = ("standard", _SHARED_LISTS.get(dialect, dialect))
    files = (file for file in _FOLDER.glob("*.txt") if file.stem in lists or not dialect)
    names = {name for file in files for name in file.read_text(encoding="utf-8").split()}
    if dialect not in _LISTED_IN_FULL:
        # It is slow to import, and many ingests analyse no SQL.
        import sqlglot

        parser = sqlglot.Dialect.get_or_raise(dialect).parser_class
        names.update(map(str.lower, (*parser.FUNCTIONS, *parser.FUNCTION_PARSERS)))
    return frozenset(names)
