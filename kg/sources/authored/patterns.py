"""Patterns in a perimeter's denominator. They are fixed to their members when the revision is first recorded."""

import re

from kg.sources.authored import completion
from kg.sources.authored.grammar import LINE, Json
from kg.sources.authored.nodes import Context, quoted

MEMBERS = "members"
"""The key under which a pattern keeps what it matched. It is no part of the entry's digest, so that the same file is
still a duplicate when the store has come to know more."""


def complete_member(body: Json, context: Context) -> None:
    """A `*` in a dataset's or a column's name stands for any text, unless something is known by that very name."""
    known, name, column = context.options.known, body["dataset"], body.get("column")
    is_pattern = "*" in name and not known.namespaces(name)
    if is_pattern:
        if stated := body.get("namespace") or context.namespace or context.options.namespace:
            body["namespace"] = stated
        found = [
            (d.namespace, d.name) for d in known.datasets() if stated in (None, d.namespace) and _fits(name, d.name)
        ]
    else:
        completion.dataset_namespace(body, context)
        if "namespace" not in body or "*" not in (column or "") or column in known.columns(body["namespace"], name):
            return
        found = [(body["namespace"], name)]
    members: list[Json] = [{"namespace": namespace, "dataset": dataset} for namespace, dataset in sorted(found)]
    if column:
        members = [
            member | {"column": field}
            for member in members
            for field in known.columns(member["namespace"], member["dataset"])
            if _fits(column, field)
        ]
    if not members:
        pattern = quoted(f"{name}.{column}" if column else name)
        mend = "A revision's members never change, so ingest them first, or with this file."
        context.fault(body[LINE], f"the pattern {pattern} fits nothing that is known. {mend}")
    body[MEMBERS] = members


def _fits(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, re.split(r"\*+", pattern))), name, re.DOTALL))


def as_written(perimeter: Json) -> Json:
    """The entry without the members of its patterns."""
    if "denominator" not in perimeter:
        return perimeter
    written = [{key: value for key, value in item.items() if key != MEMBERS} for item in perimeter["denominator"]]
    return perimeter | {"denominator": written}
