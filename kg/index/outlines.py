"""For each dataset, the shared edges that lead on from it, so that a wide walk downstream reads one row for each set.

An outline is a text with the edges of one set from one dataset. Like the lists of recent records, outlines are in a
named graph of the embedded index, and follow from the records alone. A set never changes, so a repeated run adds none.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from kg.index import querylib
from kg.model.codes import CaptureMethod, Granularity, Mode, Subtype
from kg.model.grouping import grouped
from kg.model.references import DatasetReference, Endpoint
from kg.rdf.ontology import code_term, codes
from kg.rdf.terms import LIN, Triple, literal, term
from kg.shacl.literals import text_of
from kg.sparql.protocol import Queryable

OUTLINES = "urn:lineage-kg:index:outlines"
_MEMBER, _GRAIN, _METHOD = map(term, ("lin:member", "lin:hopGrain", "lin:captureMethod"))
_FROM_DATASET, _TO_DATASET = map(term, ("lin:hopFromDataset", "lin:hopToDataset"))
_OF_A_DATASET = term("lin:namespace"), term("lin:name")
_OF_AN_EDGE = tuple(map(term, ("lin:hopFrom", "lin:hopTo", "lin:dependencyMode", "lin:subtype", "lin:masking")))
_OF_A_MEMBER = (_FROM_DATASET, _TO_DATASET, _GRAIN, _METHOD, *_OF_AN_EDGE)
_ENDPOINT = f"urn:lineage-kg:{Endpoint.KIND}:"
_MASKING = {"true": True, "false": False}
_FLAGS = {literal(flag): word for word, flag in _MASKING.items()}
_About: TypeAlias = dict[str, dict[str, str]]
"""By property and subject, in N-Triples syntax."""


class OutlinedEdge(NamedTuple):
    target: str
    """The IRI of an endpoint."""
    mode: Mode
    subtype: Subtype
    masking: bool | None


class Outline:
    """Its text has a line of JSON for the set, and then one for each edge at field grain."""

    def __init__(self, edge_set: str, text: str) -> None:
        target, namespace, name, method, coarse = json.loads(text[: text.index("\n")])
        self._text = text
        self.edge_set, self.method = edge_set, codes(CaptureMethod)[f"<{LIN}{method}>"]
        self.target = DatasetReference(namespace, name).named(target)
        self.has_coarse_edges: bool = coarse
        """Whether some edge is between whole tables or partitions."""

    def edges_from(self, endpoint: str) -> Iterator[OutlinedEdge]:
        """Those at field grain."""
        for rest in self._text.split(f"\n{endpoint.removeprefix(_ENDPOINT)} ")[1:]:
            target, mode, subtype, masking = rest.partition("\n")[0].split()
            how = codes(Mode)[f"<{LIN}{mode}>"], codes(Subtype)[f"<{LIN}{subtype}>"], _MASKING.get(masking)
            yield OutlinedEdge(_ENDPOINT + target, *how)


class Outlines:
    def __init__(self, store: Queryable) -> None:
        """`store` has all its graphs in sight."""
        self._store = store

    def read(self, datasets: Collection[str]) -> dict[str, list[Outline]]:
        found = defaultdict(list)
        rows: Iterable[Any] = querylib.select(self._store, "index/outlines", dataset=datasets)
        for dataset, edge_set, text in rows:
            found[dataset.value].append(Outline(edge_set.value, text.value))
        return found

    def all_quads(self) -> Iterator[str]:
        """For a store that has none yet, in the syntax of INSERT DATA."""
        for sets in querylib.parts([row["set"].value for row in querylib.select(self._store, "index/edge-sets")], 100):
            members = querylib.properties(self._store, sets, (_MEMBER[1:-1],))
            yield self._quads((str(s), _MEMBER, str(o)) for s, _, o in members)

    def changed(self, added: Iterable[Triple], removed: Iterable[Triple]) -> tuple[str, str]:
        """The quads that a change gains and loses."""
        gone = {s for s, p, _ in removed if p == _MEMBER}
        rows = querylib.select_terms(self._store, "index/set-outlines", set=gone)
        lost = "".join(_quad(str(row["dataset"]), str(row["set"]), row["text"].value) for row in rows)
        return self._quads(added), lost

    def _quads(self, added: Iterable[Triple]) -> str:
        """Those of the sets among some triples. A first build has a million, so they are passed over once."""
        about: _About = {name: {} for name in (*_OF_A_MEMBER, *_OF_A_DATASET)}
        members = []
        for s, p, o in added:
            if p in about:
                about[p][s] = o
            elif p == _MEMBER:
                members.append((s, o))
        self._look_up({edge for _, edge in members}, _OF_A_MEMBER, about)
        parts = grouped(members, lambda member: (about[_FROM_DATASET][member[1]], member[0]))
        self._look_up({about[_TO_DATASET][own[0][1]] for own in parts.values()}, _OF_A_DATASET, about)
        return "".join(_quad(*key, _text([edge for _, edge in own], about)) for key, own in parts.items())

    def _look_up(self, subjects: set[str], wanted: tuple[str, ...], about: _About) -> None:
        """Those that a change does not add are in the store."""
        stored = [subject[1:-1] for subject in subjects if subject not in about[wanted[0]]]
        for s, p, o in querylib.properties(self._store, stored, tuple(name[1:-1] for name in wanted)):
            about[str(p)][str(s)] = str(o)


def _text(edges: Sequence[str], about: _About) -> str:
    field, target = code_term(Granularity.FIELD), about[_TO_DATASET][edges[0]]
    source, end, mode, subtype, masking = (about[name] for name in _OF_AN_EDGE)
    digits = slice(len(_ENDPOINT) + 1, -1)
    lines = sorted(
        f"{source[e][digits]} {end[e][digits]} {_short(mode[e])} {_short(subtype[e])} {_short(masking[e])}"
        for e in edges
        if about[_GRAIN][e] == field
    )
    names = (text_of(about[name][target]) for name in _OF_A_DATASET)
    head = json.dumps([target[1:-1], *names, _short(about[_METHOD][edges[0]]), len(lines) < len(edges)])
    return "\n".join([head, *lines, ""])


@cache
def _short(code: str) -> str:
    return _FLAGS.get(code) or code[1:-1].removeprefix(LIN)


def _quad(dataset: str, edge_set: str, text: str) -> str:
    return f"GRAPH <{OUTLINES}> {{ {dataset} {edge_set} {literal(text)} }}\n"
