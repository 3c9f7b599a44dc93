"""Takes names as people paste them, and turns a question that cannot be answered into a note with choices."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from kg.errors import KgError, NotFoundError, StoreError
from kg.model.references import DatasetReference
from kg.questions.answers import Ref
from kg.questions.graph import Graph, near
from kg.web.pages.replies import Given

# The parameters that name a dataset, each with the one for its column.
_COLUMN_OF = {"name": "column", "target": "target_column", "source": "source_column", "deny": None}
_OF_DATASETS = ("/lineage", "/writes", "/unexplained", "/disagreements", "/depends", "/tag")
_WITH_COLUMNS = ("/lineage", "/depends")
_TRIMMED = ("run", "against", "perimeter", "namespace", "source_namespace", "tag", "account")
_OPTION = re.compile(r"--(\w+) (.+)", re.DOTALL)
_SUGGESTED, _MOST_DOTS = 5, 4


class Choice(NamedTuple):
    text: str
    changes: dict[str, str] | None
    """To the page's parameters. None where it is not known which of them is meant."""


class Fault(NamedTuple):
    status: int
    message: str
    choices: list[Choice]


def _splits(text: str) -> Iterator[tuple[str, str | None]]:
    """The ways to read a text as a dataset and its column, the longest name first. Either may have dots in it."""
    yield text, None
    for dot in [match.start() for match in re.finditer(r"\.", text[:-1])][::-1][:_MOST_DOTS]:
        yield text[:dot], text[dot + 1 :]


def as_meant(graph: Graph, path: str, given: Given) -> dict[str, str]:
    """Without stray spaces, and with `table.column` in its two fields. A name that is on record as typed stays."""
    meant = {key: value.strip() if key in _TRIMMED else value for key, value in given.items()}
    for key, column_key in _COLUMN_OF.items():
        if path not in _OF_DATASETS or key not in given:
            continue
        typed, column = given[key], given.get(column_key or "")
        readings = [(typed, None), *_splits(typed.strip())]
        name, pasted = next(((n, c) for n, c in readings if graph.datasets(n)), (typed.strip(), None))
        if pasted is not None and path not in _WITH_COLUMNS:
            name, pasted = typed.strip(), None
        meant[key] = name
        if column_key and (column := pasted or column):
            is_exact = column == column.strip() or any(column in graph.columns(d) for d in graph.datasets(name))
            meant[column_key] = column if is_exact else column.strip()
    return {key: value for key, value in meant.items() if value or not given.get(key)}


def fault_of(error: KgError, graph: Graph, given: Given) -> Fault:
    if isinstance(error, StoreError):
        raise error
    if not isinstance(error, NotFoundError):
        return Fault(400, str(error), [])
    message = str(error).removesuffix("".join(f"\n  {name}" for name in error.suggestions))
    quoted = [key for key, value in given.items() if repr(value) in message]
    if message.startswith("no dataset is named") and (key := next((k for k in quoted if k in _COLUMN_OF), None)):
        choices = _like(graph, key, given[key])
        return Fault(404, f"no dataset is named {given[key]!r}" + ". Did you mean:" * bool(choices), choices)
    if message.startswith("no column"):
        # Both ends of a question can have the same column's name, and only one of them lack it.
        own = [column for key, column in _COLUMN_OF.items() if f" of {given.get(key)} is known" in message]
        quoted = [key for key in quoted if key in own] or quoted
    return Fault(404, message, [_choice(quoted, suggestion) for suggestion in error.suggestions])


def strange_column(graph: Graph, asked: Ref, key: str) -> Fault | None:
    """A column that nobody mentioned may exist, so the question is answered. It may as well be misspelt."""
    known = graph.columns(DatasetReference(asked.namespace, asked.name)) if asked.column else []
    if asked.column is None or asked.column in known:
        return None
    choices = [Choice(name, {key: name}) for name in near(asked.column, known)]
    return Fault(
        200, f"no column {asked.column!r} of {asked.name} is on record" + ". Did you mean:" * bool(choices), choices
    )


def _choice(quoted: list[str], suggestion: str) -> Choice:
    """The suggestion takes the place of the value that the message quotes."""
    if option := _OPTION.fullmatch(suggestion):
        key = "source_namespace" if "source" in quoted and "target" not in quoted else option[1]
        return Choice(option[2], {key: option[2]})
    return Choice(suggestion, {quoted[0]: suggestion} if quoted else None)


def _like(graph: Graph, key: str, typed: str) -> list[Choice]:
    """A suggestion for a misspelt `table.column` keeps the column, or it would lead to another question."""
    names, column_key = {dataset.name for dataset in graph.datasets()}, _COLUMN_OF[key]
    best: dict[str, tuple[float, str | None]] = {}
    for table, column in _splits(typed):
        for name in near(table, names):
            # People leave out the qualifiers in front, so only as many parts count as were typed.
            ending = ".".join(name.split(".")[-len(table.split(".")) :])
            likeness = SequenceMatcher(None, table.casefold(), ending.casefold()).ratio()
            if likeness > best.get(name, (-1, None))[0]:
                best[name] = likeness, column
    ranked = sorted(best.items(), key=lambda pair: -pair[1][0])[:_SUGGESTED]
    return [
        Choice(f"{name}.{column}", {key: name, column_key: column})
        if column and column_key
        else Choice(name, {key: name})
        for name, (_, column) in ranked
    ]
