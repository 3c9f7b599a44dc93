"""A manifest as dbt wrote it, for what a store does not keep. It is compared in memory, and never shown."""

import csv
import hashlib
import re
from collections.abc import Iterator
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from kg.model.grouping import reachable
from kg.sources.allowlist import Json
from kg.sources.dbt.templates import hooks_of

_DECIDE_CONTENTS = (
    *("unique_key", "incremental_predicates", "merge_update_columns", "merge_exclude_columns", "sql_header"),
    "column_types",
    *("strategy", "updated_at", "check_cols", "hard_deletes", "invalidate_hard_deletes", "dbt_valid_to_current"),
)
_DECIDE_BATCHES = ("event_time", "batch_size", "lookback", "begin")
"""Later releases of dbt give every model defaults for these, which only a microbatch model uses."""
_NAME_COLUMNS = ("partition_by", "partitioned_by", "cluster_by", "liquid_clustered_by", "sort", "dist", "indexes")
_NAME_KEYS = ("unique_key", "updated_at", "check_cols", "merge_update_columns", "event_time")
"""These count only for a table that is built on its earlier contents."""
_OF_THE_MOMENT = re.compile(r"run_started_at|invocation_id|\.(now|utcnow|today)\(")
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?")
_LOOKS_UP = re.compile(r"get_columns_in_(relation|query)")
_COMMENT = re.compile(r"\{#.*?#\}|/\*.*?\*/|--[^\n]*", re.DOTALL)
_STRING = re.compile(r"'[^']*'")
_TAG = re.compile(r"\{%[-+]?\s*(if|endif)\b(.*?)%\}", re.DOTALL)
_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)


