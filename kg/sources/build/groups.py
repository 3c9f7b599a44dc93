"""Gathers the edges of a piece of work into groups, which a store keeps without repeating the edges."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from kg.model.assertions import LineageAssertion, hop_iri
from kg.model.codes import CaptureMethod, Relation
from kg.model.digests import Id
from kg.model.edgesets import AssertionGroup, Grouped, SharedEdge, shared_edge
from kg.model.references import Endpoint
from kg.sources.build.edges import assertion
from kg.sources.facts import Edge

Made = Grouped | LineageAssertion


class MadeHop(NamedTuple):
    iri: Id
    source: Endpoint
    target: Endpoint


def gathered(edges: Iterable[Edge]) -> Iterator[Made]:
    """Edges into one target that differ only in their link are one group. An edge that fits none is an assertion."""
    # Comparing neighbours is cheaper than hashing each edge's evidence.
    alike: dict[tuple[object, ...], list[Edge]] = defaultdict(list)
    for rest, neighbours in groupby(edges, _all_but_the_link):
        alike[rest] += neighbours
    for same in alike.values():
        found = _group(same) if all(map(_factors, same)) else None
        yield from [found] if found else map(assertion, same)


def made_hops(made: Iterable[Made]) -> Iterator[MadeHop]:
    for record in made:
        if isinstance(record, Grouped):
            yield from (MadeHop(edge.of_hop, edge.hop_from, edge.hop_to) for edge in record.edges.values())
        else:
            yield MadeHop(Id(hop_iri(record)), record.source, record.target)


def _all_but_the_link(edge: Edge) -> tuple[object, ...]:
    target = edge.link.target
    return edge.produced_by, target.dataset.iri, target.snapshot, *edge[2:]


def _factors(edge: Edge) -> bool:
    """A shared edge has no place for a person's work, a predecessor, or a schema master's id of a column."""
    plain = edge.relation is Relation.DEPENDS_ON and not (edge.manual or edge.supersedes)
    ends = edge.link.source.field_id_derived, edge.link.target.field_id_derived
    return plain and edge.capture_method is not CaptureMethod.MANUAL and False not in ends


def _group(edges: Sequence[Edge]) -> Grouped | None:
    """None where two snapshots of a source were read, or where two edges would have one id."""
    first, target = edges[0], edges[0].link.target
    read = {(edge.link.source.dataset.iri, edge.link.source.snapshot): edge.link.source for edge in edges}
    if len(read) > len({dataset for dataset, _ in read}):
        return None
    group = AssertionGroup(
        produced_by=first.produced_by,
        confidence=first.confidence,
        captured_by=first.captured_by,
        occurred_at=first.occurred_at,
        not_before=first.not_before,
        logic_digest=first.logic_digest,
        inference_rule=first.inference_rule,
        source_pin=tuple(end.dataset.at(end.snapshot) for end in read.values() if end.snapshot is not None),
        target_pin=None if target.snapshot is None else target.dataset.at(target.snapshot),
    )
    found = Grouped.of(group.citing(first.evidence), [_shared(edge) for edge in edges])
    return found if len(found.edges) == len(edges) else None


def _shared(edge: Edge) -> SharedEdge:
    link = edge.link
    ends = link.source.unpinned(), link.target.unpinned()
    return shared_edge(*ends, link.mode, link.subtype, edge.capture_method, link.masking)
