"""What producers call a dialect, and that dialect's rules of quoting and case."""

import re
from dataclasses import dataclass, replace
from enum import Enum, auto


class DoubleQuote(Enum):
    NAME = auto()
    STRING = auto()
    EITHER = auto()


class Case(Enum):
    LOWER = auto()  # Unquoted names fold to lower case, quoted ones are exact.
    UPPER = auto()
    IGNORED = auto()  # Any case matches, and the spelling is kept.
    FOLDED = auto()  # Any case matches, and all is stored in lower case.
    UNSURE = auto()  # Any case matches, and only a quoted spelling is kept.
    EXACT = auto()


@dataclass(frozen=True)
class Dialect:
    name: str
    """sqlglot's name for it; empty where the dialect is unknown."""
    tables: Case = Case.IGNORED
    columns: Case = Case.IGNORED
    double_quote: DoubleQuote = DoubleQuote.NAME
    backslash_escapes: bool = False
    nested_comments: bool = True
    hash_comments: bool = False
    slash_comments: bool = False
    dollar_quotes: bool = False
    triple_quotes: bool = False
    brackets: bool = False
    lateral_aliases: bool = False
    """A select list may use the aliases that it defined further left."""
    views_follow_renames: bool = False
    """A view keeps to its tables when they are renamed, and not to their names."""


UNKNOWN = Dialect(
    "", Case.UNSURE, Case.UNSURE, double_quote=DoubleQuote.EITHER, dollar_quotes=True, lateral_aliases=True
)

_POSTGRES = Dialect("postgres", Case.LOWER, Case.LOWER, dollar_quotes=True, views_follow_renames=True)
_SPARK = Dialect("spark", double_quote=DoubleQuote.STRING, backslash_escapes=True, lateral_aliases=True)
_MYSQL = Dialect(
    "mysql",
    tables=Case.EXACT,
    double_quote=DoubleQuote.STRING,
    backslash_escapes=True,
    nested_comments=False,
    hash_comments=True,
)
_TRINO = Dialect("trino", Case.FOLDED, Case.FOLDED, nested_comments=False)

_SPELLINGS = {
    "postgres postgresql pg psql pgsql greenplum timescaledb alloydb cockroachdb cratedb": _POSTGRES,
    "materialize": replace(_POSTGRES, name="materialize"),
    "risingwave": replace(_POSTGRES, name="risingwave"),
    "duckdb motherduck md": Dialect("duckdb", dollar_quotes=True, lateral_aliases=True),
    "redshift awsredshift": Dialect(
        "redshift",
        Case.FOLDED,
        Case.FOLDED,
        backslash_escapes=True,
        dollar_quotes=True,
        lateral_aliases=True,
        views_follow_renames=True,
    ),
    "snowflake": Dialect(
        "snowflake",
        Case.UPPER,
        Case.UPPER,
        backslash_escapes=True,
        nested_comments=False,
        slash_comments=True,
        dollar_quotes=True,
        lateral_aliases=True,
    ),
    "bigquery googlesql gcpbigquery bq": replace(_MYSQL, name="bigquery", triple_quotes=True),
    "spark sparksql spark2 pyspark glue fabricspark": _SPARK,
    "databricks unitycatalog": replace(_SPARK, name="databricks", dollar_quotes=True),
    "hive hiveql hive2 impala": replace(_SPARK, name="hive", lateral_aliases=False),
    "trino starburst": _TRINO,
    "presto prestodb": replace(_TRINO, name="presto"),
    "athena awsathena": replace(_TRINO, name="athena"),
    "tsql mssql sqlserver synapse azuresql fabric": Dialect("tsql", brackets=True),
    "mysql mariadb tidb": _MYSQL,
    "starrocks": replace(_MYSQL, name="starrocks"),
    "doris": replace(_MYSQL, name="doris"),
    "oracle": Dialect("oracle", Case.UPPER, Case.UPPER, nested_comments=False),
    "sqlite sqlite3": Dialect(
        "sqlite", double_quote=DoubleQuote.EITHER, nested_comments=False, brackets=True, views_follow_renames=True
    ),
    "teradata": Dialect("teradata", lateral_aliases=True),
    "clickhouse": Dialect(
        "clickhouse",
        Case.EXACT,
        Case.EXACT,
        backslash_escapes=True,
        hash_comments=True,
        dollar_quotes=True,
        lateral_aliases=True,
    ),
}
_BY_SPELLING = {word: dialect for words, dialect in _SPELLINGS.items() for word in words.split()}


def dialect_named(spelling: str | None) -> Dialect:
    """The dialect for an OpenLineage `sql.dialect`, a dbt adapter type, or a namespace or its scheme."""
    scheme = re.split(r"[:+]", (spelling or "").lower().removeprefix("jdbc:"))[0]
    return _BY_SPELLING.get(re.sub(r"[\s_-]", "", scheme), UNKNOWN)
