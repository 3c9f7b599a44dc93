"""The questions."""

from typing import TYPE_CHECKING, Unpack

from kg.questions.datasets import Datasets, list_datasets
from kg.questions.depends import Dependency, depends
from kg.questions.edges import Edges, list_edges
from kg.questions.explain import Erased, Explanation, explain
from kg.questions.hops import Direction, Place
from kg.questions.runs import Runs, list_runs
from kg.questions.scope import RunScope
from kg.questions.trace import Trace, TraceArguments, TraceOptions, trace
from kg.workspace.base import Base

# Only a write needs the importers and the gate, and they are slow to import.
if TYPE_CHECKING:
    pass


class Asking(Base):
    def datasets(self, text: str | None = None, *, namespace: str | None = None) -> Datasets:
        with self._graph() as graph:
            return list_datasets(graph, text, namespace)

    def runs(self, run: str | None = None) -> Runs:
        with self._graph() as graph:
            return list_runs(graph, run)

    def edges(self, *, run: str | None = None) -> Edges:
        """The current assertions, one for each record."""
        with self._graph() as graph:
            return list_edges(graph, None if run is None else list(RunScope(graph, run).runs))

    def trace(self, name: str, **options: Unpack[TraceArguments]) -> Trace:
        """Where a dataset, column or snapshot came from."""
        with self._graph() as graph:
            return trace(graph, name, Direction.UP, TraceOptions(**options))

    def impact(self, name: str, **options: Unpack[TraceArguments]) -> Trace:
        """What a change to it can reach."""
        with self._graph() as graph:
            return trace(graph, name, Direction.DOWN, TraceOptions(**options))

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
    ) -> Dependency:
        """`namespace` settles either name where it is ambiguous; `source_namespace` is the source's alone."""
        with self._graph() as graph:
            made = graph.dataset(target, namespace, hint=True)
            used = graph.dataset(source, source_namespace or namespace, hint=source_namespace is None)
            return depends(graph, Place(made, target_column), Place(used, source_column), run)

    def explain(self, id: str) -> Explanation | Erased:
        with self._graph() as graph:
            return explain(graph, id)
