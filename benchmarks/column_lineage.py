"""Precision and recall of table and column edges: ours, the producers' own facets, and sqllineage's."""

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import kg
from kg.workspace import Workspace

ROOT = Path(__file__).resolve().parent.parent
TRUTH = ROOT / "tests" / "dbt" / "truth"
PIPELINES = {
    "dbt": ROOT / "examples" / "dbt",
    "airflow": ROOT / "examples" / "airflow",
    "fleet": ROOT / "tests" / "dbt" / "captured" / "fleet",
    "saas": ROOT / "tests" / "dbt" / "captured" / "saas",
}

# It runs in an interpreter of its own, since sqllineage's dependencies need not agree with ours.
_SQLLINEAGE = """
import json, sys
from sqllineage.core.metadata.dummy import DummyMetaDataProvider
from sqllineage.runner import LineageRunner

job, tables, columns = json.load(sys.stdin), [], []
for dialect, sql in job["statements"]:
    try:
        runner = LineageRunner(sql, dialect, metadata_provider=DummyMetaDataProvider(job["schemas"]))
        tables += [[str(t), str(s)] for t in runner.target_tables for s in runner.source_tables]
        columns += [[str(path[-1]), str(path[0])] for path in runner.get_column_lineage()]
    except Exception as error:
        print(type(error).__name__, file=sys.stderr)
json.dump([tables, columns], sys.stdout)
"""


@dataclass
class Edges:
    """Each edge starts with its target and its source. `*` stands for a whole table."""

    tables: set[tuple[str, ...]] = field(default_factory=set)
    typed: set[tuple[str, ...]] = field(default_factory=set)
    """Column edges with their subtype, which implies the mode, and with `masked` where they mask."""

    @property
    def pairs(self) -> set[tuple[str, ...]]:
        """Column to column, whatever the type, without copied values. The others try to report no more."""
        return {edge[:2] for edge in self.typed if not edge[0].endswith(".*") and edge[2] != "copied"}


def truth(path: Path) -> Edges:
    edges = Edges()
    for line in path.read_text().splitlines():
        if line and not line.startswith("#"):
            target, _, source, *kind = line.split()
            (edges.typed if kind else edges.tables).add((target, source, *kind))
    return edges


def ours(workspace: Workspace) -> Edges:
    """Every current edge counts, whatever its capture method."""
    edges = Edges()
    for edge in workspace.edges().edges:
        if edge.source.column is None:
            edges.tables.add((edge.target.name, edge.source.name))
        else:
            ends = f"{edge.target.name}.{edge.target.column or '*'}", f"{edge.source.name}.{edge.source.column}"
            is_copy = (edge.capture_method, edge.mode) == ("parsed", "unspecified")
            edges.typed.add((*ends, "copied" if is_copy else edge.subtype.value, *(["masked"] if edge.masking else [])))
    return edges


def _text(path: Path) -> str:
    return gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else path.read_text()


def _completions(folder: Path) -> Iterator[dict[str, Any]]:
    for path in sorted(folder.rglob("events.jsonl*")):
        yield from (event for event in map(json.loads, _text(path).splitlines()) if event["eventType"] == "COMPLETE")


def facets(folder: Path) -> Edges:
    edges = Edges()
    for event in _completions(folder):
        for output in event["outputs"]:
            edges.tables.update((output["name"], source["name"]) for source in event["inputs"])
            for column, entry in output["facets"].get("columnLineage", {}).get("fields", {}).items():
                for source in entry["inputFields"]:
                    kinds = [step.get("subtype", "").lower().replace("_", "-") for step in source["transformations"]]
                    ends = f"{output['name']}.{column}", f"{source['name']}.{source['field']}"
                    edges.typed.update((*ends, kind) for kind in kinds or ["unspecified"])
    return edges