def words_in(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[\w$]+", text.casefold()))


class Mention(NamedTuple):
    """A place outside SQL that names columns of a node."""

    label: str
    path: str | None
    node: str
    names: frozenset[str]
    stops_build: bool = False
    lists_all: bool = False


class Written:
    def __init__(self, manifest: Json, project: Path | None) -> None:
        """`project` is the folder with the project's files, if they are at hand."""
        self._manifest, self._project = manifest, project
        self._nodes: Json = manifest["nodes"]
        self._macros: Json = manifest.get("macros") or {}

    def sql(self, name: str) -> str | None:
        """The compiled SQL, with constants in the place of what each compilation gives anew."""
        node, metadata = self._nodes.get(name, {}), self._manifest["metadata"]
        sql: str | None = node.get("compiled_code") or node.get("compiled_sql")
        if not (sql and self._uses(name, _OF_THE_MOMENT)):
            return sql
        day = date.fromisoformat(metadata["generated_at"][:10])
        near = {str(day + timedelta(days)) for days in (-1, 0, 1)}
        sql = _TIME.sub(lambda time: "<now>" if time[1] in near else time[0], sql)
        return sql.replace(metadata["invocation_id"], "<invocation>") if metadata.get("invocation_id") else sql

    def _config(self, name: str) -> Json:
        return self._nodes.get(name, {}).get("config") or {}

    def _template(self, name: str) -> str:
        node = self._nodes.get(name, {})
        return node.get("raw_code") or node.get("raw_sql") or ""

    def _macros_of(self, name: str) -> set[str]:
        def called(holder: Json) -> list[str]:
            return [m for m in (holder.get("depends_on") or {}).get("macros") or () if not m.startswith("macro.dbt.")]

        first = called(self._nodes.get(name, {}))
        return reachable(first, lambda found: (m for macro in found for m in called(self._macros.get(macro, {}))))

    def _macro(self, name: str) -> str:
        return self._macros.get(name, {}).get("macro_sql") or ""

    @cached_property
    def _telling_macros(self) -> dict[re.Pattern[str], set[str]]:
        return {p: {m for m in self._macros if p.search(self._macro(m))} for p in (_OF_THE_MOMENT, _LOOKS_UP)}

    def _uses(self, name: str, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(self._template(name)) or self._macros_of(name) & self._telling_macros[pattern])

    def template_words(self, name: str) -> frozenset[str] | None:
        """Only for a template that asks the warehouse for columns, as `dbt_utils.star` does."""
        if not self._uses(name, _LOOKS_UP):
            return None
        own = (self._macro(m) for m in self._macros_of(name) if m.split(".")[1] == name.split(".")[1])
        return words_in(_COMMENT.sub(" ", " ".join([self._template(name), *own])))

    def branch_words(self, name: str) -> frozenset[str]:
        """Those of the SQL under `{% if is_incremental() %}`."""
        template, branches = _COMMENT.sub(" ", self._template(name)), []
        opened: list[re.Match[str]] = []
        for tag in _TAG.finditer(template):
            if tag[1] == "if":
                opened.append(tag)
            elif opened and "is_incremental" in (start := opened.pop())[2]:
                branches.append(template[start.end() : tag.start()])
        return words_in(_STRING.sub(" ", _JINJA.sub(" ", " ".join(branches))))

    def settings(self, name: str) -> dict[str, object]:
        config = self._config(name)
        strings = [_STRING.findall(hook) for when in ("pre", "post") for hook in self.hooks(name, when)]
        given = {key: config.get(key) or None for key in _DECIDE_CONTENTS} | {"hooks' values": strings}
        is_batched = config.get("incremental_strategy") == "microbatch"
        given |= {key: str(config.get(key)) if is_batched else None for key in _DECIDE_BATCHES}
        return {key: [value] if isinstance(value, str) else value for key, value in given.items()}

    def hooks(self, name: str, when: str) -> list[str]:
        return hooks_of(self._nodes.get(name, {}), when)

    def seed_columns(self, name: str) -> tuple[str, ...] | None:
        """The header of its file, if the file at hand is the one that the manifest describes."""
        node = self._nodes.get(name, {})
        file = self._project / (node.get("original_file_path") or "") if self._project else None
        if not (file and file.is_file()):
            return None
        with file.open("rb") as stream:
            content = stream.read(2**21)
        checksum = node.get("checksum") or {}
        digests = [hashlib.sha256(text).hexdigest() for text in (content, content.strip())]
        # dbt takes no digest of a seed of over 1 MB.
        if checksum.get("name") != "path" and checksum.get("checksum") not in digests:
            return None
        lines = content.decode("utf-8-sig", "replace").splitlines()[:1]
        delimiter = str(self._config(name).get("delimiter") or ",")[0]
        return tuple(next(csv.reader(lines, delimiter=delimiter), ())) or None

    def mentions(self) -> Iterator[Mention]:
        for name, node in self._nodes.items():
            yield from self._own_mentions(name, node) if node["resource_type"] in ("model", "snapshot") else ()
        for test in (self._manifest.get("unit_tests") or {}).values():
            yield from self._fixtures(test)
        for model in (self._manifest.get("semantic_models") or {}).values():
            parts = (part for key in ("entities", "dimensions", "measures") for part in model.get(key) or ())
            names = _names([str(part.get("expr") or part["name"]) for part in parts])
            for parent in _parents(model):
                yield Mention(f"the semantic model {model['name']}", model.get("original_file_path"), parent, names)

    def _own_mentions(self, name: str, node: Json) -> Iterator[Mention]:
        config, path = self._config(name), node.get("original_file_path")
        kind = "snapshot" if node["resource_type"] == "snapshot" else config.get("materialized")
        keys = (
            *(_NAME_COLUMNS if kind != "view" else ()),
            *(_NAME_KEYS if kind in ("snapshot", "incremental") else ()),
        )
        for key in (key for key in keys if config.get(key)):
            yield Mention(f"its {key}", path, name, _names(config[key]), stops_build=True)
        if (config.get("contract") or node.get("contract") or {}).get("enforced"):
            listed = frozenset(column.strip('"`').casefold().partition(".")[0] for column in node.get("columns") or ())
            yield Mention("its contract", path, name, listed, stops_build=True, lists_all=True)

    def _fixtures(self, test: Json) -> Iterator[Mention]:
        label, path = f"the unit test {test['name']}", test.get("original_file_path")
        for model in _parents(test)[:1]:
            yield Mention(label, path, model, _header(test.get("expect") or {}))
            for given in test.get("given") or ():
                called = set(re.findall(r"""['"]([^'"]+)['"]""", given.get("input") or "")[-1:])
                for parent in (p for p in _parents(self._nodes.get(model, {})) if called & {*p.split(".")[2:]}):
                    yield Mention(label, path, parent, _header(given))


def _parents(node: Json) -> list[str]:
    return (node.get("depends_on") or {}).get("nodes") or []


def _names(value: object) -> frozenset[str]:
    """The columns in a config's value, each of which may be an expression."""
    if isinstance(value, dict):
        return _names(value.get("field") or value.get("columns"))
    if isinstance(value, list):
        return frozenset().union(*map(_names, value))
    return words_in(_STRING.sub(" ", value)) | {value.strip('"`').casefold()} if isinstance(value, str) else frozenset()


def _header(fixture: Json) -> frozenset[str]:
    rows = fixture.get("rows") or []
    if isinstance(rows, str):
        return words_in(rows.strip().partition("\n")[0]) if fixture.get("format") == "csv" else frozenset()
    return frozenset(str(name).casefold() for row in rows for name in row)
