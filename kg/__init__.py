"""Data lineage as a validated PROV graph. `kg.open(path)` is the way in."""

import os
from typing import TYPE_CHECKING

from kg.errors import InputError, KgError, NotFoundError, QueryError, StoreError

if TYPE_CHECKING:
    from kg.workspace import Workspace

__all__ = ["InputError", "KgError", "NotFoundError", "QueryError", "StoreError", "open"]


def open(path: str | os.PathLike[str] | None = None) -> "Workspace":
    """The store in a folder: `path`, else `KG_STORE`, else `./.kg`. The first write creates it."""
    from kg.workspace import Workspace

    return Workspace(path)
