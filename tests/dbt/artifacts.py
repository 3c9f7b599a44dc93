"""Builders of small dbt artifacts, and the captured projects."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kg.model.documents import Document
from kg.sources import files, registry
from kg.sources.reading import Options
from tests.support import EXAMPLES

SHOP = EXAMPLES / "dbt"
FLEET, LIBRARY, SAAS = (Path(__file__).parent / "captured" / name for name in ("fleet", "library", "saas"))


def model(name, sql, *depends, kind="model", **more):
    place = {"database": "dw", "schema": "s", "alias": name, "relation_name": f'"dw"."s"."{name}"'}
    code = {"raw_code": sql, "compiled_code": sql, "depends_on": {"nodes": list(depends)}}
    return {f"{kind}.p.{name}": {"name": name, "resource_type": kind, **place, **code, **more}}


def source(name, **more):
    return model(name, None, kind="source", source_name="raw", **more)


def write(folder, name, schema, invocation, day=0, **content):
    folder.mkdir(parents=True, exist_ok=True)
    metadata = {
        "dbt_schema_version": f"https://schemas.getdbt.com/dbt/{schema}.json",
        "generated_at": (datetime(2026, 3, 1, 12, tzinfo=UTC) + timedelta(days=day)).isoformat(),
        "invocation_id": invocation,
        "project_name": "p",
        "adapter_type": content.pop("adapter", "postgres"),
    }
    (folder / name).write_text(json.dumps({"metadata": metadata, **content}))
    return folder


def target(folder, *nodes, day=0, statuses=None, args=None, version=12, **manifest):
    """A `target/` after a build. The invocation is named after the folder."""
    merged = {name: node for part in nodes for name, node in part.items()}
    write(folder, "manifest.json", f"manifest/v{version}", folder.name, day, nodes=merged, **manifest)
    statuses = statuses or {name: "success" for name in merged if not name.startswith("source.")}
    results = [{"unique_id": name, "status": status} for name, status in statuses.items()]
    args = {"which": "build", **(args or {})}
    return write(folder, "run_results.json", "run-results/v6", folder.name, day, results=results, args=args)


def catalog(folder, day=0, **tables):
    nodes = {
        f"source.p.{name}": {
            "metadata": {"database": "dw", "schema": "s", "name": name},
            "columns": {column: {"name": column, "index": index} for index, column in enumerate(columns)},
        }
        for name, columns in tables.items()
    }
    return write(folder, "catalog.json", "catalog/v1", folder.name, day, nodes=nodes)


def documents(*paths):
    return [item for item in registry.read(files.find(paths), Options(None, None)) if isinstance(item, Document)]


def field_edges(workspace):
    return sorted({(str(e.source), str(e.target)) for e in workspace.edges().edges if e.source.column})
