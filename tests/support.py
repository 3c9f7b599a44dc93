"""Builders of events, and ways to drive the product, that tests share."""

import json
import shutil
import sqlite3
import zlib
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import starmap
from pathlib import Path
from tempfile import TemporaryDirectory

import pyoxigraph as ox
import pytest
from click.testing import CliRunner

from kg.cli.app import cli
from kg.journal.packing import Packing
from kg.storage import generations

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
AIRFLOW = "https://github.com/apache/airflow/tree/providers-openlineage/2.20.3"
SPARK = "https://github.com/OpenLineage/OpenLineage/tree/1.23.0/integration/spark"
DBT = "https://github.com/OpenLineage/OpenLineage/tree/1.54.0/integration/dbt"


def public(folder):
    """A folder of other people's data, which is kept outside the project."""
    path = ROOT.parent / "shared" / "corpus" / "public" / folder
    if not path.exists():
        pytest.skip(f"the public corpus {folder} is not beside the checkout")
    return path


class Command:
    def __init__(self, workspace):
        self.workspace = workspace

    def __call__(self, *arguments, input=None):
        environment = {"KG_STORE": str(self.workspace.path)}
        return CliRunner().invoke(cli, list(map(str, arguments)), input, environment, catch_exceptions=False)

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)


def at(minute):
    return (datetime(2026, 3, 1, tzinfo=UTC) + timedelta(minutes=minute)).isoformat()


def table(name, namespace="db", **facets):
    return {"namespace": namespace, "name": name, "facets": facets}


def pinned(name, version, **facets):
    return table(name, version={"datasetVersion": version}, **facets)


def field(dataset, column, *kinds, **more):
    """An input field. Each kind is written as `DIRECT/IDENTITY`."""
    steps = [dict(zip(("type", "subtype"), kind.split("/"), strict=False), **more) for kind in kinds]
    return {"namespace": "db", "name": dataset, "field": column, "transformations": steps}


def columns(whole=(), **targets):
    return {"fields": {name: {"inputFields": fields} for name, fields in targets.items()}, "dataset": list(whole)}


def parent(run_id, job="dag", **more):
    return {"run": {"runId": run_id}, "job": {"namespace": "jobs", "name": job}, **more}


def event(kind, run_id, minute, inputs=(), outputs=(), *, job=None, producer="urn:test", job_facets=None, **run_facets):
    return {
        "eventType": kind,
        "eventTime": at(minute),
        "producer": producer,
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json",
        "run": {"runId": run_id, "facets": run_facets},
        "job": {"namespace": "jobs", "name": job or run_id, "facets": job_facets or {}},
        "inputs": [table(item) if isinstance(item, str) else item for item in inputs],
        "outputs": [table(item) if isinstance(item, str) else item for item in outputs],
    }


def job(run_id, minute, inputs, outputs, end="COMPLETE", **more):
    """The START of a job, and its end a minute later."""
    return [event("START", run_id, minute, **more), event(end, run_id, minute + 1, inputs, outputs, **more)]


def write_events(path, *events):
    flat = [item for part in events for item in (part if isinstance(part, list) else [part])]
    path.write_text("".join(json.dumps(item) + "\n" for item in flat), encoding="utf-8")
    return path


def feed(workspace, *events, **options):
    """Ingest events, or lists of them, all of which must land."""
    result = workspace.ingest(write_events(workspace.path.parent / "events.jsonl", *events), **options)
    assert result.rejected == 0, result.findings
    return result


def pairs(edges, *keys):
    """Edges as sorted (source, target, *values of keys)."""
    return sorted((str(edge.source), str(edge.target), *(getattr(edge, key) for key in keys)) for edge in edges)


def raw_bytes(workspace):
    """The store's files as they are. SQLite's shared memory is left out: it has no content, and reads change it."""
    paths = [path for path in sorted(workspace.path.rglob("*")) if path.is_file() and not path.name.endswith("-shm")]
    return b"".join(path.read_bytes() for path in paths)


def journal_text(workspace):
    """Every entry's content, decompressed. It is read from a copy, so that the store is not touched."""
    with TemporaryDirectory() as scratch:
        for path in workspace.path.glob("journal.sqlite*"):
            shutil.copy(path, scratch)
        with closing(sqlite3.connect(Path(scratch, "journal.sqlite"))) as db:
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                return b""
            packed = db.execute("SELECT CAST(name AS BLOB), content FROM entries WHERE typeof(content) = 'blob'")
            return b"".join(starmap(Packing(db).unpack, packed.fetchall()))


def cache_text(workspace):
    """The rows of the cache of SQL, decompressed."""
    if not (path := workspace.path / "sql.cache").exists():
        return b""
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        return b"".join(zlib.decompress(content) for (content,) in db.execute("SELECT content FROM answers"))


def index_text(folder):
    """The triples of the index, a generation or a copy of the full form. RocksDB may compress its files."""
    with TemporaryDirectory() as scratch:
        generations.link(folder, Path(scratch))
        return ox.Store.read_only(scratch).dump(format=ox.RdfFormat.N_QUADS)


def stored_bytes(workspace):
    """All that a store holds, in which to search for a secret or for erased text."""
    indexes = (index_text(current.parent) for current in sorted(workspace.path.rglob("CURRENT")))
    return b"".join([raw_bytes(workspace), journal_text(workspace), cache_text(workspace), *indexes])
