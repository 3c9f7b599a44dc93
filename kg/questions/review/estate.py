"""What awaits a steward besides edges and writes: overdue gaps, quiet pipelines, and names that may be one table."""

import json
import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low

from kg.model.codes import DefinitionState
from kg.model.datasets import Alias
from kg.model.grouping import grouped
from kg.model.perimeters import Gap
from kg.model.references import DatasetReference
from kg.model.runs import Run
from kg.model.text import some
from kg.model.times import format_time, parse_time
from kg.questions.answers import Ref
from kg.questions.datasets import Lookalikes
from kg.questions.graph import Graph
from kg.questions.recent import latest_runs, latest_times
from kg.questions.review.items import Item, Kind
from kg.questions.scope import RunScope
from kg.questions.standing.outside import Outside
from kg.rdf.ontology import codes

_RESTING = (DefinitionState.PAUSED, DefinitionState.DEPRECATED, DefinitionState.RETIRED)
_RECENT_RUNS = 30
_NAMES_AT_ONCE = 5


def overdue_gaps(graph: Graph, today: datetime) -> Iterator[Item]:
    for gap in graph.all(Gap):
        if gap.closed_at is None and gap.horizon is not None and gap.horizon < today:
            table, named = graph.preferred(gap.upstream_of), gap.upstream_of
            entry = {"id": gap.id, "dataset": named.name, "cause": gap.cause.value, "owner": gap.owner}
            entry |= {"reason": gap.reason} if gap.reason else {}
            entry |= {"horizon": format_time(gap.horizon), "date": format_time(gap.occurred_at or gap.horizon)}
            closing = _authored(named.namespace, "gaps", [entry | {"closed": f"{today:%Y-%m-%d}"}])
            summary = f"gap {gap.id} at {table.name} was due on {gap.horizon:%Y-%m-%d}: {gap.reason or gap.cause}"
            at = Ref.of(table.at())
            yield Item(Kind.OVERDUE_GAP, summary, (closing,), at, (), gap.horizon, (gap.owner,), touches=(table,))


def quiet_pipelines(graph: Graph, today: datetime) -> Iterator[Item]:
    rests = _rests(graph)
    for (namespace, pipeline), times in latest_times(graph, _RECENT_RUNS).items():
        pauses = [later - earlier for earlier, later in pairwise(times)]
        if not pauses or today - times[-1] <= _patience(pauses):
            continue
        runs = (run for number in (1, None) for run in latest_runs(graph, pipeline, number))
        [last] = graph.records.load(Run, [next(run.iri for run in runs if run.namespace == namespace)])
        rested = rests.get((namespace, pipeline))
        if (rested and rested.date() >= times[-1].date()) or today - (last.ended_at or times[-1]) <= _patience(pauses):
            continue
        written = dict.fromkeys(graph.preferred(write.writes.dataset) for write in RunScope(graph, last.id).writes)
        usual = _length(median_low(pauses))
        summary = f"{pipeline} last ran {_length(today - times[-1])} ago, and used to run every {usual}"
        version = {"pipeline": pipeline, "version": f"retired-{today:%Y-%m-%d}", "state": "retired", "agent": "NAME"}
        dated = {**version, "date": f"{today:%Y-%m-%d}", "components": [{"name": pipeline}]}
        commands = "kg ingest ITS_LATEST_RUN", _authored(namespace, "definitions", [dated])
        yield Item(Kind.QUIET_PIPELINE, summary, commands, None, (), times[-1], last.owner, touches=tuple(written))


def _patience(pauses: Sequence[timedelta]) -> timedelta:
    """The longest recent pause allows for weekends. One pause alone is no rhythm, so it is given a week."""
    least = timedelta(hours=1) if len(pauses) > 1 else timedelta(days=7)
    return max(3 * median_low(pauses), 1.5 * max(pauses), least)


def _length(span: timedelta) -> str:
    for unit, seconds in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if span.total_seconds() >= 2 * seconds:
            return f"{round(span.total_seconds() / seconds)} {unit}"
    return f"{span.total_seconds():.0f} seconds"


def _rests(graph: Graph) -> dict[tuple[str, str], datetime]:
    """When each pipeline was last reported to be paused, deprecated or retired, unless it was taken up again."""
    states, last = codes(DefinitionState), dict[tuple[str, str], tuple[datetime, bool]]()
    for row in graph.rows("definition-reports"):
        pipeline = row["namespace"].value, row["pipeline"].value
        report = parse_time(row["occurred"].value), states.get(str(row["reported"])) in _RESTING
        last[pipeline] = max(last.get(pipeline, report), report)
    return {pipeline: time for pipeline, (time, is_resting) in last.items() if is_resting}


def alias_candidates(graph: Graph) -> Iterator[Item]:
    """Those that `kg datasets` shows, and those that can stand in the way of a no. A retracted alias rules one out."""
    judged = {frozenset(map(graph.preferred, (alias.alias, alias.alias_of))) for alias in graph.all(Alias)}
    # Of one place and its partitions, each is offered once: as a name of the shortest.
    main = {name: min(group, key=_brevity) for group in graph.lookalike_places for name in group}
    found = [(graph.preferred(name), graph.preferred(place)) for name, place in main.items()]
    datasets = graph.datasets()
    lookalikes = Lookalikes(graph, datasets)
    for name in dict.fromkeys(map(graph.preferred, datasets)):
        others = {DatasetReference(other.namespace, other.name) for other in lookalikes.of(name)}
        others |= graph.shared(Outside).lookalikes(name)
        found += ((name, o) for o in others if _brevity(name) < _brevity(o) and main.get(name, name) != main.get(o, o))
    open_ = {frozenset(pair): pair for pair in found if pair[0] != pair[1] and frozenset(pair) not in judged}
    for place, pairs in grouped(open_.values(), lambda pair: pair[1]).items():
        names = sorted((name for name, _ in pairs), key=_brevity)
        shown = names[:_NAMES_AT_ONCE]
        spelled = (n.name + (f" ({n.namespace})" if n.namespace != place.namespace else "") for n in names)
        aliases = [
            {"alias": {"dataset": name.name, "namespace": name.namespace}, "of": place.name, "agent": "NAME"}
            for name in shown
        ]
        summary = f"{some(spelled, len(shown))} may be another name for {place.name} ({place.namespace})"
        command = _authored(place.namespace, "aliases", [alias | {"evidence": "TICKET"} for alias in aliases])
        yield Item(Kind.ALIAS_CANDIDATE, summary, (command,), Ref.of(place.at()), touches=(place, *names))


def _brevity(dataset: DatasetReference) -> tuple[int, str, str]:
    return len(dataset.name), dataset.name, dataset.namespace


def _authored(namespace: str, section: str, entries: Sequence[object]) -> str:
    """The command that ingests a steward's file of two lines."""
    lines = (
        f"{key}: {json.dumps(value, ensure_ascii=False)}"
        for key, value in (("namespace", namespace), (section, entries))
    )
    return f"printf '%s\\n' {shlex.join(lines)} | kg ingest -"
