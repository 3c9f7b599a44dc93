"""For each dataset, the shared edges that lead on from it, so that a wide walk downstream reads one row for each set.

An outline is a text with the edges of one set from one dataset. Like the lists of recent records, outlines are in a
named graph of the embedded index, and follow from the records alone. A set never changes, so a repeated run adds none.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from kg.index import querylib
from kg.model.codes import CaptureMethod, Granularity, Mode, Subtype
from kg.model.grouping import grouped
from kg.model.references import Endpoint
from kg.rdf.ontology import code_term, codes
from kg.rdf.terms import LIN, Triple, literal, term
from kg.sparql.protocol import Queryable

OUTLINES = "urn:lineage-kg:index:outlines"
_MEMBER, _FROM_DATASET, _GRAIN = map(term, ("lin:member", "lin:hopFromDataset", "lin:hopGrain"))
_OF_THE_SET = tuple(map(term, ("lin:hopToDataset", "lin:captureMethod")))
_OF_AN_EDGE = tuple(map(term, ("lin:hopFrom", "lin:hopTo", "lin:dependencyMode", "lin:subtype", "lin:masking")))
_READ = frozenset((_FROM_DATASET, _GRAIN, *_OF_THE_SET, *_OF_AN_EDGE))
_ENDPOINT = f"urn:lineage-kg:{Endpoint.KIND}:"
_MASKING = {"true": True, "false": False}
_FLAGS = {literal(flag): word for word, flag in _MASKING.items()}


class OutlinedEdge(NamedTuple):
    target: str
    """The IRI of an endpoint."""
    mode: Mode
    subtype: Subtype
    masking: bool | None


class Outline:
    """Its text has a line for the set, and then one for each edge at field grain."""

    def __init__(self, edge_set: str, text: str) -> None:
        head, *self._lines = text.split("\n")
        target, method, coarse = head.split()
        self.edge_set, self.method = edge_set, codes(CaptureMethod)[f"<{LIN}{method}>"]
        self.target = target
        """The IRI of the dataset that the set's edges lead into."""
        self.has_coarse_edges = coarse == "True"
        """Whether some edge is between whole tables or partitions."""

    def edges_from(self, endpoint: str) -> Iterator[OutlinedEdge]:
        """Those at field grain."""
        start = f"{endpoint.removeprefix(_ENDPOINT)} "
        for _, target, mode, subtype, masking in [line.split() for line in self._lines if line.startswith(start)]:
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
            yield self._quads([(str(s), _MEMBER, str(o)) for s, _, o in members], ())

    def changed(self, added: Sequence[Triple], removed: Iterable[Triple]) -> tuple[str, str]:
        """The quads that a change gains and loses."""
        gone = {s for s, p, _ in removed if p == _MEMBER}
        rows = querylib.select_terms(self._store, "index/set-outlines", set=gone)
        lost = "".join(_quad(str(row["dataset"]), str(row["set"]), row["text"].value) for row in rows)
        members = [triple for triple in added if triple[1] == _MEMBER]
        return self._quads(members, added) if members else "", lost

    def _quads(self, members: Sequence[Triple], added: Iterable[Triple]) -> str:
        """A set may share edges with one that is stored. Only those are looked up."""
        edges: dict[str, dict[str, str]] = {edge: {} for _, _, edge in members}
        for s, p, o in added:
            if p in _READ and s in edges:
                edges[s][p] = o
        stored = [edge[1:-1] for edge, about in edges.items() if not about]
        for s, p, o in querylib.properties(self._store, stored, tuple(name[1:-1] for name in _READ)):
            edges[str(s)][str(p)] = str(o)
        parts = grouped(members, lambda triple: (edges[triple[2]][_FROM_DATASET], triple[0]))
        return "".join(_quad(*key, _text([edges[edge] for _, _, edge in own])) for key, own in parts.items())


def _text(edges: Sequence[dict[str, str]]) -> str:
    field = code_term(Granularity.FIELD)
    lines = sorted(" ".join([_short(edge[name]) for name in _OF_AN_EDGE]) for edge in edges if edge[_GRAIN] == field)
    head = " ".join([*(_short(edges[0][name]) for name in _OF_THE_SET), str(len(lines) < len(edges))])
    return "\n".join([head, *lines])


def _short(value: str) -> str:
    return _FLAGS.get(value) or value[1:-1].removeprefix(_ENDPOINT).removeprefix(LIN)


def _quad(dataset: str, edge_set: str, text: str) -> str:
    return f"GRAPH <{OUTLINES}> {{ {dataset} {edge_set} {literal(text)} }}\n"
