"""The edges that await a decision: those without evidence, those whose decision has lapsed, and disputed ones."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from kg.model.assertions import Disagreement, LineageAssertion, StateChange, hop_iri
from kg.model.codes import AssertionState, CaptureMethod
from kg.model.grouping import grouped
from kg.model.references import THIS_PROGRAM, DatasetReference
from kg.questions.answers import Ref
from kg.questions.decided import agents_changes, confirmed_among, ends_of, latest, logic_of
from kg.questions.edges import producers
from kg.questions.graph import Graph
from kg.questions.review.items import Item, Kind, Part, deciding
from kg.questions.standing.feeds import ROWS
from kg.questions.walk.hops import CurrentHops, Direction, Place
from kg.questions.walk.steps import ANY_GRAIN
from kg.rdf.ontology import code_term, facts

_UNEVIDENCED = {CaptureMethod.INFERRED: Kind.INFERRED, CaptureMethod.DECLARED: Kind.DECLARED}
_Decided = tuple[LineageAssertion, StateChange]


class OpenEdges:
    """An edge is judged by its latest assertion, and is listed under one kind only."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._listed: set[str] = set()

    def items(self) -> Iterator[Item]:
        yield from self._lapsed()
        yield from self._disputed()
        yield from self._unevidenced()

    def _into(self, datasets: Iterable[DatasetReference]) -> list[LineageAssertion]:
        """The latest assertion of each edge into some datasets."""
        return self._at({Place(self._graph.preferred(dataset)) for dataset in datasets})

    def _at(self, places: set[Place]) -> list[LineageAssertion]:
        hops = self._graph.shared(CurrentHops).touching(places, Direction.UP, ANY_GRAIN)
        return [hop.record for hop in hops if isinstance(hop.record, LineageAssertion)]

    def _open(self, edges: Sequence[LineageAssertion]) -> list[LineageAssertion]:
        settled = confirmed_among(self._graph, edges) | self._listed
        return [edge for edge in edges if edge.iri not in settled]

    def _tables(self, edge: LineageAssertion) -> tuple[DatasetReference, DatasetReference]:
        return self._graph.preferred(edge.source.dataset), self._graph.preferred(edge.target.dataset)

    def _item(self, kind: Kind, edges: Sequence[LineageAssertion], summary: str, *verbs: str) -> Item:
        self._listed.update(edge.iri for edge in edges)
        parts = tuple(sorted((Part(edge.iri, _in_words(edge)) for edge in edges), key=lambda part: part.text))
        target, since = self._tables(edges[0])[1], latest(edges).occurred_at
        return Item(kind, summary, deciding(parts, *verbs), Ref.of(target.at()), parts, since, touches=(target,))

    @cached_property
    def _decided(self) -> list[_Decided]:
        """What agents decided about edges. The edges of a retracted ingest were ended by this program too."""
        graph = self._graph
        changes = agents_changes(graph, AssertionState.CONFIRMED, AssertionState.RETRACTED)
        edges = {edge.iri: edge for edge in graph.records.load(LineageAssertion, {c.changes for c in changes})}
        endings = (c for c in graph.linking(StateChange, "changes", edges) if c.state is AssertionState.RETRACTED)
        unsupported = {ending.changes for ending in endings if ending.reported_by == THIS_PROGRAM}
        return [(edges[c.changes], c) for c in changes if c.changes in edges and c.changes not in unsupported]

    def _lapsed(self) -> Iterator[Item]:
        graph, decided = self._graph, grouped(self._decided, lambda pair: ends_of(pair[0]))
        ends = (Place(graph.preferred(e.dataset), None if e.partition else e.field_name or ROWS) for _, e in decided)
        current = [edge for edge in self._at(set(ends)) if ends_of(edge) in decided and not edge.manual]
        last_seen = {hop_iri(edge): edge.occurred_at for edge in current}
        lapsed: list[tuple[LineageAssertion, LineageAssertion, StateChange]] = []
        for edge in self._open(current):
            hop, between = hop_iri(edge), decided[ends_of(edge)]
            # New logic can give the edge another kind. That is another hop, which goes on where the old one stops.
            earlier = [pair for pair in between if hop_iri(pair[0]) == hop] or [
                (old, change)
                for old, change in between
                if old.capture_method is edge.capture_method
                and old.logic_digest != edge.logic_digest
                and last_seen.get(hop_iri(old), old.occurred_at) < edge.occurred_at
                and not self._stood_beside(hop, old)
            ]
            if earlier:
                old, change = max(earlier, key=lambda pair: (pair[0].occurred_at, pair[1].state, pair[1].iri))
                if old.produced_by != edge.produced_by and old.occurred_at <= edge.occurred_at:
                    lapsed.append((edge, old, change))
        logic = logic_of(graph.records, [edge for new, old, _ in lapsed for edge in (new, old)])

        def why(new: LineageAssertion, old: LineageAssertion) -> str:
            if logic[new.iri] == logic[old.iri]:
                return "for an earlier run only"
            return "before its logic changed" if new.logic_digest and old.logic_digest else "as other work stated it"

        alike = grouped(lapsed, lambda x: (*self._tables(x[0]), x[2].state, x[2].reported_by.name, why(x[0], x[1])))
        for (source, target, state, agent, when), own in alike.items():
            edges = [edge for edge, *_ in own]
            summary = f"{_link(edges, source, target)}: {state} by {agent} {when}"
            if state is AssertionState.CONFIRMED:
                yield self._item(Kind.LAPSED_CONFIRMATION, edges, summary, "confirm", "retract")
            else:
                yield self._item(Kind.LAPSED_RETRACTION, edges, f"{summary}, and back now", "retract", "confirm")

    def _stood_beside(self, hop: str, old: LineageAssertion) -> bool:
        """Whether the work that made an assertion made this hop too."""
        return any(row["producer"].value == old.produced_by for row in self._graph.rows("sightings", hop=[hop]))

    def _disputed(self) -> Iterator[Item]:
        """Only one side of a disagreement is an edge. It is settled by deciding on what is recorded in its place."""
        graph = self._graph
        disputed = {repeat.values["owner"] for repeat in graph.repeats("disagreements")}
        targets = graph.records.load(DatasetReference, sorted(disputed))
        into = grouped(self._into(targets), lambda edge: self._tables(edge)[1])
        makers = {edge.produced_by for edges in into.values() for edge in edges}
        retracted = {ends_of(edge) for edge, change in self._decided if change.state is AssertionState.RETRACTED}
        pruned = {target for _, target in retracted}
        found = graph.linking(Disagreement, "produced_by", makers)
        for target, disputes in grouped(found, lambda d: graph.preferred(d.disputed_target.dataset)).items():
            waiting = {edge.iri for edge in self._open(into[target])}
            edges: dict[str, LineageAssertion] = {}
            texts = set()
            for dispute in (d for d in disputes if (d.disputed_source, d.disputed_target) not in retracted):
                made = [edge for edge in into[target] if edge.produced_by == dispute.produced_by]
                own = _standing_for(dispute, made, is_pruned=dispute.disputed_target in pruned)
                if undecided := {str(edge.iri): edge for edge in own if edge.iri in waiting}:
                    edges |= undecided
                    source = Ref.of(dispute.disputed_source) if dispute.disputed_source else dispute.name
                    texts.add(f"{source} -> {Ref.of(dispute.disputed_target)}: {dispute.reason}")
            if edges:
                summary = min(texts) + (f", and {len(texts) - 1} more into {target.name}" if len(texts) > 1 else "")
                yield self._item(Kind.DISAGREEMENT, list(edges.values()), summary, "confirm", "retract")

    def _unevidenced(self) -> Iterator[Item]:
        """One that evidence bears out, between the same two ends, needs nobody's opinion."""
        graph = self._graph
        methods = [code_term(method)[1:-1] for method in _UNEVIDENCED]
        current = self._into(graph.load(DatasetReference, "unevidenced-targets", "target", method=methods))
        shown = {ends_of(edge) for edge in current if facts(edge.capture_method).evidenced}
        waiting = self._open([edge for edge in current if ends_of(edge) not in shown])
        made_by = producers(graph, {edge.produced_by for edge in waiting})
        for (source, target, method), edges in grouped(waiting, lambda e: (*self._tables(e), e.capture_method)).items():
            last = latest(edges)
            names = sorted(cited.name for cited in last.evidence if cited.kind != last.inference_rule)
            maker = made_by[last.produced_by].task or next(iter(names), made_by[last.produced_by].id)
            how = f"inferred by {last.inference_rule}" if last.inference_rule else "declared"
            summary = f"{_link(edges, source, target)}: {how} in {maker}"
            yield self._item(_UNEVIDENCED[method], edges, summary, "confirm", "retract")


def _standing_for(
    dispute: Disagreement, edges: Sequence[LineageAssertion], *, is_pruned: bool
) -> list[LineageAssertion]:
    """The disputed edge if it is recorded, or else those into its column, or else those between whole tables.

    `is_pruned`: a steward has retracted an edge into that column, and so has looked at it already.
    """
    into_column = [edge for edge in edges if edge.target.unpinned() == dispute.disputed_target]
    same = [edge for edge in into_column if edge.source.unpinned() == dispute.disputed_source]
    return same if same or is_pruned else into_column or [edge for edge in edges if edge.source.field_name is None]


def _in_words(edge: LineageAssertion) -> str:
    source, target = map(Ref.of, ends_of(edge))
    kind = [word for word in (edge.dependency_mode, edge.subtype) if word != "unspecified"]
    return f"{source} -> {target} ({', '.join([edge.capture_method, *kind])})"


def _link(edges: Sequence[LineageAssertion], source: DatasetReference, target: DatasetReference) -> str:
    if len(edges) == 1:
        return " -> ".join(str(Ref.of(end)) for end in ends_of(edges[0]))
    return f"{source.name} -> {target.name}, {len(edges)} edges"
