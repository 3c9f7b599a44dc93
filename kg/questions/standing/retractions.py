"""The retractions that a no rests on. But for them, an edge or an alias might lead from the source to the target."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from kg.model.assertions import LineageAssertion, StateChange
from kg.model.codes import AssertionState
from kg.model.datasets import Alias
from kg.model.digests import Id
from kg.model.grouping import grouped, reachable
from kg.model.references import DatasetReference
from kg.model.runs import is_attempt
from kg.questions.answers import Ref
from kg.questions.decided import agents_changes, ends_of, latest, retractions_near, short_ids
from kg.questions.graph import Graph
from kg.questions.scope import RunScope
from kg.questions.standing.feeds import overlap
from kg.questions.standing.outside import Outside
from kg.questions.walk.hops import Place

_NAMED = 5
_Link = tuple[DatasetReference, DatasetReference]


def retractions_between(
    graph: Graph, sources: Collection[DatasetReference], target: DatasetReference, scope: RunScope | None = None
) -> Iterator[str]:
    """In words. It goes by whole tables at any time, so it may name one too many, and never one too few."""
    changes = {found.changes: found for found in agents_changes(graph, AssertionState.RETRACTED)}
    if not changes:
        return
    preferred = graph.preferred
    rewritten = {preferred(write.writes.dataset) for write in scope.writes} if scope else set()

    def is_of_another_run(edge: LineageAssertion) -> bool:
        elsewhere = scope is not None and is_attempt(edge.produced_by) and edge.produced_by not in scope.attempts
        return elsewhere and preferred(edge.target.dataset) in rewritten

    edges = grouped(
        (edge for edge in graph.records.load(LineageAssertion, sorted(changes)) if not is_of_another_run(edge)),
        lambda edge: (preferred(edge.source.dataset), preferred(edge.target.dataset)),
    )
    aliases = {(preferred(a.alias), preferred(a.alias_of)): a for a in graph.records.load(Alias, sorted(changes))}
    on_way = _on_the_way(graph, {*edges, *aliases, *((b, a) for a, b in aliases)}, sources, target)
    for link in sorted(on_way & edges.keys(), key=lambda link: (link[1].name, link[0].name)):
        yield from _in_words(edges[link], changes)
    for (one, other), alias in aliases.items():
        if on_way & {(one, other), (other, one)}:
            yield f"{alias.alias.name} is not {alias.alias_of.name}: {_grounds(changes[alias.iri])}"


def retractions_from(graph: Graph, places: Collection[Place]) -> Iterator[str]:
    """In words: the retracted edges by which the values in some places would have gone further."""
    columns = grouped(places, lambda place: place.dataset)

    def leads_on(edge: LineageAssertion) -> bool:
        return any(overlap(edge.source.field_name, p.column) for p in columns[graph.preferred(edge.source.dataset)])

    return retractions_where(graph, retractions_near(graph, list(columns), ["source"]), leads_on)


def retractions_where(
    graph: Graph, among: Sequence[StateChange], is_wanted: Callable[[LineageAssertion], bool]
) -> Iterator[str]:
    changes = {found.changes: found for found in among}
    edges = filter(is_wanted, graph.records.load(LineageAssertion, sorted(changes)))
    for own in grouped(edges, lambda edge: (edge.source.dataset, edge.target.dataset)).values():
        yield from _in_words(own, changes)


def _in_words(edges: Sequence[LineageAssertion], changes: Mapping[Id, StateChange]) -> Iterator[str]:
    """The edges lie between the same two datasets."""
    for grounds, own in sorted(grouped(edges, lambda edge: _grounds(changes[edge.iri])).items()):
        last = list(map(latest, grouped(own, ends_of).values()))
        named = (" -> ".join(str(Ref.of(end)) for end in ends_of(e)) + f" ({short_ids([e.iri])})" for e in last)
        more = f" and {len(last) - _NAMED} more into {own[0].target.dataset.name}" if len(last) > _NAMED else ""
        yield f"{', '.join(sorted(named)[:_NAMED])}{more} {'is' if len(last) == 1 else 'are'} wrong: {grounds}"


def _grounds(change: StateChange) -> str:
    why = ", ".join(filter(None, [change.reason, *(cited.name for cited in change.evidence)]))
    return f"retracted by {change.reported_by.name}" + (f" ({why})" if why else "")


def _on_the_way(
    graph: Graph, links: set[_Link], sources: Collection[DatasetReference], target: DatasetReference
) -> set[_Link]:
    """The links that would lie between a source and the target, if all of them were put back."""
    outside, into = graph.shared(Outside), grouped(links, lambda link: link[1])

    def upstream(dataset: DatasetReference) -> set[DatasetReference]:
        def feeding(some: set[DatasetReference]) -> Iterator[DatasetReference]:
            yield from outside.feeding(some)
            yield from (source for each in some for source, _ in into.get(each, ()))

        return reachable([dataset], feeding)

    above = upstream(graph.preferred(target))
    return {link for link in links if link[1] in above and not upstream(link[0]).isdisjoint(sources)}
