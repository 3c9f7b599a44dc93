"""Who uses a store: their roles, and how sure their names are."""

import unicodedata
from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    READER = "reader"
    """Asks questions."""
    STEWARD = "steward"
    """Does all that the others do, decides, and brings in what people state."""
    PRODUCER = "producer"
    """Sends what programs report, and reads nothing."""


@dataclass(frozen=True)
class Actor:
    """Who made a write."""

    name: str
    authenticated_by: str | None = None
    """`token` or `proxy` if the server checked the name. None if it is self-declared."""


def name_key(name: str) -> str:
    """Two names with one key are one person's: case, spacing and invisible characters tell nobody apart."""
    visible = "".join(c for c in unicodedata.normalize("NFKC", name) if unicodedata.category(c) != "Cf")
    return " ".join(visible.casefold().split())
