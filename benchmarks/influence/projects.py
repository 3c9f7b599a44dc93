"""The models of a dbt project, each as a query over the tables of its catalog."""

import gzip
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import sqlglot
from sqlglot import exp

from benchmarks.influence.experiment import Parts, Subject, quoted


def _artifact(folder: Path, name: str) -> Any:
    [path] = folder.glob(f"{name}.json*")
    return json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())


class Project:
    def __init__(self, folder: Path) -> None:
        """The folder holds what `dbt docs generate` wrote."""
        self._manifest, catalog = _artifact(folder, "manifest"), _artifact(folder, "catalog")
        self.dialect: str = self._manifest["metadata"]["adapter_type"]
        self.tables: dict[Parts, dict[str, str]] = {}
        for table in {**catalog["nodes"], **catalog["sources"]}.values():
            parts = tuple(table["metadata"][key] for key in ("database", "schema", "name"))
            self.tables[parts] = {name: column["type"] for name, column in table["columns"].items()}

    def prepare(self, engine: duckdb.DuckDBPyConnection) -> None:
        for database, schema in sorted({parts[:2] for parts in self.tables}):
            engine.execute(f"attach if not exists ':memory:' as {quoted(database)}")
            engine.execute(f"create schema if not exists {quoted(database, schema)}")

    def models(self) -> Iterator[tuple[str, Subject]]:
        """An ephemeral model is part of the SQL of those that use it."""
        for name, node in sorted(self._manifest["nodes"].items()):
            is_built = node["resource_type"] == "model" and node["config"]["materialized"] != "ephemeral"
            if is_built and node["language"] == "sql" and (sql := node.get("compiled_code")):
                names = set(re.findall(r"\w+\.\w+(?![.\w])", sql.replace('"', "").lower()))
                tables = {parts: kinds for parts, kinds in self.tables.items() if ".".join(parts[1:]).lower() in names}
                # Text columns take the values that the SQL compares with, so that its filters let rows through.
                compared = re.findall(r"(?:=|\bin \(|\blike|, ) *'([^'\n]{1,40})'", sql, re.IGNORECASE)
                yield name, Subject(sql, tables, texts=["1", "2", *list(dict.fromkeys(compared))[:6]])

    def forgiving(self, subject: Subject) -> Subject:
        """The model in DuckDB's dialect, with casts that give null where random text is no number or date."""
        tree = sqlglot.parse_one(subject.sql, read=self.dialect)
        for cast in reversed(list(tree.find_all(exp.Cast))):
            cast.replace(exp.TryCast(**cast.args))
        return replace(subject, sql=tree.sql("duckdb"))
