"""Puts the answers that an auditor needs into one result."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from kg import resources
from kg.model.assertions import LineageAssertion, hop_iri
from kg.model.codes import Granularity, RunState
from kg.model.perimeters import StandingPerimeter
from kg.model.references import DatasetReference
from kg.model.results import OPTIONAL, Result
from kg.model.runs import Run, run_iri
from kg.model.times import now, parse_time
from kg.questions.answers import Edge, Gap, Producer, Ref
from kg.questions.cautions import retracted_on_the_way
from kg.questions.checks import CheckHistory, checks_on
from kg.questions.closure import closed_perimeters, span_in_words
from kg.questions.coverage import CoverageFigure, coverage
from kg.questions.dossier.subject import Source, Subject, sources_of, subject_of
from kg.questions.explain import Explanation, explain
from kg.questions.formulas import Formula
from kg.questions.gap_finder import current_perimeters
from kg.questions.gaps import list_gaps
from kg.questions.graph import Graph
from kg.questions.logs.listing import ShownWrite, UnseenWrite, Watched, covers, shown, unseen, watched
from kg.questions.logs.own import outside_writes
from kg.questions.logs.unjoined import Logs
from kg.questions.logs.upstream import look_at, reaching
from kg.questions.reproducible import Reproducibility, of_run, of_snapshot
from kg.questions.runs import Unseen
from kg.questions.trace import Trace, TracedEdge, TraceOptions, trace
from kg.questions.walk.hops import Direction, Place
from kg.questions.walk.order import NOW, Instant


class Journal(NamedTuple):
    """What the graph does not hold."""

    head: str
    as_of: datetime | None
    refused_events: int
    formula_of: Callable[[Edge], Formula | None]
    description_of: Callable[[Ref], str | None]


@dataclass(frozen=True)
class RunBehind(Result):
    id: str
    pipeline: str
    status: RunState
    started_at: datetime | None
    ended_at: datetime | None


@dataclass(frozen=True)
class Vouching(Result):
    """A closed perimeter that names a run behind the figure. `kg depends` tells whether it holds for a question."""

    id: str
    revision: int
    granularity: tuple[Granularity, ...]
    agent: str | None
    closes: str


@dataclass(frozen=True, kw_only=True)
class Dossier(Result):
    trace: Trace
    evidence: tuple[Explanation, ...]
    """For each edge of the trace, or with a column of `values`. Also for every manual step, and one of each maker."""
    column_edges: tuple[TracedEdge, ...]
    """Upstream of a dataset's columns. They are separate assertions, which its trace leaves out."""
    gaps: tuple[Gap, ...]
    """At dataset and at column level. Those that a steward registered have an owner and a horizon."""
    possible: tuple[Ref, ...]
    """Sources, at either grain, that only a path without evidence reaches."""
    reproducibility: tuple[Reproducibility, ...]
    """Of the snapshot, of what each manual step made, and of each run behind an edge."""
    coverage: tuple[CoverageFigure, ...]
    """Of each perimeter that counts the dataset in its denominator."""
    unplaced: tuple[Unseen, ...]
    refused_events: int
    as_of: datetime | None
    written_at: datetime
    head: str
    profile_version: str
    unexplained: tuple[ShownWrite, ...]
    """The logged writes that can have reached it, and that nothing explains."""
    corrections: tuple[ShownWrite, ...]
    still_in_it: tuple[str, ...]
    """The ids of those logged writes of which it can hold something now, or at the time asked about."""
    beside_it: tuple[ShownWrite, ...]
    """With a column: the logged writes that reached only other columns of its table."""
    watched: tuple[Watched, ...]
    """The spans in which logs watched the tables on its paths."""
    unwatched: tuple[Ref, ...]
    """The tables on its paths that no log covers at all."""
    unseen_writes: tuple[UnseenWrite, ...]
    subject: Subject
    sources: tuple[Source, ...]
    """With a column, those of its values."""
    runs: tuple[RunBehind, ...]
    """The latest first."""
    checks: tuple[CheckHistory, ...]
    perimeters: tuple[Vouching, ...]
    formulas: Mapping[str, Formula]
    """By the id of an edge of the trace."""
    values: Trace | None = field(default=None, metadata=OPTIONAL)
    """With a column: its trace without the indirect edges."""
    column_description: str | None = field(default=None, metadata=OPTIONAL)


