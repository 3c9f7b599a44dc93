"""A trace from one snapshot. It follows equal pins; across a read with no pin it can only infer, and says so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kg.model.assertions import LineageAssertion
from kg.model.codes import Granularity
from kg.model.references import Endpoint
from kg.questions.graph import Graph
from kg.questions.hops import Direction, Hop, Hops, Place, fold, read_history
from kg.questions.walk import Keep, Reach, steps_from
from kg.questions.writes import Writes

_RULE = "inferred: the last write seen before a read with no pin"


class _Visit(NamedTuple):
    place: Place
    snapshot: str | None
    via: LineageAssertion | None
    evidenced: bool

    @property
    def endpoint(self) -> Endpoint:
        return self.place.dataset.at(self.snapshot, self.place.column)


@dataclass(frozen=True)
class SnapshotTracer:
    graph: Graph
    hops: Hops
    direction: Direction
    grains: Sequence[Granularity]
    keep: Keep
    writes: Writes

    def walk(self, start: Place, snapshot: str, depth: int | None, *, evidenced_only: bool) -> Reach:
        result = Reach()
        only_inferred: dict[LineageAssertion, bool] = {}
        frontier, level = [_Visit(start, snapshot, None, True)], 0
        seen = set(frontier)
        while frontier:
            steps = steps_from(self.graph, self.hops, {visit.place for visit in frontier}, self.direction, self.grains)
            read_history(self.graph, [hop for found in steps.values() for hop, _ in found])
            following = []
            for visit in frontier:
                result.depths.setdefault(visit.endpoint, level)
                if visit.evidenced:
                    result.evidenced.add(visit.endpoint)
                onward = [(*link, to) for hop, to in steps[visit.place] for link in self._links(visit, hop)]
                if not onward:
                    result.bare.add(visit.endpoint)
                for edge, inferred, to in onward:
                    [hop] = fold([edge])
                    evidenced = visit.evidenced and hop.evidenced and not inferred and self._in_order(visit, edge)
                    if not list(self.keep([hop])) or (evidenced_only and not evidenced):
                        continue
                    if depth is not None and level >= depth:
                        result.truncated = True
                        continue
                    only_inferred[edge] = only_inferred.get(edge, True) and inferred
                    following.append(_Visit(to, hop.far(self.direction).snapshot, edge, evidenced))
                    result.links.add((visit.endpoint, following[-1].endpoint, edge.iri))
            frontier = [visit for visit in dict.fromkeys(following) if visit not in seen]
            seen.update(frontier)
            level += 1
        result.hops = {fold([edge])[0]: _RULE if inferred else None for edge, inferred in only_inferred.items()}
        return result

    def _in_order(self, visit: _Visit, edge: LineageAssertion) -> bool:
        if visit.via is None:
            return True
        write, read = (edge, visit.via) if self.direction is Direction.UP else (visit.via, edge)
        return (write.not_before or write.occurred_at) <= read.occurred_at

    def _links(self, visit: _Visit, hop: Hop) -> Iterator[tuple[LineageAssertion, bool]]:
        """The hop's assertions that continue from a visit, each with whether that is inferred."""
        up = self.direction is Direction.UP
        pins = {s.edge: s.target_snapshot if up else s.source_snapshot for s in hop.sightings}
        candidates = sorted(
            edge for edge, pin in pins.items() if visit.snapshot is None or pin in (None, visit.snapshot)
        )
        for edge in self.graph.records.load(LineageAssertion, candidates):
            if visit.snapshot is not None and pins[edge.iri] == visit.snapshot:
                yield edge, False
            elif self._written_for(visit, edge) if up else self._read_from(visit, edge):
                yield edge, True

    def _written_for(self, visit: _Visit, edge: LineageAssertion) -> bool:
        dataset = visit.place.dataset
        writes = self.writes.into(dataset)
        if edge.target.snapshot is None and not any(write.producer == edge.produced_by for write in writes):
            # A declaration or a harvest speaks of the dataset at any time.
            return True
        if visit.via is None or any(write.snapshot == visit.snapshot is not None for write in writes):
            return False
        last = self.writes.last_before(dataset, visit.via.occurred_at, visit.via.produced_by)
        return last is not None and last.producer == edge.produced_by

    def _read_from(self, visit: _Visit, edge: LineageAssertion) -> bool:
        last = self.writes.last_before(visit.place.dataset, edge.occurred_at, edge.produced_by)
        if last is None:
            return not self.writes.into(visit.place.dataset)
        if visit.snapshot is not None:
            return last.snapshot == visit.snapshot
        return visit.via is not None and last.producer == visit.via.produced_by
