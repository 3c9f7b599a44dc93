"""Input past a limit is refused by a process that may use 1 GB."""

import gzip
import io
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from tests.support import EXAMPLES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs a limit on memory")

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from kg.cli import main
main()
"""
MB = 2**20


def bomb(start, megabytes, filler=b"a"):
    """Gzip members may follow each other, so a huge file is quick to make."""
    return gzip.compress(start) + gzip.compress(filler * MB) * megabytes


def laughs():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join(["boundaries: []", "l0: &l0 ha", *levels]).encode()


def workbook():
    file = io.BytesIO()
    openpyxl.Workbook().save(file)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", b" " * 100 * MB)
    return file.getvalue()


def manifest():
    return bomb((EXAMPLES / "dbt" / "01-build" / "manifest.json").read_bytes()[:-2], 1100, b" ")


CASES = {
    "event.json.gz": lambda: bomb(b'{"eventTime": "', 1200),
    "deep.json": lambda: b'{"eventTime": ' + b"[" * 200_000 + b"]" * 200_000 + b"}",
    "laughs.yaml": laughs,
    "deep.yaml": lambda: b"boundaries: " + b"[" * 200_000,
    "long.yaml.gz": lambda: bomb(b"boundaries:\n  - dataset: ", 1200),
    "sheet.csv.gz": lambda: bomb(b"source,source_column,target,target_column,agent,evidence,date\n", 1200),
    "sheet.xlsx": workbook,
    "script.sql.gz": lambda: bomb(b"select 1 from ", 1200),
    "manifest.json.gz": manifest,
    "prov.ttl.gz": lambda: bomb(b"@prefix prov: <http://www.w3.org/ns/prov#> .\n", 1200, b" "),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_input_past_a_limit_is_refused_by_name(tmp_path, name):
    (tmp_path / name).write_bytes(CASES[name]())
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, "ingest", name], cwd=tmp_path, capture_output=True, text=True
    )
    said = result.stdout + result.stderr
    assert (result.returncode, name in said, "limit" in said, "Traceback" in said) == (1, True, True, False), said
    assert not (tmp_path / ".kg").exists()
