"""Ingests generated dbt projects of two sizes. Exits 1 if the cost grows over 1.2 times as fast as the size."""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

_COLUMNS = ["id", "parent_id", "day", "amount", "label", "status"]
_SHAPES = [
    "select * from {0} where status <> 'void'",
    "select a.id, b.parent_id, a.day, a.amount + b.amount as amount, md5(b.label) as label, a.status{2}"
    " from {0} a join {1} b on b.id = a.parent_id",
    "with totals as (select parent_id, sum(amount) as amount from {1} group by 1)"
    " select a.id, a.parent_id, a.day, t.amount, a.label, case when t.amount > 0 then a.status end as status{2}"
    " from {0} a left join totals t on t.parent_id = a.id",
]


def write_project(folder: Path, models: int, *, width: int = len(_COLUMNS), layers: int = 0, day: int = 1) -> None:
    """A `target/` after that day's build. Each model reads one or two tables, so no SQL repeats.

    They are of the layer before its own or, without `layers`, among the fifty tables before it.
    """
    more = [f"extra_{number}" for number in range(width - len(_COLUMNS))]
    chance = random.Random(models)
    names = [f"source.big.raw.s{number}" for number in range(max(models // 20, 2))]
    sources = {name: _node(name, columns={"label": {"name": "label", "tags": ["pii"]}}) for name in names}
    nodes: dict[str, Any] = {}
    for number in range(models):
        shape = _SHAPES[number % len(_SHAPES)]
        size = models // layers if layers else 0
        before = names[: len(names) - number % size][-size:] if size else names[-50:]
        parents = chance.sample(before, 2 if "{1}" in shape else 1)
        first, last = (_node(parent)["relation_name"] for parent in (parents[0], parents[-1]))
        sql = shape.format(first, last, "".join(f", a.{name}" for name in more))
        names.append(f"model.big.m{number}")
        nodes[names[-1]] = _node(names[-1], raw_code=sql, compiled_code=sql, depends_on={"nodes": parents})
    hour = f"2026-03-{day:02}T00"
    timing = [{"name": "execute", "started_at": f"{hour}:00:00Z", "completed_at": f"{hour}:01:00Z"}]
    results = [{"unique_id": name, "status": "success", "timing": timing} for name in nodes]
    columns = {name: {"name": name, "index": index} for index, name in enumerate([*_COLUMNS, *more])}
    tables = {name: {"metadata": node, "columns": columns} for name, node in sources.items()}
    for file, schema, content in (
        ("manifest", "manifest/v12", {"nodes": nodes, "sources": sources}),
        ("run_results", "run-results/v6", {"results": results, "args": {"which": "build"}}),
        ("catalog", "catalog/v1", {"nodes": {}, "sources": tables}),
    ):
        metadata = {
            "dbt_schema_version": f"https://schemas.getdbt.com/dbt/{schema}.json",
            "generated_at": f"{hour}:02:00Z",
            "invocation_id": f"build-{day}",
            "adapter_type": "postgres",
            "project_name": "big",
        }
        (folder / f"{file}.json").write_text(json.dumps({"metadata": metadata, **content}))


def _node(unique_id: str, **more: Any) -> dict[str, Any]:
    kind, name = unique_id.partition(".")[0], unique_id.rpartition(".")[2]
    place = {"database": "dw", "schema": kind, "name": name, "relation_name": f'"dw"."{kind}"."{name}"'}
    return {"resource_type": kind, **place, **more}


def measure(models: int) -> float:
    """CPU seconds of `kg ingest` into a new store, with its start-up."""
    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch, "target")
        target.mkdir()
        write_project(target, models)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command = [sys.executable, "-m", "kg", "ingest", str(target), "--store", str(Path(scratch, "store"))]
        subprocess.run(command, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"| {models:,} | {seconds:.1f} | {after.ru_maxrss / 1024:,.0f} |", flush=True)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[200, 2000], help="numbers of models")
    sizes = sorted(parser.parse_args().sizes)
    print("| models | CPU s | peak MB |\n|---|---|---|")
    seconds = [measure(size) for size in sizes]
    ratio, growth = seconds[-1] / seconds[0], sizes[-1] / sizes[0]
    print(f"\n{growth:.0f} times the models took {ratio:.1f} times as long.")
    return int(ratio > 1.2 * growth)


if __name__ == "__main__":
    sys.exit(main())
