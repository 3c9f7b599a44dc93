"""Runs the fixtures in cases/. Their format is described in docs/sql.md."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from kg.sql.analysis import analyse
from kg.sql.catalog import Catalog
from kg.sql.redact import redact_sql
from kg.sql.results import Analysis

MASKING = {True: " masked", False: "", None: " maybe-masked"}
MODES = ("indirect", "unspecified", "direct")


@dataclass(frozen=True)
class Case:
    name: str
    dialect: str
    settings: list[tuple[str, str]]
    sql: str
    expected: list[str]


def settings_in(text: str) -> list[tuple[str, str]]:
    return re.findall(r"^(table|target|database|schema): (.*)$", text, re.M)


def read_cases() -> list[Case]:
    cases = []
    for path in sorted((Path(__file__).parent / "cases").glob("*.txt")):
        shared, *blocks = re.split(r"^=== ", path.read_text(encoding="utf-8"), flags=re.M)
        for block in blocks:
            title, body = block.split("\n", 1)
            given, expected = re.split(r"^---$", body, flags=re.M)
            sql = re.sub(r"^(table|target|database|schema): .*$", "", given, flags=re.M)
            lines = [line for line in expected.splitlines() if line and not line.startswith("#")]
            dialect = path.stem.split("-")[0]
            cases.append(Case(f"{path.stem}: {title}", dialect, settings_in(shared + given), sql, lines))
    return cases


def run(case: Case) -> Analysis:
    catalog = Catalog()
    for key, value in case.settings:
        if key == "table":
            name, _, columns = value.partition("(")
            catalog.add(tuple(name.split(".")), columns.rstrip(")").split(", ") if columns else None)
    settings = dict(case.settings)
    return analyse(
        redact_sql(case.sql, case.dialect),
        dialect=case.dialect,
        catalog=catalog,
        default_database=settings.get("database"),
        default_schema=settings.get("schema"),
        target=tuple(settings["target"].split(".")) if "target" in settings else None,
    )


def spread(line: str) -> list[str]:
    """One line for each source of `target <- a, b kind`."""
    edge = re.fullmatch(r"(.*? <- )((?:\S+, )*\S+)( .*)", line)
    return [edge[1] + source + edge[3] for source in edge[2].split(", ")] if edge else [line]


@pytest.mark.parametrize("case", read_cases(), ids=lambda case: case.name)
def test_a_case_gives_exactly_its_expected_lines(case: Case) -> None:
    result = run(case)
    expected = {one for line in case.expected for one in spread(line)}
    found = {
        f"{e.target}.{e.target_column or '*'} <- {e.source}.{e.source_column} {e.subtype}{MASKING[e.masking]}"
        for e in result.column_edges
    }
    # A table edge goes without saying where the column edges imply it.
    implied = {(e.source, e.target): e.mode for e in sorted(result.column_edges, key=lambda e: MODES.index(e.mode))}
    picking = {(e.source, e.target) for e in result.column_edges if e.source == e.target and not e.target_column}
    assert implied.keys() - picking <= {(e.source, e.target) for e in result.table_edges}
    found |= {
        f"table {e.target} <- {e.source} {e.mode}"
        for e in result.table_edges
        if implied.get((e.source, e.target)) != e.mode
    }
    found |= {f"rename {rename.old} to {rename.new}" for rename in result.renames}
    found |= {f"gap {gap.statement} {gap.target or '-'}{f'.{gap.column}' if gap.column else ''}" for gap in result.gaps}
    optional = {
        *(f"columns {output.table}({', '.join(output.columns)})" for output in result.outputs),
        f"reads {', '.join(map(str, result.reads)) or '-'}",
        f"writes {', '.join(map(str, result.writes)) or '-'}",
    }
    found |= optional & expected
    report = f"missing {sorted(expected - found)}, extra {sorted(found - expected)}"
    assert found == expected, f"{report}, gaps {[gap.cause for gap in result.gaps]}"
