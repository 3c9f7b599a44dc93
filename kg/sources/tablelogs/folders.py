"""The versions in the folder of a table, for `kg run` to pin."""

from pathlib import Path
from typing import cast

from kg.model.documents import Document
from kg.model.times import parse_time
from kg.sources.files import Named, opened
from kg.sources.tablelogs import delta, iceberg
from kg.sources.tablelogs.versions import Version


def log_files(folder: Path) -> set[Path]:
    return {*folder.glob(f"{delta.LOG}/{'[0-9]' * 20}.json"), *folder.glob("metadata/*.metadata.json")}


def versions_in(folder: Path) -> list[Version]:
    """In order of time. Empty for a file, and for a folder that is no Delta or Iceberg table."""
    found: dict[tuple[str, str], Version] = {}
    for file in sorted(log_files(folder)):
        with opened(Named(file)) as source:
            for item in (delta if file.parent.name == delta.LOG else iceberg).documents(source, None):
                if isinstance(item, Document):
                    found[item.body["version"], item.body["at"]] = cast(Version, item.body)
    return sorted(found.values(), key=lambda version: parse_time(version["at"]))
