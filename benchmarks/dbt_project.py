"""A seeded dbt project as the artifacts of its daily builds, which differ only in ids, times and row counts."""

import json
import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

_FIRST_DAY = datetime(2026, 1, 1, tzinfo=UTC)
_NAMED = ["id", "parent_id", "amount", "label", "status"]
_FILTER = "select {columns} from {0} a where a.status <> 'void'"
_JOIN = "select {columns} from {0} a join {1} b on b.id = a.parent_id where a.status <> 'void'"
_TOTAL = (
    "with totals as (select parent_id, sum(amount) as amount from {1} group by 1)"
    " select {columns} from {0} a left join totals t on t.parent_id = a.id"
)


def table(number: int) -> str:
    return f"dw.model.m{number}"


def invocation(day: int) -> str:
    return f"build-{day}"


def _node(unique_id: str, **more: Any) -> dict[str, Any]:
    kind, name = unique_id.partition(".")[0], unique_id.rpartition(".")[2]
    place = {"database": "dw", "schema": kind, "name": name, "relation_name": f'"dw"."{kind}"."{name}"'}
    return {"resource_type": kind, **place, **more}


def _selected(column: str, shape: str, chance: random.Random) -> str:
    if column == "amount" and shape != _FILTER:
        return "t.amount" if shape == _TOTAL else "a.amount + b.amount as amount"
    if column in _NAMED or shape == _TOTAL or chance.random() > 0.25:
        return f"a.{column}"
    return f"b.{column}" if shape == _JOIN else f"coalesce(a.{column}, 0) as {column}"


@dataclass(frozen=True)
class Project:
    """Each model reads one or two tables of the layer before its own. The sources' column `label` is tagged `pii`."""

    models: int
    width: int = 30
    layers: int = 10

    @cached_property
    def _columns(self) -> list[str]:
        return [*_NAMED, *(f"extra_{number}" for number in range(self.width - len(_NAMED)))]

    @cached_property
    def _manifest(self) -> dict[str, dict[str, Any]]:
        chance, size = random.Random(self.models), max(self.models // self.layers, 2)
        listed = {name: {"name": name} for name in self._columns}
        names = [f"source.big.raw.s{number}" for number in range(size)]
        sources = {name: _node(name, columns=listed | {"label": {"name": "label", "tags": ["pii"]}}) for name in names}
        nodes = {}
        for number in range(self.models):
            shape = (_FILTER, _JOIN, _TOTAL, _JOIN, _FILTER)[number % 5]
            parents = chance.sample(names[: len(names) - number % size][-size:], 1 if shape == _FILTER else 2)
            columns = ", ".join(_selected(column, shape, chance) for column in self._columns)
            sql = shape.format(*(_node(parent)["relation_name"] for parent in parents), columns=columns)
            names.append(f"model.big.m{number}")
            code = {"raw_code": sql, "compiled_code": sql, "depends_on": {"nodes": parents}}
            nodes[names[-1]] = _node(names[-1], **code, columns=listed, config={"materialized": "table"})
        return {"nodes": nodes, "sources": sources}

    def _manifest_on(self, day: int) -> dict[str, dict[str, Any]]:
        return self._manifest

    def write(self, folder: Path, day: int) -> Path:
        """Make the folder a `target/` after that day's build, with a catalog of all the tables."""
        chance, clock, results = random.Random(day), _FIRST_DAY + timedelta(days=day), []
        manifest = self._manifest_on(day)
        for name, node in manifest["nodes"].items():
            started, clock = clock, clock + timedelta(milliseconds=chance.randrange(100, 500))
            timing = [{"name": "execute", "started_at": started.isoformat(), "completed_at": clock.isoformat()}]
            ran = {key: node[key] for key in ("compiled_code", "relation_name")}
            ran["adapter_response"] = {"rows_affected": chance.randrange(10**6)}
            results.append({"unique_id": name, "status": node.get("status", "success"), "timing": timing, **ran})
        columns = {name: {"name": name, "index": index} for index, name in enumerate(self._columns)}
        catalog = {
            part: {
                name: {"metadata": _node(name), "columns": columns} for name in nodes if not name.startswith("test.")
            }
            for part, nodes in manifest.items()
        }
        folder.mkdir(parents=True, exist_ok=True)
        for file, schema, content in (
            ("manifest", "manifest/v12", manifest),
            ("run_results", "run-results/v6", {"results": results, "args": {"which": "build"}}),
            ("catalog", "catalog/v1", catalog),
        ):
            metadata = {
                "dbt_schema_version": f"https://schemas.getdbt.com/dbt/{schema}.json",
                "generated_at": clock.isoformat(),
                "invocation_id": invocation(day),
                "adapter_type": "postgres",
                "project_name": "big",
            }
            (folder / f"{file}.json").write_text(json.dumps({"metadata": metadata, **content}), encoding="utf-8")
        return folder


class Troubled(Project):
    """The first layer also reads `RETIRED`, on day 0 alone. Each model has a test, which fails every third day."""

    RETIRED = "dw.source.retired"

    def _manifest_on(self, day: int) -> dict[str, dict[str, Any]]:
        nodes, sources, retired = {}, dict(self._manifest["sources"]), "source.big.raw.retired"
        for number, (name, model) in enumerate(self._manifest["nodes"].items()):
            nodes[name] = model
            if day == 0 and model["depends_on"]["nodes"][0] in sources:
                sources[retired] = _node(retired)
                sql = f"{model['compiled_code']} and a.id in (select id from {sources[retired]['relation_name']})"
                parents = {"nodes": [*model["depends_on"]["nodes"], retired]}
                nodes[name] = model | {"raw_code": sql, "compiled_code": sql, "depends_on": parents}
            test = f"test.big.not_null_m{number}"
            nodes[test] = _node(
                test,
                relation_name=None,
                compiled_code=f"select id from {model['relation_name']} where id is null",
                test_metadata={"name": "not_null"},
                attached_node=name,
                column_name="id",
                depends_on={"nodes": [name]},
                status="pass" if day % 3 else "fail",
            )
        return {"nodes": nodes, "sources": sources}