def compile_dossier(graph: Graph, name: str, options: TraceOptions, journal: Journal) -> Dossier:
    found = trace(graph, name, Direction.UP, options)
    column, subject = options.column, graph.dataset(found.start.name, found.start.namespace)
    own = replace(options, namespace=subject.namespace)
    values = trace(graph, name, Direction.UP, replace(options, values=True)) if column else None
    flow = values or found
    by_column = [
        trace(graph, subject.name, Direction.UP, replace(own, column=each))
        for each in (() if column else graph.columns(subject))
    ]
    column_edges = {edge.id: edge for part in by_column for edge in part.edges}
    for edge in found.edges:
        column_edges.pop(edge.id, None)
    edges = [*found.edges, *column_edges.values()]
    manual = _with_repeats(graph, [edge for edge in edges if edge.manual])
    of_each_maker = {edge.produced_by: edge.id for edge in reversed(edges)}.values()
    explained = (explain(graph, id) for id in dict.fromkeys([*_nearest_first(flow), *manual, *of_each_maker]))
    evidence = tuple(each for each in explained if isinstance(each, Explanation))
    nodes = [node for part in (found, *by_column) for node in part.nodes]
    tables = list(dict.fromkeys([subject, *(DatasetReference(node.namespace, node.name) for node in nodes)]))
    look = Instant.parse(options.at) or look_at(graph, subject, options.snapshot, None)
    spans, place = watched(graph, tables), Place(subject, column)
    reached = reaching(graph, [(place, look)])
    logged = shown(graph, reached)
    beside = [each for each in reaching(graph, [(Place(subject), look)]) if each not in reached] if column else []
    known_gaps = list_gaps(graph, journal.as_of or now())
    registered = {(gap.at, gap.cause, gap.reason): gap for gap in known_gaps.gaps}
    about = subject_of(graph, subject, options.snapshot, look)
    verdicts = _verdicts(graph, found.start, [*evidence, *edges], about.written_by)
    runs = graph.records.load(Run, {run_iri(run) for verdict in verdicts for run in verdict.runs})
    counting = (
        p for p in current_perimeters(graph) if any(graph.preferred(e.dataset) == subject for e in p.denominator)
    )
    checks, is_of_a_time = checks_on(graph, [found.start, *nodes], look), look or options.snapshot
    return Dossier(
        trace=replace(
            found,
            retracted=retracted_on_the_way(graph, [found, *by_column], options),
            failed_checks=tuple(check for check in checks if check.failures),
            outside_writes=outside_writes(graph, place, look),
        ),
        column_description=journal.description_of(found.start) if column else None,
        values=values,
        evidence=evidence,
        column_edges=tuple(sorted(column_edges.values(), key=lambda edge: edge.order)),
        gaps=tuple(registered.get((gap.at, gap.cause, gap.reason), gap) for gap in _gaps(found, by_column)),
        possible=tuple(dict.fromkeys(node.ref for node in nodes if node.basis == "possible")),
        reproducibility=verdicts,
        coverage=tuple(coverage(graph, perimeter.id, None) for perimeter in counting),
        unplaced=known_gaps.unplaced,
        refused_events=journal.refused_events,
        as_of=journal.as_of,
        written_at=now(),
        head=journal.head,
        profile_version=resources.profile_version(),
        unexplained=tuple(write for write in logged if not write.explained),
        corrections=tuple(write for write in logged if write.explained),
        still_in_it=tuple(each.record.id for each in (reached if is_of_a_time else reaching(graph, [(place, NOW)]))),
        beside_it=shown(graph, beside),
        watched=spans,
        unwatched=tuple(
            Ref.of(table.at())
            for table in tables
            if not any(covers(span.namespace, span.name, name) for span in spans for name in graph.names(table))
        ),
        unseen_writes=unseen(graph.shared(Logs).unseen) if spans else (),
        subject=about,
        sources=sources_of(graph, flow),
        runs=tuple(
            RunBehind(run.id, run.pipeline, run.state, run.started_at, run.ended_at)
            for run in sorted(runs, key=lambda run: (str(run.started_at or run.ended_at or ""), run.id), reverse=True)
        ),
        checks=checks,
        perimeters=_vouching(graph, runs),
        formulas={
            edge.id: formula
            for edge in dict.fromkeys((*found.edges, *flow.edges))
            if (formula := journal.formula_of(edge))
        },
    )


def _nearest_first(found: Trace) -> list[str]:
    depths = {node.ref: node.depth for node in found.nodes} | {found.start: 0}
    return [link.edge.id for link in sorted(found.links, key=lambda link: depths[link.near])]


def _with_repeats(graph: Graph, edges: list[TracedEdge]) -> list[str]:
    """A trace shows only the latest assertion of a hop, and every earlier manual step is a step of its own."""
    folded = graph.records.load(LineageAssertion, [edge.id for edge in edges if edge.seen > 1])
    latest = {hop_iri(edge): edge.occurred_at for edge in sorted(folded, key=lambda edge: edge.occurred_at)}
    rows = [
        row
        for row in graph.rows("sightings", hop=latest)
        if parse_time(row["occurred"].value) <= latest[row["hop"].value]
    ]
    latest_first = sorted(rows, key=lambda row: (parse_time(row["occurred"].value), row["edge"].value), reverse=True)
    return [*(edge.id for edge in edges), *(row["edge"].value for row in latest_first)]


def _verdicts(graph: Graph, start: Ref, edges: list[Edge], last_writer: Producer | None) -> tuple[Reproducibility, ...]:
    """Reproducible runs alone would hide a correction between them, and a snapshot alone the run behind it."""
    made = dict.fromkeys(replace(ref, column=None) for ref in (start, *(edge.target for edge in edges if edge.manual)))
    verdicts = [
        of_snapshot(graph, graph.dataset(ref.name, ref.namespace), ref.snapshot)
        for ref in made
        if ref.snapshot is not None
    ]
    judged = {run for verdict in verdicts for run in verdict.runs}
    runs = dict.fromkeys(by.run for by in (*(edge.produced_by for edge in edges), last_writer) if by)
    return (*verdicts, *(of_run(graph, run) for run in runs if run and run not in judged))


def _vouching(graph: Graph, runs: Iterable[Run]) -> tuple[Vouching, ...]:
    found = {
        Vouching(
            p.id,
            p.revision,
            p.granularity,
            p.agent.name if p.agent else None,
            f"the runs of {', '.join(p.closes_pipeline)} {span_in_words(p)}".strip()
            if isinstance(p, StandingPerimeter)
            else f"run {run.id}",
        )
        for run in runs
        for p in closed_perimeters(graph, run)
    }
    return tuple(sorted(found, key=lambda vouching: vouching.id))


def _gaps(trace: Trace, by_column: list[Trace]) -> tuple[Gap, ...]:
    """A gap at a whole dataset or snapshot is not repeated for each of its columns."""
    whole = set(trace.gaps)
    more = (g for found in by_column for g in found.gaps if replace(g, at=replace(g.at, column=None)) not in whole)
    return tuple(dict.fromkeys([*trace.gaps, *more]))
