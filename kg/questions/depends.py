"""`kg depends`: yes needs an evidenced path, no needs a closed perimeter, and all else is unknown."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Literal

from kg.errors import KgError
from kg.model.assertions import CaptureGap, LineageAssertion
from kg.model.codes import CaptureMethod, Cause, Effect
from kg.model.grouping import reachable
from kg.model.perimeters import StandingPerimeter
from kg.model.references import DatasetReference
from kg.model.results import OPTIONAL, Result
from kg.questions import foreign
from kg.questions.answers import Edge, Gap, Ref
from kg.questions.assumptions import absent, assumptions, doubt, ending
from kg.questions.closure import Closure, closure
from kg.questions.edges import present
from kg.questions.gap_finder import GapFinder, in_order
from kg.questions.graph import Graph
from kg.questions.intent import intended_hops, intended_tables_upstream
from kg.questions.leads import Between, LeadKind, Route
from kg.questions.remedies import Remedy, for_a_no, for_a_no_in_run
from kg.questions.scope import RunScope
from kg.questions.standing.closing import Grounds, PerimeterRevision
from kg.questions.standing.enclosure import UNSEEN_MEANS, Enclosure, enclosure
from kg.questions.standing.makers import find_standing
from kg.questions.standing.retractions import retractions_between
from kg.questions.walk.hops import CurrentHops, Direction, Hop, JoinedHops, ListedHops, Listing, Place, fold
from kg.questions.walk.order import NOW, Certainty, Instant
from kg.questions.walk.paths import Paths
from kg.questions.walk.routes import Routes
from kg.questions.walk.steps import DATASETS, FIELDS
from kg.questions.walk.timeline import Junction, Timeline
from kg.questions.walk.trails import Arrival
from kg.questions.walk.writes import Write
from kg.rdf.ontology import code_term, facts

_SETTLES: dict[LeadKind, str] = {
    "declared": "capture the step that makes {target} from {source}: so far it is only declared",
    "inferred": "capture the step that makes {target} from {source}: so far it is only inferred",
    "intended": "ingest a run of the component that is meant to make {target} from {source}",
    "other-grain": "capture lineage at the grain of the question for the step that makes {target}",
    "out-of-time-order": "ingest runs in which each step on the lead reads what the step before it wrote",
    "uncertain": "report the SQL, the exact times or the table versions of the steps on the lead",
    "look-alike": "record an alias, if the names on the lead are one place",
}


@dataclass(frozen=True)
class Lead(Edge):
    """A path that suggests a dependency, and does not prove one. Its own fields are those of its weakest edge."""

    kind: LeadKind
    path: tuple[Edge, ...]
    reason: str | None = field(default=None, metadata=OPTIONAL)
    """What keeps it from being evidence, where its kind does not say all."""


@dataclass(frozen=True)
class Dependency(Result):
    verdict: Literal["yes", "no", "unknown"]
    reason: str
    target: Ref
    source: Ref
    path: tuple[Edge, ...] = ()
    """From the source to the target."""
    leads: tuple[Lead, ...] = ()
    gaps: tuple[Gap, ...] = ()
    perimeter: PerimeterRevision | None = None
    inputs: tuple[Ref, ...] = ()
    """With a no: the run's inputs, or a standing perimeter's points of entry. Their ancestry is not covered."""
    settle: tuple[str, ...] = ()
    """With an unknown: what would settle it."""
    current: bool | None = None
    """With a yes: whether it still holds after the last recorded write. None where that is not known."""
    assumptions: tuple[str, ...] = ()
    """What the verdict takes for granted."""
    ended_at: datetime | None = field(default=None, metadata=OPTIONAL)
    """With a yes that no longer holds: since when."""
    rests_on: Grounds | None = field(default=None, metadata=OPTIONAL)
    """With a no within a standing perimeter."""
    obstacle: str | None = field(default=None, metadata=OPTIONAL)
    """With an unknown within a standing perimeter: the first thing in the way of a no."""
    ask_again: tuple[Remedy, ...] = ()
    """The steps of `settle` that name a run or a perimeter, each with its id."""


def depends(
    graph: Graph,
    target: Place,
    source: Place,
    run: str | None,
    look: Instant | None = None,
    perimeter: str | None = None,
) -> Dependency:
    if run is not None and perimeter is not None:
        raise KgError("give a run or a standing perimeter. A run has the perimeter that a standing one issues anyway.")
    # A hop keeps the history that was read of it, which decides the path that is found first. So these are not shared.
    ask = partial(_answer, graph, CurrentHops(graph), target, source, look)
    found = ask(run, perimeter)
    if found.verdict != "unknown" or found.leads or perimeter is not None:
        return found
    made = graph.naming.meant(target.dataset, look.ended if look else None)
    [grain] = DATASETS if target.column is None and source.column is None else FIELDS
    if run is None:
        steps = for_a_no(graph, made, grain, look, ask)
    else:
        steps = (for_a_no_in_run(graph, RunScope(graph, run), made, grain, look),)
    again = tuple(step for step in steps if step.run or step.perimeter)
    return replace(found, settle=(*found.settle, *(step.text for step in steps)), ask_again=again)


def _answer(
    graph: Graph,
    hops: CurrentHops,
    target: Place,
    source: Place,
    look: Instant | None,
    run: str | None,
    perimeter: str | None,
) -> Dependency:
    """A name may have stood for several places. Any of them can give a yes, and a no must hold for every source."""
    naming, standing = graph.naming, None if perimeter is None else find_standing(graph, perimeter)
    targets = [naming.meant(target.dataset, look.ended)] if look else naming.places(target.dataset)
    sources = naming.places(source.dataset)
    graph.check_column(targets[0], target.column)
    graph.check_column(sources[0], source.column)
    scope = RunScope(graph, run) if run is not None else None

    def answer(made: DatasetReference) -> Dependency:
        ends = ((Place(made, target.column), Place(used, source.column)) for used in sources)
        found = min((_Question(graph, hops, *pair, scope, look).answer(standing) for pair in ends), key=_precedence)
        if found.verdict == "yes" and found.current is not False and made != naming.meant(target.dataset):
            since, place = next(p for p in naming.shared[target.dataset] if p[0] > _since(graph, target.dataset, made))
            moved = f"; it no longer holds: {target.dataset.name} came to stand for {place.name}"
            return replace(found, reason=found.reason.partition(";")[0] + moved, current=False, ended_at=since)
        return found

    return min(map(answer, targets), key=_precedence)


def _since(graph: Graph, name: DatasetReference, place: DatasetReference) -> datetime:
    return max(since for since, other in graph.naming.shared[name] if graph.preferred(other) == place)


def _precedence(answer: Dependency) -> tuple[int, bool, bool]:
    return ("yes", "unknown", "no").index(answer.verdict), not answer.current, not answer.leads


class _Question:
    def __init__(
        self,
        graph: Graph,
        hops: CurrentHops,
        target: Place,
        source: Place,
        scope: RunScope | None,
        look: Instant | None,
    ) -> None:
        self._graph, self._scope, self._look, self._timeline = graph, scope, look, Timeline(graph)
        self._current = hops
        self._target, self._refs = target, (Ref.of(target.at()), Ref.of(source.at()))
        renamed, rename = (target, None) if scope else self._timeline.successor(target, look or NOW)
        targets = [renamed] if look else list(dict.fromkeys([target, renamed]))
        grains = DATASETS if target.column is None and source.column is None else FIELDS
        self._between = Between(graph, scope.through_views if scope else hops, targets, source, grains, rename)
        self._renamed = [f"{target.dataset.name} has been renamed to {renamed.dataset.name}"] * (renamed != target)

    def answer(self, standing: StandingPerimeter | None = None) -> Dependency:
        between, scope, look = self._between, self._scope, self._look
        upstream = between.upstream()
        paths = Paths(self._timeline, between.from_source(upstream), least=Certainty.POSSIBLE)
        ends = between.ends(paths, look or NOW)
        proven = [(held, end) for held, end in ends if paths.held_at(end, look).certainty is Certainty.SURE]
        if proven:
            today = between.ends(paths, NOW) if look and look != NOW else ends
            return self._yes(paths, proven, today, self._unfollowed(upstream))
        if not (scope or look) and (earlier := self._while_renamed()):
            return earlier
        enclosed = enclosure(self._graph, standing, [between.source], self._target, look) if standing else None
        if enclosed and not enclosed.obstacle:
            return self._ruled_out(enclosed)
        if scope:
            claims = ListedHops(self._graph, self._unscoped_claims())
            between = replace(between, hops=JoinedHops(scope.through_views, claims))
        intent = replace(between, hops=self._intent())
        leads = [self._lead(route) for route in (*between.leads(look), *list(intent.by_names())[:1])]
        closed = closure(self._graph, scope, between.targets[0], between.grains) if scope else None
        if scope and closed and closed.perimeter and not leads:
            obstacles = tuple(self._beyond_edges(scope, closed))
            closed = Closure(None, obstacles) if obstacles else closed
            if closed.perimeter:
                held = PerimeterRevision(closed.perimeter.id, closed.perimeter.revision)
                reason = (
                    f"run {scope.run.id} did not use it, by the closed perimeter {held.id}, revision {held.revision}"
                )
                pair = [between.source.dataset], between.targets[0].dataset
                notes = (*self._reached_inputs(closed), *retractions_between(self._graph, *pair, scope), UNSEEN_MEANS)
                return Dependency("no", reason, *self._refs, perimeter=held, inputs=closed.inputs, assumptions=notes)
        unknown = self._unknown(upstream, leads, closed.obstacles if closed else None)
        if standing and enclosed and (obstacle := enclosed.obstacle):
            reason = f"no evidenced path{f' {look}' if look else ''}, and perimeter {standing.id} does not rule one out"
            settle = (f"for a no, {obstacle.remedy}",)
            return replace(unknown, reason=f"{reason}: {obstacle.reason}", settle=settle, obstacle=obstacle.reason)
        return unknown

    def _unfollowed(self, upstream: Routes) -> list[str]:
        return foreign.unfollowed(self._graph, (place.dataset for place in (self._between.source, *upstream.depths)))

    def _intent(self) -> Listing:
        definitions = self._scope.definitions if self._scope else None
        if self._between.grains == FIELDS:
            return intended_hops(self._graph, definitions)
        return intended_tables_upstream(self._graph, (place.dataset for place in self._between.targets), definitions)

    def _ruled_out(self, enclosed: Enclosure) -> Dependency:
        held, when = enclosed.perimeters[0], f" {self._look}" if self._look else ""
        return Dependency(
            "no",
            f"nothing of it reached the target{when}, by the standing perimeter {held.id}, revision {held.revision}",
            *self._refs,
            perimeter=held,
            inputs=enclosed.entries,
            assumptions=(*self._renamed, *enclosed.assumptions),
            rests_on=Grounds(enclosed.perimeters, enclosed.runs),
        )

    def _while_renamed(self) -> Dependency | None:
        """A yes from a time when the name found a renamed table, which has since been dropped, or lost that name."""
        graph, timeline, (target, *_) = self._graph, self._timeline, self._between.targets
        later = reachable([target.dataset], lambda names: (new for old, new in graph.moves if old in names))
        for place in (target._replace(dataset=name) for name in sorted(later - {target.dataset}, key=lambda n: n.iri)):
            paths = Paths(timeline, replace(self._between, targets=[place]).from_source())
            arrivals = paths.every()
            for look in (Instant.after(arrival.transfer.write) for arrival in arrivals if arrival.step.to == place):
                if timeline.successor(target, look)[0] == place:
                    found = _Question(graph, self._current, target, self._between.source, None, look).answer()
                    if found.verdict == "yes":
                        return replace(found, reason=found.reason.partition(";")[0], current=None, ended_at=None)
        return None

    def _yes(
        self,
        paths: Paths,
        proven: list[tuple[Junction, Arrival]],
        today: list[tuple[Junction, Arrival]],
        unfollowed: list[str],
    ) -> Dependency:
        """`today` are the paths into the target, with whether it still holds what they brought, the surest first."""
        graph, (held, last) = self._graph, today[0]
        end, current, since, ended_at = proven[0][1], None, "", None
        if held.certainty is Certainty.SURE:
            current = True
        elif held.certainty is Certainty.POSSIBLE:
            why = doubt(graph, held, last) if held.ender else "only a weaker path leads to what it holds now"
            since = f"; whether it still holds is not known: {why}"
        elif cut := [
            (junction.ender, arrival) for junction, arrival in today if junction.ender and not arrival.transfer.moving
        ]:
            ender, latest = max(cut, key=lambda pair: (pair[1].certainty, pair[0].ended))
            current, ended_at, since = False, ender.ended, f"; it no longer holds: {ending(graph, ender)}"
            end = end if self._look else latest
            if failed := self._failed_last():
                current, ended_at = None, None
                since = f"; whether it still holds is not known: {ending(graph, failed, sure=False)}"
            elif unfollowed or self._is_unresolved_since(ender):
                current, ended_at = None, None
                since = f"; whether it still holds is not known: {ending(graph, ender)}, and that lineage has gaps"
        path = end.path()
        edges = graph.records.load(LineageAssertion, [arrival.transfer.sighting.edge for arrival in path])
        within = f" in run {self._scope.run.id}" if self._scope else ""
        reason = f"an evidenced path of {len(edges)} hop{'s' if len(edges) > 1 else ''}{within}"
        on_way = [place.at() for arrival in path for place in (arrival.step.near, arrival.step.to)]
        assumed = assumptions(paths, [end], self._look or (NOW if current and not self._scope else None))
        lasting = (text for text in assumptions(paths, [last], NOW) if text not in assumed) if current else ()
        return Dependency(
            "yes",
            reason + (f", {self._look}" if self._look and self._look != NOW else "") + since,
            *self._refs,
            path=tuple(present(graph, edges)),
            gaps=GapFinder(graph, Direction.UP, self._scope).conflicts(on_way),
            current=current,
            assumptions=(*self._renamed, *assumed, *(f"for it to hold now, {text}" for text in lasting), *unfollowed),
            ended_at=ended_at,
        )

    def _is_unresolved_since(self, ender: Write) -> bool:
        """Whether SQL that was not fully followed has filled the target since, and so may have read the source."""
        target = self._between.targets[-1].dataset
        if not self._graph.repeats("unparsed-tables", self._graph.by_iri([target])):
            return False
        makers = {write.record.written_by for write in self._timeline.since(target, ender.ended)}
        gaps = (
            gap for gap in self._graph.linking(CaptureGap, "produced_by", makers) if gap.cause is Cause.UNPARSED_CODE
        )
        return any(target in map(self._graph.preferred, gap.upstream_of) for gap in gaps)

    def _failed_last(self) -> Write | None:
        """A script that failed midway has no edges, but its first statements may have brought the source back."""
        target = self._between.targets[-1].dataset
        last = self._timeline.last_before(target, NOW)
        if last is None or last.record.certain:
            return None
        return None if last in self._timeline.writes.successful(target, last.ended) else last

    def _in_any_run(self, target: Place) -> Between:
        return replace(self._between, hops=CurrentHops(self._graph), targets=[target])

    def _beyond_edges(self, scope: RunScope, closed: Closure) -> Iterator[str]:
        """Ways in which a run can bring the source into the target, and leave no path between their names."""
        writes, source, target = self._timeline.writes, self._between.source, self._between.targets[0]

        def own(dataset: DatasetReference) -> list[Write]:
            return [write for write in writes.into(dataset, scope.span.begun) if write.producer in scope.attempts]

        for dataset in closed.written:
            # A run that says OVERWRITE may have replaced one partition, and kept what the source put in the others.
            partial = any(write.effect is Effect.REPLACE and not write.record.certain for write in own(dataset))
            if partial and any(self._in_any_run(Place(dataset)).by_names()):
                yield f"its overwrite of {dataset.name} may have left earlier contents from the source"
        if source.dataset == target.dataset and any(write.in_place for write in own(target.dataset)):
            yield f"it renamed {target.dataset.name}, and both names stand for that one table"
        on_way = {write.producer for dataset in closed.written for write in own(dataset)}
        for dataset in dict.fromkeys([source.dataset, target.dataset]):
            if any(write.record.passing and write.producer in on_way for write in own(dataset)):
                yield f"a script made {dataset.name} and dropped or renamed it, and such a table has no edges"

    def _reached_inputs(self, closed: Closure) -> Iterator[str]:
        source = self._between.source
        for dataset in dict.fromkeys(closed.entries):
            if dataset != source.dataset and any(self._in_any_run(Place(dataset)).by_names()):
                yield f"outside this run, edges lead from {self._refs[1]} to its input {dataset.name}"

    def _unscoped_claims(self) -> list[Hop]:
        """The edges of declarations and harvests. They belong to no run, so they are leads in every run."""
        methods = [code_term(method)[1:-1] for method in CaptureMethod if not facts(method).evidenced]
        activities = {row["activity"].value for row in self._graph.rows("claiming-activities", method=methods)}
        claims = [edge.iri for edge in self._graph.linking(LineageAssertion, "produced_by", activities)]
        current = self._graph.load(LineageAssertion, "hop-of", "edge", edge=claims)
        return [hop for hop in fold(current) if not hop.evidenced]

    def _lead(self, route: Route) -> Lead:
        edges = tuple(present(self._graph, route.edges))
        weak = [edge for edge in edges if edge.capture_method == route.kind]
        weak += [edge for edge in edges if edge.granularity not in self._between.grains]
        return Lead(**vars(weak[0] if weak else edges[-1]), kind=route.kind, path=edges, reason=route.reason)

    def _unknown(self, upstream: Routes, leads: list[Lead], obstacles: tuple[str, ...] | None) -> Dependency:
        graph, target, look = self._graph, self._between.targets[-1], self._look
        finder = GapFinder(graph, Direction.UP, self._scope)
        gaps = list(finder.gaps([place.at() for place in upstream.depths], [p.at() for p in upstream.dead_ends]))
        gaps += finder.changes_of_grain((step.near.at(), step) for step in upstream.all_steps)
        if leads:
            gaps += (gap for gap in finder.gaps([self._between.source.dataset.at()]) if gap.cause is Cause.BOUNDARY)
        settle = [
            _SETTLES[lead.kind].format(target=lead.target, source=lead.source)
            for lead in leads
            if lead.kind in _SETTLES
        ]
        if not settle and gaps:
            settle.append("for a yes, capture lineage at a gap, or beyond where the record begins")
        if obstacles is None:
            reason = f"no evidenced path{f' {look}' if look else ''}, and no closed perimeter rules one out"
        else:
            reason = "no evidenced path in this run, and " + ("; ".join(obstacles) or "a lead keeps it open")
        if (look or target.column) and (gone := self._timeline.absence(target, look or NOW)):
            reason += f"; {absent(graph, gone, target.column)}"
        return Dependency(
            "unknown",
            reason,
            *self._refs,
            leads=tuple(leads),
            gaps=in_order(gaps),
            settle=tuple(settle),
            assumptions=(*self._renamed, *self._unfollowed(upstream)),
        )
