"""The library's front door. Each verb opens the store, does its work, and closes it again."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from copy import copy
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias, Unpack

from kg.errors import InputError, KgError
from kg.ingest import session as sessions
from kg.model.codes import AssertionState
from kg.model.times import parse_moment
from kg.questions.datasets import Datasets, list_datasets
from kg.questions.depends import Dependency, depends
from kg.questions.edges import Edges, list_edges
from kg.questions.explain import Erased, Explanation, explain
from kg.questions.graph import Graph
from kg.questions.hops import Direction, Place
from kg.questions.runs import Runs, list_runs
from kg.questions.scope import RunScope
from kg.questions.sparql import QueryResult, run_query
from kg.questions.trace import Trace, TraceArguments, TraceOptions, trace

# Only a write needs the importers and the gate, and they are slow to import.
if TYPE_CHECKING:
    from kg.gate.validation import Validation
    from kg.importers.reading import Reading
    from kg.ingest.decisions import Decision
    from kg.ingest.history import History
    from kg.ingest.intake import Ingestion, Progress
    from kg.ingest.shapes import KeptShapes

PathLike: TypeAlias = str | os.PathLike[str]


class Workspace:
    def __init__(self, path: PathLike | None = None) -> None:
        self.path = Path(path or os.environ.get("KG_STORE") or ".kg").absolute()
        self._as_of: datetime | None = None
        self._held: sessions.Session | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Nothing stays open between calls."""

    def as_of(self, moment: datetime | str | None) -> Self:
        """A view that answers as this store would have at that time. A bare date means the end of that day."""
        view = copy(self)
        try:
            view._as_of = None if moment is None else parse_moment(str(moment))
        except ValueError:
            raise KgError(f"{moment!r} is not a time. Write it as 2026-01-31 or 2026-01-31T12:00:00Z.") from None
        return view

    @contextmanager
    def held(self) -> Iterator[Self]:
        """A view that keeps the store open, for many calls in a row. Other processes wait meanwhile."""
        with self._session(write=True, create=True) as session:
            view = copy(self)
            view._held = session
            yield view

    @contextmanager
    def _session(self, *, write: bool = False, create: bool = False) -> Iterator[sessions.Session]:
        if write and self._as_of:
            raise KgError("the past cannot be written to: leave out the as-of time")
        if self._held:
            yield self._held
        else:
            with sessions.opened(self.path, write=write, create=create) as session:
                yield session

    @contextmanager
    def _graph(self) -> Iterator[Graph]:
        with self._session() as session:
            yield Graph(session.index_at(self._as_of))

    # Writing

    def ingest(
        self,
        *paths: PathLike | Sequence[PathLike],
        dry_run: bool = False,
        strict: bool = False,
        namespace: str | None = None,
        progress: "Progress | None" = None,
    ) -> "Ingestion":
        """Read files, folders or `-`. Input that is refused is in the result, and raises nothing."""
        from kg.importers import files, formats
        from kg.importers.reading import Options

        named = files.find([path for given in paths for path in _listed(given)])
        result = self.land(formats.read(named, Options(namespace)), dry_run=dry_run, strict=strict, progress=progress)
        if not (result.accepted or result.duplicates or result.rejected):
            where = ", ".join(os.fspath(path) for given in paths for path in _listed(given))
            raise InputError(f"there is no file of a known kind to ingest ({len(result.skipped)} skipped)", where)
        return result

    def land(
        self, reading: "Reading", *, dry_run: bool = False, strict: bool = False, progress: "Progress | None" = None
    ) -> "Ingestion":
        """Take what a reader gives through the gate. All input is read before the store is opened."""
        from kg.ingest.intake import Intake
        from kg.ingest.writer import Writer

        intake = Intake(strict, dry_run, progress or (lambda *_: None))
        with closing(intake.spool):
            intake.read(reading)
            if intake.spool.size:
                unborn = dry_run and not sessions.exists(self.path)
                with sessions.opened(None) if unborn else self._session(write=True, create=True) as session:
                    intake.write(Writer(session.log, session.index))
        return intake.result()

    def confirm(self, id: str, *, agent: str, evidence: str | None = None, reason: str | None = None) -> "Decision":
        """Agree with an assertion. Its method and confidence stay as they are."""
        return self._decide(id, AssertionState.CONFIRMED, agent, evidence, reason)

    def retract(self, id: str, *, agent: str, evidence: str | None = None, reason: str | None = None) -> "Decision":
        """Take back an assertion, an alias, or all that one ingest brought."""
        return self._decide(id, AssertionState.RETRACTED, agent, evidence, reason)

    def tombstone(self, id: str, *, agent: str, evidence: str | None = None, reason: str | None = None) -> "Decision":
        """Erase an assertion's content from the journal and the index. It cannot be undone."""
        return self._decide(id, AssertionState.TOMBSTONED, agent, evidence, reason)

    def _decide(
        self, id: str, state: AssertionState, agent: str, evidence: str | None, reason: str | None
    ) -> "Decision":
        from kg.ingest.decisions import Grounds, decide

        with self._session(write=True) as session:
            return decide(session, id, state, Grounds(agent, evidence, reason))

    def shapes(self, *, add: PathLike | None = None, remove: str | None = None) -> "KeptShapes":
        """List, add to or remove from the team's shapes that the gate enforces. They go by their file's name."""
        from kg.gate.validator import read_shapes
        from kg.ingest.shapes import KeptShapes, keep_shapes
        from kg.ingest.writer import Writer, team_shapes

        name, turtle = (Path(add).name, read_shapes(Path(add))) if add else (remove, None)
        with self._session(write=name is not None, create=add is not None) as session:
            if name is None:
                return KeptShapes(tuple(team_shapes(session.log)))
            return keep_shapes(Writer(session.log, session.index, "shapes"), name, turtle)

    # Checking

    def validate(
        self, files: PathLike | Sequence[PathLike] = (), *, shapes: Sequence[PathLike] = (), engine: str = "sparql"
    ) -> "Validation":
        """The RDF files, together and on their own; or else the store, with the shapes that it keeps."""
        from kg.gate.validator import Validator, read_shapes
        from kg.ingest.writer import team_shapes

        extra = [read_shapes(Path(path)) for path in _listed(shapes)]
        if files:
            return Validator(extra, engine).validate_files([Path(path) for path in _listed(files)])
        with self._session() as session:
            validator = Validator([*team_shapes(session.log).values(), *extra], engine)
            return validator.validate_store(session.index_at(self._as_of))

    def history(self) -> "History":
        from kg.ingest.history import history

        with self._session() as session:
            return history(session.log)

    # Asking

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

    def query(self, query: PathLike, params: Mapping[str, str] | None = None) -> QueryResult:
        """SPARQL, by the name of a library query, a file's path, or its text."""
        with self._graph() as graph:
            return run_query(graph.store, os.fspath(query), params or {})

    def export(self, format: str = "turtle") -> str:
        return "".join(self.export_parts(format))

    def export_parts(self, format: str = "turtle") -> Iterator[str]:
        """The same text, a part at a time. The store stays open until the last part is taken."""
        from kg.exports.rdf import turtle

        if format != "turtle":
            raise KgError(f"there is no export format {format!r}")
        with self._graph() as graph:
            yield from turtle(graph.store)


def _listed(given: PathLike | Sequence[PathLike]) -> Sequence[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else given
