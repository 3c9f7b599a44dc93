"""Collects the artifacts of each dbt command that runs inside a sealed command."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from kg.model.grouping import reachable

RUN_VARIABLE = "DBT_ENV_CUSTOM_ENV_KG_RUN_ID"
"""dbt copies it into its artifacts, which tells them from those of an earlier or a concurrent command."""
RESULTS, _MANIFEST, _CATALOG = "run_results.json", "manifest.json", "catalog.json"
_SOURCES = {"model-paths": "models", "seed-paths": "seeds", "macro-paths": "macros", "snapshot-paths": "snapshots"}
_SOURCES |= {"test-paths": "tests", "analysis-paths": "analyses", "docs-paths": "docs", "function-paths": "functions"}
_QUERYING = {"macro.dbt.run_query", "macro.dbt.statement"}


class DbtProject:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        said: Any = None
        # dbt itself reports a project file that cannot be read.
        with suppress(OSError, YAMLError, UnicodeError):
            said = YAML(typ="safe").load(folder / "dbt_project.yml")
        said = said if isinstance(said, dict) else {}
        lists = (paths if isinstance(paths := said.get(key), list) else [usual] for key, usual in _SOURCES.items())
        self.sources = [folder / str(path) for paths in lists for path in paths]
        self.target = folder / (os.environ.get("DBT_TARGET_PATH") or str(said.get("target-path", "target")))
        logs = folder / (os.environ.get("DBT_LOG_PATH") or str(said.get("log-path", "logs")))
        self.generated = {self.target, logs}

    @staticmethod
    def is_in(folder: Path) -> bool:
        return os.path.isfile(folder / "dbt_project.yml")  # noqa: PTH113


@dataclass
class DbtInvocation:
    id: str
    project: Path
    files: dict[str, Path]
    """The copies of its artifacts, by their names."""
    results: dict[str, Any]
    manifest: dict[str, Any]

    def directory(self, working: Path) -> Path:
        """dbt stays where it was started, and that is its project unless an option names the project."""
        named = "--project-dir" in str(self.results.get("args", {}).get("invocation_command"))
        return working if named or "DBT_PROJECT_DIR" in os.environ else self.project

    @property
    def nodes(self) -> dict[str, Any]:
        """Those that ran, or that it tried to run."""
        nodes, results = self.manifest.get("nodes", {}), self.results.get("results", ())
        ran = (result.get("unique_id") for result in results if result.get("status") != "skipped")
        return {name: nodes[name] for name in ran if name in nodes}

    def node_writing(self, file: Path, working: Path) -> str | None:
        """The external model that dbt-duckdb writes to this file."""
        for name, node in self.nodes.items():
            if (config := node.get("config") or {}).get("materialized") == "external":
                usual = f"{node.get('alias')}.{config.get('format') or 'parquet'}"
                if (self.directory(working) / str(config.get("location") or usual)).resolve() == file:
                    return name
        return None

    def unseen_reads(self) -> Iterator[str]:
        """A query that a macro sends while a node is compiled is in no artifact."""
        macros = self.manifest.get("macros") or {}

        def called(callers: Collection[Any]) -> Iterator[str]:
            return (name for caller in callers for name in (caller.get("depends_on") or {}).get("macros") or ())

        # A test writes nothing, and dbt lists the macros that run it among its own.
        for name, node in (pair for pair in self.nodes.items() if pair[1].get("resource_type") != "test"):
            used = reachable(list(called([node])), lambda names: called([macros.get(n, {}) for n in names]))
            if not _QUERYING.isdisjoint(used):
                yield f"what {name} read is not known: a macro of it sends queries of its own"
        if self.results.get("args", {}).get("which") == "run-operation":
            yield "what dbt run-operation read is not known"


class DbtArtifacts:
    """Each command of dbt overwrites the artifacts of the one before, so they are copied as they appear."""

    def __init__(self, run_id: str, projects: Sequence[DbtProject], command: Sequence[str], copies: Path) -> None:
        self._run_id, self._copies = run_id, copies
        words = " ".join(command).replace("=", " ").split()
        named = [value for option, value in pairwise(words) if option == "--target-path"]
        self.targets = {
            (p.folder / target).resolve(): p.folder for p in projects for target in (p.target, *map(Path, named))
        }
        self._stamps: dict[Path, object] = {}
        self._found: dict[str, dict[str, Path]] = {}
        self._own: dict[str, Path] = {}
        for file in self._files():
            self._is_new(file)

    def _files(self) -> list[Path]:
        return [target / name for target in self.targets for name in (_MANIFEST, _CATALOG, RESULTS)]

    def _is_new(self, file: Path) -> bool:
        with suppress(OSError):
            stat, before = file.stat(), self._stamps.get(file)
            self._stamps[file] = stat.st_mtime_ns, stat.st_size
            return self._stamps[file] != before
        return False

    def collect(self) -> None:
        """A file that dbt is still writing is no JSON yet, and is taken when it has changed again."""
        for file in filter(self._is_new, self._files()):
            with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
                content = file.read_bytes()
                metadata = json.loads(content)["metadata"]
                copies = self._found.setdefault(invocation := str(metadata["invocation_id"]), {})
                copy = self._copies / f"{list(self._found).index(invocation)}-{file.name}"
                copy.write_bytes(content)
                copies[file.name] = copy
                if file.name == RESULTS and metadata["env"]["KG_RUN_ID"] == self._run_id:
                    self._own[invocation] = self.targets[file.parent]

    def invocations(self) -> list[DbtInvocation]:
        self.collect()
        found = []
        for name, project in self._own.items():
            files = self._found[name]
            results = json.loads(files[RESULTS].read_bytes())
            manifest = json.loads(files[_MANIFEST].read_bytes()) if _MANIFEST in files else {}
            found.append(DbtInvocation(name, project, files, results, manifest))
        return found
