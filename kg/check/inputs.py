"""Reads one side of a check: a compiled dbt project, or SQL files."""

import json
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import cast

from kg.check.written import Written
from kg.errors import InputError
from kg.model.documents import Document
from kg.model.findings import Finding, Severity
from kg.sources import files
from kg.sources.dbt import reading as dbt
from kg.sources.dbt.artifacts import MANIFEST
from kg.sources.decoding import decode
from kg.sources.reading import Known, Options
from kg.sources.registry import read
from kg.sources.sqlfiles import reading as sqlfiles

_ARTIFACTS = ("manifest.json", "catalog.json")


@dataclass
class Side:
    name: str
    documents: list[Document]
    named: dict[str, files.Named] = field(default_factory=dict)
    """The file of each document, by its name."""

    @property
    def manifest(self) -> Document | None:
        return next((document for document in self.documents if document.kind == MANIFEST), None)

    @property
    def folder(self) -> PurePosixPath:
        """dbt's paths start at the project, which holds `target/`."""
        project = Path((self.manifest and self.manifest.source) or "").parent.parent
        return PurePosixPath(project.as_posix() if (project / "dbt_project.yml").is_file() else "")

    def written(self) -> Written:
        with files.opened(self.named[str(self.manifest and self.manifest.source)]) as source:
            manifest = json.loads(decode(source, dbt.MAX_SIZE)[0])
        return Written(manifest, Path(self.folder) if Path(self.folder, "dbt_project.yml").is_file() else None)

    def texts(self) -> dict[str, str]:
        """Each SQL file with its literals, by its digest. It is compared in memory, and never shown."""
        return {document.digest: self._text(document) for document in self.documents}

    def _text(self, document: Document) -> str:
        with files.opened(self.named[str(document.source)]) as source:
            return decode(source, sqlfiles.MAX_SIZE)[0]


def read_side(path: Path, namespace: str | None) -> Side:
    found = _artifacts(path) or [n for n in files.find([path]) if n.name.lower().removesuffix(".gz").endswith(".sql")]
    side = Side(str(path), [], {named.name: named for named in found})
    # Only stewards' files ask what a store knows.
    for item in read(found, Options(namespace, cast(Known, None))):
        if isinstance(item, Finding) and item.severity is Severity.VIOLATION:
            raise InputError(item.message, item.source, item.line)
        side.documents += [item] if isinstance(item, Document) else []
    if manifest := side.manifest:
        models = [node for node in manifest.body["nodes"].values() if node["kind"] == "model"]
        if models and not any(node.get("sql_digest") for node in models):
            raise InputError("it has no compiled SQL. Run dbt compile first, not dbt parse", manifest.source)
    elif not side.documents or any(document.kind != sqlfiles.KIND for document in side.documents):
        raise InputError("it holds neither a dbt manifest nor SQL files. For dbt, run dbt compile first", side.name)
    return side


def _artifacts(path: Path) -> list[files.Named]:
    """Those in a `target/` folder, in a project's, or beside a manifest."""
    if path.is_file() and not path.name.lower().removesuffix(".gz").endswith(".sql"):
        beside = (
            [path.parent / f"catalog.json{end}" for end in ("", ".gz")] if path.name.startswith("manifest.") else []
        )
        return [files.Named(file) for file in (path, *beside) if file.is_file()]
    for folder in (path, path / "target"):
        found = [file for name in _ARTIFACTS for end in ("", ".gz") if (file := folder / f"{name}{end}").is_file()]
        if found and found[0].name.startswith("manifest"):
            return [files.Named(file) for file in found]
    return []
