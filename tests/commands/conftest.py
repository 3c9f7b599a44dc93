import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with a file to read. The store and `tmp_path` lie outside it."""
    for name in (name for name in list(os.environ) if name.startswith(("OPENLINEAGE", "DBT_"))):
        monkeypatch.delenv(name)
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    Path("in.csv").write_text("n\n1\n2\n")
    return work.resolve()


@pytest.fixture
def shop(folder):
    """A dbt-duckdb project in the working folder."""
    shutil.copytree(Path(__file__).parent / "shop", folder, dirs_exist_ok=True)
    return {"pipeline": "shop", "input": ["data/orders.csv", "data/rates.csv"], "output": "revenue.parquet"}
