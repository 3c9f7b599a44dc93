"""Runs each stored routine of some databases through the analyser, and counts edges and gaps.

    python -m benchmarks.routines FOLDER [--causes]

FOLDER has one folder of `.sql` files for each database, named `NAME.DIALECT`. docs/routines.md lists the public ones.
`routine_labels.json` has the model-labelled table edges of a sample of them.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

from kg.sql.analysis import analyse
from kg.sql.catalog import Catalog
from kg.sql.dialects import dialect_named
from kg.sql.headers import header_of
from kg.sql.redact import redact_sql
from kg.sql.results import Analysis, Table
from kg.sql.routines import InForce, Routine, applied, definitions_in
from kg.sql.splitting import split

LABELS = Path(__file__).with_name("routine_labels.json")


def catalog_of(folder: Path, dialect: str) -> Catalog:
    """The routines of the files, and the columns of the tables that they create."""
    texts = [redact_sql(path.read_text("utf-8-sig"), dialect) for path in sorted(folder.rglob("*.sql"))]
    catalog = Catalog()
    for piece in (piece for text in texts for piece in split(text, dialect_named(dialect))):
        if piece.keys[:2] == ["CREATE", "TABLE"]:
            for output in analyse(piece.text(), dialect=dialect, catalog=Catalog()).outputs:
                catalog.add(output.table.parts, output.columns)
    changes = [change for text in texts for change in definitions_in(text, dialect)]
    routines: list[Routine] = reduce(applied, changes, [])
    catalog.in_force = InForce(dict.fromkeys(routines, ()))
    return catalog


def call_of(routine: Routine, dialect: str) -> str:
    """A statement that runs the routine, with NULL for each argument."""
    header = header_of(routine.sql, dialect_named(dialect))
    name, table = (".".join(filter(None, parts[1:])) for parts in (routine.name, routine.table))
    arguments = ", ".join("null" for each in header.parameters if each.is_input or routine.kind == "procedure")
    if routine.kind == "trigger":
        if "INSERT" in header.events:
            return f"insert into {table} default values"
        return (
            f"delete from {table}"
            if "DELETE" in header.events
            else f"update {table} set {min(header.watched or 'a')} = null"
        )
    if routine.kind == "procedure":
        return f"exec {name} {arguments}" if dialect == "tsql" else f"call {name}({arguments})"
    return (
        f"select * from {name}({arguments})"
        if header.columns or header.result == "table"
        else f"select {name}({arguments})"
    )


def analysed(folder: Path) -> Iterator[tuple[Routine, Analysis]]:
    dialect = folder.suffix[1:]
    catalog = catalog_of(folder, dialect)
    routines = list(catalog.in_force.evidence)
    callable_ones = [routine for routine in routines if routine.kind != "trigger"]
    for routine in routines:
        # Each trigger is counted by itself, and not again with every routine that fires it.
        catalog.in_force = InForce(dict.fromkeys([*callable_ones, routine], ()))
        # PostgreSQL runs a trigger's function only through the trigger.
        if routine.kind != "view" and header_of(routine.sql, dialect_named(dialect)).result != "trigger":
            yield routine, analyse(call_of(routine, dialect), dialect=dialect, catalog=catalog)


def table_edges(analysis: Analysis) -> set[str]:
    def name(table: Table) -> str:
        return table.parts[-1].lower()

    return {f"{name(edge.source)} > {name(edge.target)}" for edge in analysis.table_edges if edge.source != edge.target}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--causes", action="store_true", help="list the commonest causes of gaps, outside the sample")
    options = parser.parse_args()
    labels: dict[str, list[str]] = json.loads(LABELS.read_text())
    score: Counter[str] = Counter()
    print("| database | routines | write a table | give edges | give a gap | a gap other than control flow |")
    for folder in sorted(path for path in options.folder.iterdir() if path.is_dir()):
        counts: Counter[str] = Counter()
        causes: Counter[str] = Counter()
        for routine, analysis in analysed(folder):
            own = {gap.cause for gap in analysis.gaps}
            hard = {cause for cause in own if not cause.startswith("control flow")}
            counts.update(all=1, writes=bool(analysis.writes), edges=bool(analysis.table_edges))
            counts.update(gap=bool(own), hard=bool(hard))
            if (key := f"{folder.stem} {routine.name[-1]}") not in labels:
                causes.update(hard)
                continue
            found, true = table_edges(analysis), set(labels[key])
            score.update(routines=1, right=len(found & true), found=len(found), true=len(true))
            score.update(silent=len(true - found) * (not hard))
            if found != true and not options.causes:
                print(f"  {key}: false {sorted(found - true)}, missed {sorted(true - found)}, gaps {sorted(hard)}")
        print(f"| {folder.stem} | {' | '.join(str(counts[k]) for k in ('all', 'writes', 'edges', 'gap', 'hard'))} |")
        for cause, count in causes.most_common(8 if options.causes else 0):
            print(f"  {count} {cause}")
    if not options.causes:
        print(
            f"{score['routines']} labelled routines: {score['right']} of {score['found']} edges found are true, and "
            f"{score['right']} of {score['true']} true edges are found. {score['silent']} are missed with no gap."
        )


if __name__ == "__main__":
    main()
