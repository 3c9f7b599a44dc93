"""The current hops, for a walk downstream by columns whose answer shows no assertion.

It may cross a whole estate. So it takes shared edges from the index's outlines, and leaves their evidence unread.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyoxigraph as ox

from kg.index import querylib
from kg.index.embedded import EmbeddedIndex
from kg.index.fetching import fetch
from kg.index.members import LastUse, Members
from kg.index.outlines import Outline
from kg.model.assertions import LineageAssertion
from kg.model.codes import CaptureMethod, EvidenceKind, Granularity
from kg.model.edgesets import GROUP, AssertionGroup, shared_edge
from kg.model.record import key_part
from kg.model.references import THIS_PROGRAM, DatasetReference, Endpoint, Evidence
from kg.questions.graph import Graph
from kg.questions.walk.hops import CurrentHops, Direction, Place, with_own_hops
from kg.questions.walk.steps import FIELDS
from kg.rdf.decoding import decoded_properties
from kg.rdf.encoding import property_term
from kg.rdf.ontology import code_term

_EVIDENCE = f"urn:lineage-kg:{Evidence.KIND}:"
_UNREAD = {property_term(name)[1:-1] for name in ("id_starts", "logic_digest", "edge_set", "confidence")}


def unshown_hops(graph: Graph) -> CurrentHops:
    """A name that stood for several places splits its hops, and for that their assertions are read in any case."""
    if (index := graph.records.recent.index_with_lists) and not graph.naming.shared:
        return OutlinedHops(graph, index)
    return CurrentHops(graph)


def _sketch(index: EmbeddedIndex, subjects: Collection[str]) -> Iterator[Any]:
    wanted = tuple(iri for iri in decoded_properties(AssertionGroup) if iri not in _UNREAD)
    yield from querylib.properties(index, [iri for iri in subjects if iri.startswith(GROUP)], wanted)
    yield from fetch(index, [iri for iri in subjects if not iri.startswith((GROUP, _EVIDENCE))])


class OutlinedHops(CurrentHops):
    """The record of a hop from a column has its true id, but only links to its evidence, and no confidence or logic."""

    def __init__(self, graph: Graph, index: EmbeddedIndex) -> None:
        super().__init__(graph)
        self._index, self._sketches = index, Members(index, partial(_sketch, index))
        self._is_code = ox.NamedNode(property_term("kind")[1:-1]), ox.NamedNode(code_term(EvidenceKind.CODE)[1:-1])
        self._outlines: dict[str, list[Outline]] = {}
        self._last: dict[str, list[tuple[AssertionGroup, int]]] = {}
        """For each edge set, the last groups to use it, each with the number that have."""

    def _read_from(self, names: Collection[str]) -> None:
        """The outlines at some datasets, with the last uses of their sets."""
        new = [name for name in names if name not in self._outlines]
        found = self._index.outlines.read(new)
        self._outlines.update((name, found[name]) for name in new)
        targets = {o.edge_set: o.target for name in new for o in found[name] if o.edge_set not in self._last}
        self._graph.records.know(targets.values())
        rows = list(querylib.select(self._index, "groups/last-uses", set=targets))
        groups = self._sketches.load(AssertionGroup, [row["group"].value for row in rows])
        for row, group in zip(rows, groups, strict=True):
            self._last.setdefault(row["set"].value, []).append((group, int(row["seen"].value)))

    def _shared_at(
        self, places: Collection[Place], direction: Direction, grains: Sequence[Granularity]
    ) -> Iterable[tuple[str, LineageAssertion, int]]:
        if direction is Direction.UP or grains != FIELDS:
            return super()._shared_at(places, direction, grains)
        tables = {place for place in places if place.column is None}
        # The hops of a whole table include those of its columns, and each must count once.
        columns = [place for place in places if Place(place.dataset) not in tables]
        sources = [name.at(column=place.column) for place in columns for name in self._graph.names(place.dataset)]
        return [*super()._shared_at(tables, direction, grains), *self._sketches.hops(list(self._uses(sources)))]

    def _uses(self, sources: Sequence[Endpoint]) -> Iterator[LastUse]:
        self._read_from({source.dataset.iri for source in sources})
        found = [(s, o, edge) for s in sources for o in self._outlines[s.dataset.iri] for edge in o.edges_from(s.iri)]
        # Most columns keep their name, and the IRI of such a target says so with no looking up.
        same = (outline.target.at(column=source.field_name) for source, outline, _ in found)
        targets: dict[str, Endpoint] = {end.iri: end for end in same}
        others = self._graph.records.load(Endpoint, {edge.target for *_, edge in found} - targets.keys())
        targets.update((end.iri, end) for end in others)
        for source, outline, (target, mode, subtype, masking) in found:
            edge = shared_edge(source, targets[target], mode, subtype, outline.method, masking)
            self._sketches.know([edge])
            for group, seen in self._last[outline.edge_set]:
                yield LastUse(edge.of_hop, edge.iri, outline.edge_set, group.iri, seen)

    def only_parsed(self, datasets: Collection[DatasetReference]) -> dict[DatasetReference, bool]:
        """Those whose every edge to a whole table is our own parse, with no gap. Edges between columns then say all.

        With each, whether it has any such edge.
        """
        graph = self._graph
        names = graph.by_iri(set(datasets).difference(*graph.moves))
        self._read_from(names)
        coarse = [(names[iri], o) for iri in names for o in self._outlines[iri] if o.has_coarse_edges]
        targets = graph.by_iri(outline.target for _, outline in coarse)
        gaps = graph.repeats("unparsed-tables", targets)
        unparsed = {targets[said["owner"]] for said, _, _ in gaps}
        sets = {outline.edge_set: outline for _, outline in coarse}
        sound = {iri for iri, o in sets.items() if targets[o.target.iri] not in unparsed and self._is_our_parse(o)}
        doubtful = {names[iri] for iri in with_own_hops(graph, names)}
        doubtful.update(dataset for dataset, outline in coarse if outline.edge_set not in sound)
        leading_on = {dataset for dataset, _ in coarse}
        return {dataset: dataset in leading_on for dataset in set(names.values()) - doubtful}

    def _is_our_parse(self, outline: Outline) -> bool:
        """As `is_our_parse` would say of each of its hops."""
        return outline.method is CaptureMethod.PARSED and all(
            group.captured_by == THIS_PROGRAM
            and any(ox.Quad(ox.NamedNode(key_part(e)), *self._is_code) in self._index.oxigraph for e in group.evidence)
            for group, _ in self._last[outline.edge_set]
        )
