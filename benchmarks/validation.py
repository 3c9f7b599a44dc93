"""Runs the gate beside other SHACL engines, on the same data and shapes. Exits 1 if their findings differ."""

import argparse
import json
import resource
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.engines import BATCHES, ENGINES, WRITES


class NotMeasuredError(Exception):
    pass


def _in_a_process(job: str, folder: Path, limit: int | None = None) -> dict[str, Any]:
    def set_limit() -> None:
        if limit:
            resource.setrlimit(resource.RLIMIT_CPU, (limit, limit + 10))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    command = [sys.executable, "-m", "benchmarks.engines", job, str(folder)]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=set_limit, check=False)
    if done.returncode == 0:
        return dict(json.loads(done.stdout))
    if done.returncode == -signal.SIGXCPU:
        raise NotMeasuredError(f"stopped at {limit}")
    raise NotMeasuredError(f"failed: {(done.stderr.splitlines() or [done.returncode])[-1]}")


def compare(size: int, limit: int, rates: dict[str, float]) -> bool:
    """Print one table, and say whether all agreed. `rates` are CPU seconds a triple at smaller sizes."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(f"\n{_in_a_process(str(size), folder)['triples']:,} triples\n")
        print("| engine | CPU s | without loading | peak MB | findings |\n|---|---|---|---|---|")
        answers: list[set[tuple[str, ...]]] = []
        for engine in ENGINES:
            try:
                if rates.get(engine, 0) * size > limit:
                    raise NotMeasuredError(f"not run: on course for over {limit}")
                result = _in_a_process(engine, folder, limit)
            except NotMeasuredError as reason:
                rates[engine] = max(rates.get(engine, 0), limit / size if "stopped" in str(reason) else 0)
                print(f"| {engine} | {reason} | | | |", flush=True)
                continue
            rates[engine] = result["total"] / size
            answers.append(set(map(tuple, result["found"])))
            differing = len(answers[-1] ^ answers[0])
            found = f"{len(answers[-1])}, " + (f"{differing} differ" if differing else "the same")
            figures = f"{result['total']:.1f} | {result['after_loading']:.1f} | {result['megabytes']:.0f}"
            print(f"| {engine} | {figures} | {found} |", flush=True)
        best = min(_in_a_process(WRITES, folder)["after_loading"] for _ in range(3))
        print(f"\nOne run's batch, before it is written: {1000 * best / BATCHES:.0f} ms", flush=True)
    return bool(answers) and all(answer == answers[0] for answer in answers)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[200_000, 2_000_000], help="in triples")
    parser.add_argument("--limit", type=int, default=300, help="CPU seconds for each engine and size")
    options = parser.parse_args()
    rates: dict[str, float] = {}
    agreed = [compare(size, options.limit, rates) for size in sorted(options.sizes)]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
