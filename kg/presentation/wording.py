"""Answers in words, for terminals and pictures alike."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime

from kg.model.codes import Mode, Subtype
from kg.questions.answers import Edge, Ref
from kg.questions.datasets import Dataset
from kg.questions.writes import TableWrite

_OPENING = 100
_UNSAFE = ("Cc", "Zl", "Zp", "Cs")
_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """Users' text on one line, with control characters spelled out, so that it cannot pose as our own."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _UNSAFE or c in _REORDERING else c for c in text)


def cell(value: object) -> str:
    """Any value, as a table or a page shows it."""
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%d %H:%M:%S")
    return "" if value is None else printable(str(value))


def paragraphs(prose: str) -> list[str]:
    """Each on one line."""
    return [" ".join(words) for part in re.split(r"\n\s*\n", prose) if (words := part.split())]


def opening(prose: str) -> str:
    """As much of a description as a row of a list holds."""
    line = " ".join(prose.split())
    return line if len(line) <= _OPENING else f"{line[: _OPENING - 3].rstrip()}..."


def catalog_details(dataset: Dataset) -> list[tuple[str, str]]:
    """What catalogs say of a dataset besides its title and description, each with its heading."""
    details: dict[str, Iterable[object]] = {
        "keywords": dataset.keywords,
        "publisher": dataset.publishers,
        "contact": dataset.contacts,
        "identifiers": dataset.identifiers,
        "according to": dataset.described_by,
    }
    return [(heading, ", ".join(map(str, values))) for heading, values in details.items() if values]


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def duration(seconds: int) -> str:
    """In its largest unit, rounded down."""
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        if seconds >= length:
            return counted(seconds // length, unit)
    return "under a second"


def short_id(iri: str) -> str:
    """Enough of an id for `kg explain`."""
    return iri.rpartition(":")[2][:10] if iri.startswith("urn:lineage-kg:") else iri


def character(edge: Edge) -> str:
    """How the value flows or steers. Empty where the evidence does not say."""
    words = [] if edge.mode is Mode.UNSPECIFIED or edge.inference_rule else [str(edge.mode)]
    words += [] if edge.subtype is Subtype.UNSPECIFIED else [str(edge.subtype)]
    return " ".join(words) + (", masked" if edge.masking else "")


def standing(edge: Edge) -> str:
    """How far the edge can be believed."""
    if edge.capture_method is None:
        return "intended"
    text = f"{edge.capture_method} ({edge.inference_rule})" if edge.inference_rule else str(edge.capture_method)
    text += f", {edge.effective_confidence}"
    if edge.effective_confidence != edge.confidence:
        text += f" (from {edge.confidence}: below a boundary)"
    if edge.status != "asserted":
        text += f", {edge.status}"
    if edge.unexplained_upstream:
        return text + ", below an unexplained write"
    return text + (", below a manual step" if edge.manual_upstream else "")


def described(edge: Edge) -> str:
    return "; ".join(part for part in (character(edge), standing(edge)) if part)


def namer(refs: Iterable[Ref]) -> Callable[[Ref], str]:
    """Names a reference, with its namespace where two of these share a name."""
    names = Counter(name for name, _ in {(ref.name, ref.namespace) for ref in refs})
    return lambda ref: printable(f"{ref} ({ref.namespace})" if names[ref.name] > 1 else str(ref))


def write_notes(write: TableWrite, table: str) -> list[str]:
    notes = [
        write.target.name != table and not write.renamed_from and f"into {write.target.name}",
        write.target.snapshot and f"makes @{write.target.snapshot}",
        write.renamed_from and f"from {write.renamed_from.name} to {write.target.name}",
        write.sets_columns and f"ends the values of {', '.join(write.sets_columns)}",
        write.removes_rows and "can remove rows",
        not write.certain and "earlier contents may remain",
    ]
    return [str(note) for note in notes if note]