def sqllineage(folder: Path, python: str) -> Edges | None:
    """It is given the same SQL, a statement at a time, and all the schemas. None if it is not installed."""
    statements: set[tuple[str, str]] = set()
    schemas: dict[str, list[str]] = {}
    for event in _completions(folder):
        if (sql := event["job"]["facets"].get("sql")) and event["outputs"]:
            output = event["outputs"][0]
            dialect = output["namespace"].partition(":")[0]
            if "dbt_run" in event["run"]["facets"]:
                statements.add((dialect, f"create table {output['name']} as {sql['query']}"))
                continue
            statements.update((dialect, part) for part in sql["query"].split(";"))
            for dataset in event["inputs"] + event["outputs"]:
                schemas[dataset["name"]] = [column["name"] for column in dataset["facets"]["schema"]["fields"]]
    # Without events, the SQL comes from the manifests. Those that `docs generate` wrote have a catalog beside them.
    for path in () if statements else sorted(folder.rglob("manifest.json*")):
        manifest = json.loads(_text(path))
        for node in () if any(path.parent.glob("catalog.json*")) else manifest["nodes"].values():
            if node["resource_type"] == "model" and node["relation_name"] and node.get("compiled_code"):
                sql = f"create table {node['relation_name']} as {node['compiled_code']}"
                statements.add((manifest["metadata"]["adapter_type"], sql))
    for catalog in (json.loads(_text(path)) for path in sorted(folder.rglob("catalog.json*"))):
        for table in {**catalog["nodes"], **catalog["sources"]}.values():
            schemas[".".join(table["metadata"][key] for key in ("database", "schema", "name"))] = list(table["columns"])
    if not schemas:
        return Edges()
    database = next(iter(schemas)).partition(".")[0]
    schemas |= {name.partition(".")[2]: columns for name, columns in schemas.items()}
    job = json.dumps({"statements": sorted(statements), "schemas": schemas})
    done = subprocess.run([python, "-c", _SQLLINEAGE], input=job, capture_output=True, text=True, check=False)
    if done.returncode:
        return None

    def full(edge: list[str]) -> tuple[str, ...]:
        return tuple(name if name.startswith(f"{database}.") else f"{database}.{name}" for name in edge)

    tables, columns = json.loads(done.stdout)
    # It reports `count(*)` as an edge from a column `*`, which is no claim about any column.
    return Edges(set(map(full, tables)), {(*full(e), "unspecified") for e in columns if not e[1].endswith("*")})


def _score(found: set[tuple[str, ...]], true: set[tuple[str, ...]]) -> str:
    if all(edge[2:] == ("unspecified",) for edge in found):
        return "gives no types" if found else "none"
    right = len(found & true)
    return f"{right / len(found):.2f} / {right / len(true):.2f} ({right} of {len(true)}, {len(found - true)} false)"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sqllineage", metavar="PYTHON", default=sys.executable, help="an interpreter that has it")
    parser.add_argument("--pipeline", nargs=2, type=Path, metavar=("FOLDER", "TRUTH"), help="measure one of your own")
    arguments = parser.parse_args()
    pipelines = [arguments.pipeline] if arguments.pipeline else [(f, TRUTH / f"{n}.txt") for n, f in PIPELINES.items()]
    print("Precision / recall\n\n| pipeline | edges from | tables | column pairs | typed column edges |")
    print("|---|---|---|---|---|")
    mistakes = []
    for folder, labels in pipelines:
        true = truth(labels)
        with tempfile.TemporaryDirectory() as scratch:
            workspace = kg.open(Path(scratch) / "store")
            workspace.ingest(folder)
            own = ours(workspace)
        rivals = {"producer's facets": facets(folder), "sqllineage": sqllineage(folder, arguments.sqllineage)}
        for name, found in {"lineage-kg": own, **rivals}.items():
            scores = [
                _score(getattr(found, part), getattr(true, part)) for part in ("tables", "pairs", "typed") if found
            ]
            print(f"| {labels.stem} | {name} | {' | '.join(scores or ['not installed', '', ''])} |", flush=True)
        mistakes += [("false", *edge) for edge in (own.tables | own.typed) - true.tables - true.typed]
        mistakes += [("missed", *edge) for edge in (true.tables | true.typed) - own.tables - own.typed]
    for mistake in sorted(mistakes):
        print(*mistake)
    return int(bool(mistakes))


if __name__ == "__main__":
    sys.exit(main())
