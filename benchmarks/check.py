"""What `kg check` of a one-model change costs, beside the first ingest of the same project."""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.dbt_project import Project
from benchmarks.processes import KG, spend


def _edit(target: Path, model: int) -> Path:
    """Make the folder a `target/` after `dbt compile`, in which one model works out its `label` differently."""
    manifest = json.loads((target / "manifest.json").read_bytes())
    node = manifest["nodes"][f"model.big.m{model}"]
    node["raw_code"] = node["compiled_code"] = node["compiled_code"].replace("a.label", "upper(a.label) as label")
    (target / "manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
    for name in ("run_results.json", "catalog.json"):
        (target / name).unlink()
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=1000)
    models = parser.parse_args().models
    with tempfile.TemporaryDirectory() as name:
        folder, project = Path(name), Project(models)
        base = project.write(folder / "base", 0)
        ingest = spend(*KG, "--store", folder / "store", "ingest", base).cpu_seconds
        print(f"The first ingest took {ingest:.1f} CPU seconds.\n")
        print("| changed model | against | datasets reached | CPU s | of the ingest |\n|---|---|---|---|---|")
        for place, model in (("in the first layer", 0), ("in the last layer", models - 1)):
            head = _edit(project.write(folder / "head", 0), model)
            for against, store, more in (("a base", "none", ["--base", base]), ("the store", "store", [])):
                spent = spend(*KG, "--store", folder / store, "check", head, *more, "--json")
                changes = json.loads(spent.output)["changes"]
                assert changes, "the change was not found"
                reached = {ref["name"] for change in changes for ref in change["reaches"]}
                seconds = spent.cpu_seconds
                print(f"| {place} | {against} | {len(reached)} | {seconds:.1f} | {seconds / ingest:.2f} |")


if __name__ == "__main__":
    main()
