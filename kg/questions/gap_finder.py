"""What cannot be seen at the places that a walk reached, each with its cause."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from kg.index import querylib
from kg.index.series import Series
from kg.model.assertions import LineageAssertion, Tombstone
from kg.model.codes import Cause
from kg.model.perimeters import AnyPerimeter, OpaqueSegment, Perimeter, StandingPerimeter
from kg.model.perimeters import Gap as RegisteredGap
from kg.model.references import DatasetReference, Endpoint
from kg.questions import foreign
from kg.questions.answers import Gap, Ref
from kg.questions.graph import Graph
from kg.questions.names import FILE_SCHEMES
from kg.questions.scope import RunScope
from kg.questions.walk.detail import Across
from kg.questions.walk.hops import Direction
from kg.questions.walk.steps import Step
from kg.rdf.ontology import codes, meaning


def perimeter_revisions(graph: Graph) -> list[AnyPerimeter]:
    """Of both classes, by id and revision."""
    found: list[AnyPerimeter] = [*graph.all(Perimeter), *graph.all(StandingPerimeter)]
    return sorted(found, key=lambda perimeter: (perimeter.id, perimeter.revision))


def current_perimeters(graph: Graph) -> list[AnyPerimeter]:
    """The highest revision of each."""
    revisions = graph.shared(perimeter_revisions)
    return list({perimeter.id: perimeter for perimeter in revisions}.values())


def current_segments(graph: Graph) -> list[OpaqueSegment]:
    """All but those of earlier revisions. The export of a part can have a segment without its standing perimeter."""
    earlier = {p.iri for p in graph.shared(perimeter_revisions)} - {p.iri for p in current_perimeters(graph)}
    return [segment for segment in graph.all(OpaqueSegment) if segment.in_perimeter not in earlier]


def in_order(gaps: Iterable[Gap]) -> tuple[Gap, ...]:
    return tuple(sorted(set(gaps), key=lambda gap: (gap.at.order, gap.cause, gap.reason)))


@dataclass(frozen=True)
class GapFinder:
    graph: Graph
    direction: Direction
    scope: RunScope | None = None

    def gaps(self, places: Collection[Endpoint], dead_ends: Collection[Endpoint] = ()) -> tuple[Gap, ...]:
        """`places` are under their preferred names. `dead_ends` are those from which no edge leads on."""
        datasets = self.graph.by_iri(place.dataset for place in places)
        known = set(datasets.values())
        found = [
            Gap(Ref.of(dataset.at(), self.graph.preferred(dataset)), cause, reason)
            for dataset, cause, reason in (
                *self._declared(),
                *self._captured(datasets),
                *self._erased(),
                *self._disputed_names(),
            )
            if self.graph.preferred(dataset) in known
        ]
        found += self._failed_writes(places) if self._up else self._failed_reads(datasets)
        # A dead end that already has a cause, such as a boundary, gets no second gap.
        explained = {(gap.at.namespace, gap.at.name) for gap in found if gap.cause in _EXPLAINS_A_DEAD_END}
        for dataset in foreign.among(self.graph, known):
            found.append(Gap(Ref.of(dataset.at()), Cause.OTHER, foreign.GAP))
            explained.add((dataset.namespace, dataset.name))
        within = " in this run" if self.scope else ""
        reason = f"nothing is recorded {'upstream' if self._up else 'downstream'} of it{within}"
        found += [
            Gap(Ref.of(place), Cause.NO_LINEAGE_RECORDED, reason + self._lookalikes(place.dataset))
            for place in dead_ends
            if (place.dataset.namespace, place.dataset.name) not in explained
        ]
        return in_order(found)

    def conflicts(self, places: Collection[Endpoint]) -> tuple[Gap, ...]:
        """The attempts on these places whose reports conflict."""
        datasets = self.graph.by_iri(place.dataset for place in places)
        found = (
            (self.graph.preferred(d), why)
            for d, cause, why in self._captured(datasets)
            if cause is Cause.FAILED_ATTEMPT
        )
        return in_order(Gap(Ref.of(d.at()), Cause.FAILED_ATTEMPT, why) for d, why in found if d.iri in datasets)

    def changes_of_grain(self, steps: Iterable[tuple[Endpoint, Step]]) -> Iterator[Gap]:
        """Where a walk by columns went on from a place over an edge between whole tables."""
        for near, step in steps:
            if step.across is Across.UNKNOWN_COLUMNS:
                edge = step.hop.record
                what = "a manual step" if isinstance(edge, LineageAssertion) and edge.manual else "a write"
                ends = f"from {step.hop.source.dataset.name} to {step.hop.target.dataset.name}"
                yield Gap(Ref.of(near), Cause.NO_LINEAGE_RECORDED, f"{what} {ends} does not say which columns it used")
            elif step.across is Across.OTHER_NAME:
                used = " to ".join(end.field_name or end.dataset.name for end in (step.hop.source, step.hop.target))
                yield Gap(Ref.of(near), Cause.OTHER, f"the edge from {used} may be about this column, by another name")

    def _lookalikes(self, dataset: DatasetReference) -> str:
        # Only a path or a URL has other spellings or partitions, so most traces need not list all the datasets.
        groups = (
            self.graph.lookalike_places if "/" in dataset.name or dataset.namespace.startswith(FILE_SCHEMES) else ()
        )
        others = [other for group in groups if dataset in group for other in group]
        names = sorted(f"{o.namespace} {o.name}" for o in others if self.graph.preferred(o) != dataset)
        more = f" or {len(names) - 1} more" if len(names) > 1 else ""
        return f"; it may share its files with {names[0]}{more}" if names else ""

    def _disputed_names(self) -> Iterator[tuple[DatasetReference, Cause, str]]:
        for name, places in self.graph.naming.disputed.items():
            listed = " and ".join(place.name for place in places)
            reason = f"the name {name.name} points at {listed} at the same time, and is taken for none of them"
            yield from ((dataset, Cause.OTHER, reason) for dataset in (name, *places))

    @property
    def _up(self) -> bool:
        return self.direction is Direction.UP

    def _declared(self) -> Iterator[tuple[DatasetReference, Cause, str]]:
        graph = self.graph
        for segment in current_segments(graph):
            reason = segment.reason or meaning(Cause.OPAQUE_SEGMENT)
            yield from ((end, Cause.OPAQUE_SEGMENT, reason) for end in (segment.exit if self._up else segment.entry))
        if not self._up:
            return
        for dataset, node in graph.boundaries.items():
            words = [node.cause.replace("-", " "), *filter(None, [node.reason])]
            if node.kind in ("location", "digest"):
                words.append(f"known only by its {node.kind}, which is weaker than an official id")
            yield dataset, Cause.BOUNDARY, "; ".join(words)
        yield from (self.registered(gap) for gap in graph.all(RegisteredGap) if gap.closed_at is None)

    @staticmethod
    def registered(gap: RegisteredGap) -> tuple[DatasetReference, Cause, str]:
        return gap.upstream_of, gap.cause, f"gap {gap.id}, owned by {gap.owner}: {gap.reason or gap.cause}"

    def _captured(self, datasets: dict[str, DatasetReference]) -> Iterator[tuple[DatasetReference, Cause, str]]:
        side = "upstream_of" if self._up else "downstream_of"
        if self.scope:
            yield from (
                (d, gap.cause, gap.reason)
                for gap in (*self.scope.capture_gaps, *self.scope.gaps_in_views)
                for d in getattr(gap, side)
            )
            return
        for said, _, _ in self.graph.repeats("capture-gaps", datasets):
            if ("isUpstream" in said) == self._up:
                yield datasets[said["owner"]], codes(Cause)[f"<{said['cause']}>"], said["reason"]

    def _erased(self) -> Iterator[tuple[DatasetReference, Cause, str]]:
        for stone in self.graph.all(Tombstone):
            if self._up:
                yield stone.target_dataset, Cause.TOMBSTONE, f"an edge from {stone.source_dataset.name} was erased"
            else:
                yield stone.source_dataset, Cause.TOMBSTONE, f"an edge to {stone.target_dataset.name} was erased"

    def _failed_writes(self, places: Collection[Endpoint]) -> Iterator[Gap]:
        graph = self.graph
        pins = {(place.dataset, place.snapshot) for place in places}
        datasets = graph.by_iri(dataset for dataset, _ in pins)
        counts: Counter[Ref] = Counter()
        for left, number in self._left_behind(datasets).items():
            dataset = graph.preferred(left.dataset)
            # What was left under a snapshot of its own is no part of another snapshot.
            if dataset.iri in datasets and (
                left.snapshot is None or pins & {(dataset, None), (dataset, left.snapshot)}
            ):
                counts[Ref.of(left, dataset)] += number
        for at, number in counts.items():
            yield Gap(at, Cause.FAILED_ATTEMPT, f"{_attempts(number)} that did not succeed may have written to it")

    def _left_behind(self, datasets: Collection[str]) -> dict[Endpoint, int]:
        if self.scope:
            return Counter(write.may_have_written for write in self.scope.possible_writes)
        doubtful = self.graph.records.recent.having(Series.POSSIBLE_WRITES, datasets)
        rows = self.graph.rows("failed-writes", dataset=doubtful)
        counts = {row["endpoint"].value: int(row["writes"].value) for row in rows}
        return {endpoint: counts[endpoint.iri] for endpoint in self.graph.records.load(Endpoint, counts)}

    def _failed_reads(self, datasets: dict[str, DatasetReference]) -> Iterator[Gap]:
        graph, counts = self.graph, Counter[DatasetReference]()
        if self.scope is None:
            for said, seen, _ in graph.repeats("failed-reads", datasets):
                counts[datasets[said["owner"]]] += seen
        else:
            failed = {write.bound_to for write in self.scope.possible_writes}
            rows = querylib.select(graph.store, "repeats/failed-reads", attempt=failed)
            counts.update(datasets[row["owner"].value] for row in rows if row["owner"].value in datasets)
        for dataset, number in counts.items():
            reason = f"{_attempts(number)} that did not succeed read it, and may have written"
            yield Gap(Ref.of(dataset.at()), Cause.FAILED_ATTEMPT, reason)


_EXPLAINS_A_DEAD_END = (Cause.BOUNDARY, Cause.NO_LINEAGE_RECORDED, Cause.TOMBSTONE, Cause.OPAQUE_SEGMENT)


def _attempts(number: int) -> str:
    return "an attempt" if number == 1 else f"{number} attempts"
