"""The audit dossier: all that is known, and not known, of where one dataset or snapshot came from."""

import base64
import hashlib
from dataclasses import dataclass, replace
from datetime import datetime

from markupsafe import Markup

from kg import resources
from kg.model.assertions import LineageAssertion, hop_iri
from kg.model.references import DatasetReference
from kg.model.results import Result
from kg.model.times import now, parse_time
from kg.presentation.pictures import sketch
from kg.questions.answers import Edge, Gap, Ref
from kg.questions.coverage import CoverageFigure
from kg.questions.explain import Explanation
from kg.questions.graph import Graph
from kg.questions.logs.listing import ShownWrite, UnseenWrite, Watched, covers, shown, unseen, watched
from kg.questions.logs.unjoined import Logs
from kg.questions.logs.upstream import look_at, reaching
from kg.questions.reproducible import Reproducibility
from kg.questions.runs import Unseen
from kg.questions.trace import Trace, TracedEdge
from kg.questions.walk.hops import Place
from kg.questions.walk.order import Instant
from kg.web.layout import lay_out
from kg.web.rendering import STATIC, render
from kg.web.search import latest_perimeters
from kg.web.view import View
from kg.write.inbox import count_refused

_ARROWS_ON_A_PAGE = 60


@dataclass(frozen=True)
class Dossier(Result):
    trace: Trace
    evidence: tuple[Explanation, ...]
    """For each edge of the trace, and for every manual step at either grain."""
    column_edges: tuple[TracedEdge, ...]
    """Upstream of the dataset's columns. They are separate assertions, which the trace leaves out."""
    gaps: tuple[Gap, ...]
    """At dataset and at column level."""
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
    unexplained: tuple[ShownWrite, ...] = ()
    """The logged writes that reached it, and that nothing explains."""
    corrections: tuple[ShownWrite, ...] = ()
    watched: tuple[Watched, ...] = ()
    """The spans in which logs watched the tables on its paths."""
    unwatched: tuple[Ref, ...] = ()
    """The tables on its paths that no log covers at all."""
    unseen_writes: tuple[UnseenWrite, ...] = ()


def compile_dossier(
    view: View, name: str, namespace: str | None = None, snapshot: str | None = None, at: str | None = None
) -> Dossier:
    graph, trace = view.graph, view.trace(name, namespace=namespace, snapshot=snapshot, at=at)
    subject = graph.dataset(trace.start.name, trace.start.namespace)
    nearest_first = {node.ref: node.depth for node in trace.nodes} | {trace.start: 0}
    edges = dict.fromkeys(link.edge for link in sorted(trace.links, key=lambda link: nearest_first[link.near]))
    by_column = [
        view.trace(subject.name, namespace=subject.namespace, snapshot=snapshot, at=at, column=column)
        for column in graph.columns(subject)
    ]
    column_edges = dict.fromkeys(edge for found in by_column for edge in found.edges if edge not in edges)
    manual = _with_repeats(graph, [edge for edge in (*edges, *column_edges) if edge.manual])
    explained = map(view.explain, dict.fromkeys([*(edge.id for edge in edges), *manual]))
    evidence = tuple(found for found in explained if isinstance(found, Explanation))
    nodes = [node for found in (trace, *by_column) for node in found.nodes]
    counting = (
        p for p in latest_perimeters(graph) if any(graph.preferred(e.dataset) == subject for e in p.denominator)
    )
    tables = list(dict.fromkeys([subject, *(DatasetReference(node.namespace, node.name) for node in nodes)]))
    spans = watched(graph, tables)
    look = Instant.parse(at) or look_at(graph, subject, snapshot, None)
    logged = shown(graph, reaching(graph, [(Place(subject), look)]))
    return Dossier(
        trace=trace,
        evidence=evidence,
        column_edges=tuple(sorted(column_edges, key=lambda edge: edge.order)),
        gaps=_gaps(trace, by_column),
        possible=tuple(dict.fromkeys(node.ref for node in nodes if node.basis == "possible")),
        reproducibility=_verdicts(view, trace.start, [*evidence, *column_edges]),
        coverage=tuple(view.coverage(perimeter.id) for perimeter in counting),
        unplaced=view.gaps().unplaced,
        refused_events=count_refused(view.path),
        as_of=view.moment,
        written_at=now(),
        head=view.head.digest,
        profile_version=resources.profile_version(),
        unexplained=tuple(write for write in logged if not write.explained),
        corrections=tuple(write for write in logged if write.explained),
        watched=spans,
        unwatched=tuple(
            Ref.of(table.at())
            for table in tables
            if not any(covers(span.namespace, span.name, name) for span in spans for name in graph.names(table))
        ),
        unseen_writes=unseen(graph.shared(Logs).unseen) if spans else (),
    )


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


def _verdicts(view: View, start: Ref, edges: list[Edge]) -> tuple[Reproducibility, ...]:
    """Reproducible runs alone would hide a correction between them, and a snapshot alone the run behind it."""
    made = dict.fromkeys([start, *(replace(edge.target, column=None) for edge in edges if edge.manual)])
    verdicts = [
        view.reproducible(dataset=ref.name, snapshot=ref.snapshot, namespace=ref.namespace)
        for ref in made
        if ref.snapshot is not None
    ]
    judged = {run for verdict in verdicts for run in verdict.runs}
    runs = dict.fromkeys(edge.produced_by.run for edge in edges)
    return (*verdicts, *(view.reproducible(run) for run in runs if run and run not in judged))


def _gaps(trace: Trace, by_column: list[Trace]) -> tuple[Gap, ...]:
    """A gap at a whole dataset or snapshot is not repeated for each of its columns."""
    whole = set(trace.gaps)
    more = (g for found in by_column for g in found.gaps if replace(g, at=replace(g.at, column=None)) not in whole)
    return tuple(dict.fromkeys([*trace.gaps, *more]))


def to_html(dossier: Dossier) -> str:
    """One file that loads nothing, and whose own policy lets nothing run."""
    style = "".join((STATIC / f"{name}.css").read_text(encoding="utf-8") for name in ("base", "picture", "dossier"))
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    picture = sketch(dossier.trace, _ARROWS_ON_A_PAGE)
    values = {"style": Markup(style), "style_digest": digest, "picture": picture, "layout": lay_out(picture)}
    return render("dossier", None, dossier=dossier, **values)
