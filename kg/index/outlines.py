"""For each dataset, the shared edges that lead on from it, so that a wide walk downstream reads one row for each set.

An outline is a text with the edges of one set from one dataset. Like the lists of recent records, outlines are in a
named graph of the embedded index, and follow from the records alone. A set never changes, so a repeated run adds none.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from kg.index import querylib
from kg.model.codes import CaptureMethod, Granularity, Mode, Subtype
from kg.model.grouping import grouped
from kg.model.references import DatasetReference, Endpoint
from kg.rdf.ontology import code_term, codes
from kg.rdf.terms import LIN, Triple, literal, term
from kg.sparql.protocol import Queryable

OUTLINES = "urn:lineage-kg:index:outlines"
_MEMBER, _GRAIN, _METHOD = map(term, ("lin:member", "lin:hopGrain", "lin:captureMethod"))
_FROM_DATASET, _TO_DATASET = map(term, ("lin:hopFromDataset", "lin:hopToDataset"))
_OF_A_DATASET = term("lin:namespace"), term("lin:name")
_OF_AN_EDGE = tuple(map(term, ("lin:hopFrom", "lin:hopTo", "lin:dependencyMode", "lin:subtype", "lin:masking")))
_ENDPOINT = f"urn:lineage-kg:{Endpoint.KIND}:"
_MASKING = {"true": True, "false": False}
_FLAGS = {literal(flag): word for word, flag in _MASKING.items()}
_About: TypeAlias = dict[str, dict[str, str]]
"""By subject and property, in N-Triples syntax."""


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
            yield self._quads([(str(s), _MEMBER, str(o)) for s, _, o in members], ())

    def changed(self, added: Sequence[Triple], removed: Iterable[Triple]) -> tuple[str, str]:
        """The quads that a change gains and loses."""
        gone = {s for s, p, _ in removed if p == _MEMBER}
        rows = querylib.select_terms(self._store, "index/set-outlines", set=gone)
        lost = "".join(_quad(str(row["dataset"]), str(row["set"]), row["text"].value) for row in rows)
        members = [triple for triple in added if triple[1] == _MEMBER]
        return self._quads(members, added) if members else "", lost

    def _quads(self, members: Sequence[Triple], added: Sequence[Triple]) -> str:
        wanted = (_FROM_DATASET, _TO_DATASET, _GRAIN, _METHOD, *_OF_AN_EDGE)
        edges = self._about({edge for _, _, edge in members}, wanted, added)
        targets = self._about({edge[_TO_DATASET] for edge in edges.values()}, _OF_A_DATASET, added)
        parts = grouped(members, lambda triple: (edges[triple[2]][_FROM_DATASET], triple[0]))
        return "".join(_quad(*key, _text([edges[edge] for *_, edge in own], targets)) for key, own in parts.items())

    def _about(self, subjects: set[str], wanted: tuple[str, ...], added: Iterable[Triple]) -> _About:
        """Those that a change does not add are looked up."""
        found: _About = {subject: {} for subject in subjects}
        for s, p, o in added:
            if s in found and p in wanted:
                found[s][p] = o
        stored = [subject[1:-1] for subject, about in found.items() if len(about) < len(wanted)]
        for s, p, o in querylib.properties(self._store, stored, tuple(name[1:-1] for name in wanted)):
            found[str(s)].setdefault(str(p), str(o))
        return found


def _text(edges: Sequence[dict[str, str]], targets: _About) -> str:
    field, target = code_term(Granularity.FIELD), edges[0][_TO_DATASET]
    lines = sorted(" ".join([_short(edge[name]) for name in _OF_AN_EDGE]) for edge in edges if edge[_GRAIN] == field)
    names = (_plain(targets[target][name]) for name in _OF_A_DATASET)
    head = json.dumps([target[1:-1], *names, _short(edges[0][_METHOD]), len(lines) < len(edges)])
    return "\n".join([head, *lines, ""])


def _plain(value: str) -> str:
    """The text of a literal. Oxigraph escapes it as JSON does."""
    return str(json.loads(value[: value.rindex('"') + 1], strict=False))


def _short(value: str) -> str:
    return _FLAGS.get(value) or value[1:-1].removeprefix(_ENDPOINT).removeprefix(LIN)


def _quad(dataset: str, edge_set: str, text: str) -> str:
    return f"GRAPH <{OUTLINES}> {{ {dataset} {edge_set} {literal(text)} }}\n"
