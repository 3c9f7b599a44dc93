"""The verbs that answer questions."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from typing import Unpack

from kg.errors import KgError
from kg.model.times import now
from kg.questions.cautions import with_cautions
from kg.questions.coverage import CoverageFigure, coverage
from kg.questions.datasets import Datasets, list_datasets
from kg.questions.depends import Dependency, depends
from kg.questions.diff import Diff, diff
from kg.questions.disagreements import Disagreements, list_disagreements
from kg.questions.edges import Edges, list_edges, list_hops
from kg.questions.explain import Erased, Explanation, explain
from kg.questions.forms import form_for
from kg.questions.gaps import Gaps, list_gaps
from kg.questions.reconcile import Reconciliation, reconcile
from kg.questions.reproducible import Reproducibility, of_run, of_snapshot
from kg.questions.runs import Runs, list_runs, show_run
from kg.questions.scope import RunScope
from kg.questions.sparql import QueryResult, run_query
from kg.questions.standing.drafts import Template, for_pipelines, for_run
from kg.questions.tagged import Tagged, tagged
from kg.questions.trace import Trace, TraceArguments, TraceOptions, trace
from kg.questions.trend import coverage_trend
from kg.questions.walk.hops import Direction, Place
from kg.questions.walk.order import Instant
from kg.questions.writes import TableWrites, list_writes
from kg.sources.authored.starters import starter
from kg.workspace.auditing import Auditing
from kg.workspace.commits import naming_the_commit
from kg.workspace.view import PathLike


@naming_the_commit
class Asking(Auditing):
    def datasets(self, text: str | None = None, *, namespace: str | None = None) -> Datasets:
        with self._graph() as graph:
            return list_datasets(graph, text, namespace)

    def runs(self, run: str | None = None, *, pipeline: str | None = None, last: int | None = None) -> Runs:
        """One run in detail, or else a list: of all, of one pipeline's, or of the last few."""
        if run is not None and (pipeline is not None or last is not None):
            raise KgError("give one run, or else a pipeline or a number of runs to list")
        with self._graph() as graph:
            return list_runs(graph, pipeline, last) if run is None else show_run(graph, run)

    def edges(self, *, run: str | None = None, compact: bool = False) -> Edges:
        """The current assertions, one for each record. With `compact`, only the latest of each distinct edge."""
        with self._graph() as graph:
            runs = None if run is None else list(RunScope(graph, run).runs)
            return list_hops(graph, runs) if compact else list_edges(graph, runs)

    def trace(self, name: str, **options: Unpack[TraceArguments]) -> Trace:
        """Where a dataset, column or snapshot came from."""
        return self._walk(name, Direction.UP, TraceOptions(**options))

    def impact(self, name: str, **options: Unpack[TraceArguments]) -> Trace:
        """What a change to it can reach."""
        return self._walk(name, Direction.DOWN, TraceOptions(**options))

    def _walk(self, name: str, direction: Direction, options: TraceOptions) -> Trace:
        with self._graph() as graph:
            return with_cautions(graph, trace(graph, name, direction, options), options)

    def depends(
        self,
        target: str,
        source: str,
        *,
        target_column: str | None = None,
        source_column: str | None = None,
        run: str | None = None,
        namespace: str | None = None,
        source_namespace: str | None = None,
        at: datetime | str | None = None,
        perimeter: str | None = None,
    ) -> Dependency:
        """`namespace` settles either name where it is ambiguous; `source_namespace` is the source's alone.

        The answer can be no only within a `run` that has a closed perimeter, or within a standing `perimeter`.
        """
        with self._graph() as graph:
            made = graph.name(target, namespace, hint=True)
            used = graph.name(source, source_namespace or namespace, hint=source_namespace is None)
            ends = Place(made, target_column), Place(used, source_column)
            return depends(graph, *ends, run, Instant.parse(at), perimeter)

    def writes(self, name: str, *, namespace: str | None = None) -> TableWrites:
        """A table's writes in order, with the effect and the maker of each."""
        with self._graph() as graph:
            return list_writes(graph, graph.name(name, namespace))

    def explain(self, id: str) -> Explanation | Erased:
        """Why one assertion is believed, with the SQL that it was read from."""
        from kg.workspace.formulas import Formulas

        with nullcontext() if self._endpoint else self._session() as session, self._graph_in(session) as graph:
            found = explain(graph, id)
            if isinstance(found, Erased):
                return found
            return replace(found, formula=Formulas(graph, session.log if session else None).of(found))

    def reproducible(
        self,
        run: str | None = None,
        *,
        dataset: str | None = None,
        snapshot: str | None = None,
        namespace: str | None = None,
    ) -> Reproducibility:
        """Of a run, or of a dataset's snapshot."""
        with self._graph() as graph:
            if run is not None and dataset is None and snapshot is None:
                return of_run(graph, run)
            if run is None and dataset is not None and snapshot is not None:
                return of_snapshot(graph, graph.dataset(dataset, namespace), snapshot)
        raise KgError("give a run, or else both a dataset and a snapshot")

    def diff(self, left: str, right: str) -> Diff:
        with self._graph() as graph:
            return diff(graph, left, right)

    def reconcile(self, run: str) -> Reconciliation:
        with self._graph() as graph:
            return reconcile(graph, run)

    def coverage(self, perimeter: str, *, revision: int | None = None, trend: bool = False) -> CoverageFigure:
        """With `trend`, also the figure on some earlier days."""
        with self._graph() as graph:
            if trend:
                return coverage_trend(graph, perimeter, revision, self._as_of or now())
            return coverage(graph, perimeter, revision)

    def template(self, kind: str, *, run: str | None = None, pipeline: str | Sequence[str] = ()) -> Template:
        """A starter file. That of a perimeter is filled in from one `run`, or as a standing one from `pipeline`."""
        pipelines = [pipeline] if isinstance(pipeline, str) else pipeline
        if run is None and not pipelines:
            return Template(kind, starter(kind))
        if kind != "perimeter" or (run is not None and pipelines):
            raise KgError("only the template of a perimeter is filled in, from either one run or some pipelines")
        with self._graph() as graph:
            return for_pipelines(graph, pipelines, now()) if run is None else for_run(graph, run, now())

    def gaps(self) -> Gaps:
        with self._graph() as graph:
            return list_gaps(graph, self._as_of or now())

    def tagged(
        self,
        tag: str,
        *,
        intended: bool = False,
        at: datetime | str | None = None,
        indirect: bool = False,
        deny: str | Sequence[str] = (),
        namespace: str | None = None,
        perimeter: str | None = None,
    ) -> Tagged:
        """Where values that carry a tag can flow. `tag` is its name, its value, or `name=value`, in any case.

        `deny` names datasets that they must not reach, and `namespace` settles such a name where it is ambiguous.
        Within a standing `perimeter`, a table that they do not reach can get a no.
        """
        with self._graph() as graph:
            names = [deny] if isinstance(deny, str) else deny
            denied = [place for name in names for place in graph.naming.places(graph.name(name, namespace, hint=True))]
            look = Instant.parse(at)
            return tagged(graph, tag, intended=intended, look=look, indirect=indirect, deny=denied, perimeter=perimeter)

    def disagreements(
        self, name: str | None = None, *, namespace: str | None = None, run: str | None = None
    ) -> Disagreements:
        """Where a producer's column lineage and our parse of the SQL differ."""
        with self._graph() as graph:
            return list_disagreements(graph, name, namespace, run)

    def query(self, query: PathLike, params: Mapping[str, str] | None = None, *, compact: bool = False) -> QueryResult:
        """SPARQL, by the name of a library query, a file's path, or its text."""
        with self._store(form_for(text := os.fspath(query), compact=compact)) as store:
            return run_query(store, text, params or {}, compact=compact)
