"""Keeps what `job.py` left in a folder as the fixture: `python -m tests.spark.capture FOLDER`."""

import gzip
import json
import re
import shutil
import sys
from pathlib import Path

CAPTURED = Path(__file__).parent / "captured"
HOME = "/srv/lake"
"""It stands for the folder in which the job ran."""


def capture(folder, into):
    """The events, the steps, the commits of the Delta table, and the last metadata of each Iceberg table."""
    files = {folder / "steps.json": into / "steps.json"}
    files |= {log: into / "delta_sales" / "_delta_log" / log.name for log in folder.glob("*/*/_delta_log/*.json")}
    for metadata in folder.glob("*/shop/*/metadata"):
        last = max(metadata.glob("*.metadata.json"), key=lambda file: json.loads(file.read_text())["last-updated-ms"])
        files[last] = into / metadata.parent.name / "metadata" / last.name

    def cleaned(file):
        return re.sub(r'("(?:userName|owner)" ?: ?")[^"]*', r"\1spark", file.read_text().replace(str(folder), HOME))

    shutil.rmtree(into, ignore_errors=True)
    for source, target in files.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(cleaned(source))
    (into / "events.jsonl.gz").write_bytes(gzip.compress(cleaned(folder / "events.jsonl").encode(), mtime=0))


if __name__ == "__main__":
    capture(Path(sys.argv[1]).resolve(), CAPTURED)
