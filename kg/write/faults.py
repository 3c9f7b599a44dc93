"""Tells a fault that a document trips from one of the machine, so that only the first sets the document aside."""

import sqlite3
import traceback
from pathlib import Path

from kg.errors import StoreError
from kg.index.embedded import is_damage
from kg.model.findings import Finding, Severity

OF_THE_STORE = (OSError, sqlite3.Error, StoreError)


def blame_on_input(error: Exception) -> Finding:
    """The finding for a document whose derivation raised this. A fault of the disk or the store is raised again."""
    if isinstance(error, OF_THE_STORE) or is_damage(error):
        raise error
    if isinstance(error, MemoryError):
        return Finding("out-of-memory", Severity.VIOLATION, "There is not enough memory to derive from this document.")
    # The error's own text may quote the input, so only its kind and place are kept.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}"
    message = f"Deriving from this document failed with {type(error).__name__} at {place}."
    return Finding("internal-error", Severity.VIOLATION, f"{message} This is a fault in lineage-kg.")
