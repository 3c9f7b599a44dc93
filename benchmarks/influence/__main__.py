"""Changes one input column at a time in DuckDB, and lists each influence that has neither an edge nor a gap."""

import argparse
import sys
from pathlib import Path

from benchmarks.influence.measure import generated, of_project
from benchmarks.influence.score import HEADER

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = {
    "shop": ROOT / "examples/dbt/06-docs",
    "fleet": ROOT / "tests/dbt/captured/fleet/3-docs",
    "library": ROOT / "tests/dbt/captured/library/3-docs",
    "saas": ROOT / "tests/dbt/captured/saas/2-docs",
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=500, help="how many to generate")
    parser.add_argument("--seed", type=int, default=0, help="that of the first one")
    parser.add_argument("--rounds", type=int, default=2, help="how many sets of random rows each one gets")
    parser.add_argument("--project", type=Path, nargs="*", help="folders with manifest.json and catalog.json")
    options = parser.parse_args()
    folders = FIXTURES if options.project is None else {folder.name: folder for folder in options.project}
    scores = generated(range(options.seed, options.seed + options.queries), options.rounds) if options.queries else []
    scores += [of_project(folder, name, options.rounds) for name, folder in folders.items()]
    missed = [f"{score.name}: {line}" for score in scores for line in score.missed]
    print(HEADER, *scores, *missed, sep="\n")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
