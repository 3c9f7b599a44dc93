"""The logged writes that bear on some contents, and that no run made and no steward has vouched for."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

from kg.model.grouping import reachable
from kg.model.references import DatasetReference
from kg.model.runs import Run
from kg.questions.graph import Graph
from kg.questions.logs.spread import Sought, Spreads
from kg.questions.logs.unjoined import Logs, Unjoined
from kg.questions.walk.hops import Place
from kg.questions.walk.order import BEGINNING, END, Certainty, Instant, Span
from kg.questions.walk.timeline import Contents, Read, Timeline


def feeders(graph: Graph, datasets: set[DatasetReference]) -> Iterator[DatasetReference]:
    """With the other names of their tables, under which a walk may meet them."""
    naming = graph.naming
    yield from map(graph.preferred, graph.load(DatasetReference, "feeders", "source", target=graph.by_iri(datasets)))
    for dataset in datasets:
        yield from naming.shared_names(dataset)
        yield from (graph.preferred(place) for _, place in naming.shared.get(dataset, ()))
    yield from (new for old, new in graph.moves if old in datasets)


def look_at(graph: Graph, dataset: DatasetReference, snapshot: str | None, at: datetime | None) -> Instant | None:
    """The time of some contents. None where it is not known, and any time must count."""
    if snapshot is not None and (made := Timeline(graph).version(dataset, Read(None, snapshot))):
        return Instant.after(made)
    return Instant(at, at) if at else None


def reaching(graph: Graph, wanted: Collection[Sought]) -> list[Unjoined]:
    """The writes of which these places hold something, each at its time."""
    logs = graph.shared(Logs)
    if not logs.show_any:
        return []
    above = reachable({place.dataset for place, _ in wanted}, lambda datasets: feeders(graph, datasets))
    spreads = graph.shared(Spreads)
    return [each for each in logs.into(above) if spreads.of(each).among(wanted)]


def altering(graph: Graph, datasets: Iterable[DatasetReference], makers: Collection[str]) -> list[Unjoined]:
    """The writes into some tables that fell on what these attempts had left there, or may have."""
    logs, timeline = graph.shared(Logs), Timeline(graph)

    def falls_on_theirs(unjoined: Unjoined) -> bool:
        dataset, moment = logs.target(unjoined), unjoined.span.begun
        earlier = timeline.writes.between(dataset, timeline.horizon(dataset, moment), moment)
        theirs, read = (write for write in earlier if write.producer in makers), Read(Span(moment, moment))
        return any(timeline.saw(Contents(write), read).certainty >= Certainty.POSSIBLE for write in theirs)

    return list(filter(falls_on_theirs, logs.into(datasets)))


def unplaced(graph: Graph, dataset: DatasetReference) -> list[Unjoined]:
    """What the walk has no write for, and may have written a table: unfinished transactions, and unseen calls."""
    logs = graph.shared(Logs)
    unseen = (each for each in logs.unseen if each.is_unexplained and each.activity.id.startswith(dataset.namespace))
    return [*(each for each in logs.into([dataset]) if not each.record.certain), *unseen]


def in_the_way(
    graph: Graph, datasets: Collection[DatasetReference], run: Run, attempts: Collection[str]
) -> list[Unjoined]:
    """The logged writes that a run's perimeter does not account for, on the tables on its way to a target."""
    logs = graph.shared(Logs)
    if not logs.show_any:
        return []
    span, spreads = Span(run.started_at or BEGINNING, run.ended_at or END), graph.shared(Spreads)
    calls = (each for dataset in datasets for each in unplaced(graph, dataset) if each.record.reason)
    found = [each for each in calls if each.span.ended >= span.begun]
    for each in logs.into(datasets):
        is_during = span.begun <= each.span.ended and each.span.begun <= span.ended
        was_there = spreads.of(each).is_in(Place(logs.target(each)), Instant(span.ended, span.ended))
        found += [each] if is_during or (each.is_unexplained and was_there) else []
    return list(dict.fromkeys([*found, *altering(graph, datasets, attempts)]))


def in_words(unjoined: Unjoined) -> str:
    record = unjoined.record
    kind = "an unexplained" if unjoined.is_unexplained else "a correction's"
    table = f" on {record.logged_target.name}" if record.logged_target else ""
    return f"the log shows {kind} {record.operation}{table} by {record.account} ({record.id})"
