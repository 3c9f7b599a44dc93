"""Stores a large part of a document's body once, such as the nodes of a dbt manifest that every build repeats.

One stored document holds the part. The others leave it out, and have a tie that names it by its digest.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from kg.journal.log import dump
from kg.model.documents import Document

HOLDS, BORROWS = "holds ", "borrows "
_MIN_SIZE = 2000
_MIN_ITEMS = 10
"""A shorter list, such as an event's outputs, seldom repeats whole, and is left to compression."""


def shortened(document: Document, is_held: Callable[[str], bool]) -> Document:
    """The document as it is stored."""
    body, ties = dict(document.body), list(document.ties)
    for name, value in document.body.items():
        may_repeat = isinstance(value, dict) or (isinstance(value, list) and len(value) >= _MIN_ITEMS)
        if may_repeat and len(text := dump(value)) >= _MIN_SIZE:
            part = f"{hashlib.sha256(text.encode()).hexdigest()[:32]} {name}"
            if is_held(part):
                del body[name]
            ties.append((HOLDS if name in body else BORROWS) + part)
    return replace(document, body=body, ties=tuple(ties)) if len(ties) > len(document.ties) else document


def restored(stored: Document, content: Callable[[str], Any]) -> Document:
    """The document as it was given."""
    borrowed = {name_of(part): content(part) for part in listed(stored, BORROWS)}
    ties = tuple(tie for tie in stored.ties if not tie.startswith((HOLDS, BORROWS)))
    return replace(stored, body={**stored.body, **borrowed}, ties=ties)


def listed(stored: Document, role: str) -> list[str]:
    return [tie.removeprefix(role) for tie in stored.ties if tie.startswith(role)]


def name_of(part: str) -> str:
    """Its key in the body."""
    return part.partition(" ")[2]
