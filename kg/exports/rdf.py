"""The whole graph as Turtle, in a stable order, with the PROV projection."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import pyoxigraph as ox

from kg import querylib, resources
from kg.rdf.terms import PREFIXES, TYPE, term
from kg.store.protocol import Store

_PREFIXED = re.compile(rf"<({'|'.join(map(re.escape, PREFIXES.values()))})([A-Za-z][A-Za-z0-9]*)>")
_PREFIX_OF = {namespace: prefix for prefix, namespace in PREFIXES.items()}
_BARE = (term("xsd:integer"), term("xsd:boolean"))
_SUBJECTS_PER_QUERY = 500


def turtle(store: Store) -> Iterator[str]:
    yield f"# lineage-kg profile {resources.profile_version()}, {resources.profile_digest()}\n\n"
    yield "".join(f"@prefix {prefix}: <{namespace}> .\n" for prefix, namespace in PREFIXES.items())
    subjects = sorted(row["subject"].value for row in querylib.select(store, "exports/subjects"))
    for start in range(0, len(subjects), _SUBJECTS_PER_QUERY):
        part = subjects[start : start + _SUBJECTS_PER_QUERY]
        about = defaultdict(list)
        for row in querylib.select(store, "exports/triples", subject=part):
            about[row["subject"].value].append((_short(row["property"]), _short(row["value"])))
        yield "".join(_block(subject, about[subject]) for subject in part)


def _block(subject: str, pairs: list[tuple[str, str]]) -> str:
    lines = (
        f"    {name} " + " ,\n        ".join(v for _, v in group)
        for name, group in groupby(sorted(pairs), lambda p: p[0])
    )
    return f"\n<{subject}>\n" + " ;\n".join(lines) + " .\n"


def _short(value: Any) -> str:
    text = str(value)
    if isinstance(value, ox.Literal):
        datatype = str(value.datatype)
        if datatype in _BARE:
            return value.value
        return text.removesuffix(datatype) + _short(value.datatype) if text.endswith(datatype) else text
    match = _PREFIXED.fullmatch(text)
    return "a" if text == TYPE else f"{_PREFIX_OF[match[1]]}:{match[2]}" if match else text
