"""The library's front door. Each verb opens the store, calls the layer that does the work, and closes the store."""

import os
import sys
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias, Unpack

from kg.errors import KgError
from kg.exports import formats
from kg.exports.formats import ExportOptions
from kg.index import setting
from kg.index.remote.address import GRAPH, Address
from kg.model.codes import AssertionState
from kg.model.times import now, parse_moment
from kg.questions.coverage import CoverageFigure, coverage
from kg.questions.datasets import Datasets, list_datasets
from kg.questions.depends import Dependency, depends
from kg.questions.diff import Diff, diff
from kg.questions.disagreements import Disagreements, list_disagreements
from kg.questions.edges import Edges, list_edges
from kg.questions.explain import Erased, Explanation, explain
from kg.questions.gaps import Gaps, list_gaps
from kg.questions.graph import Graph
from kg.questions.reconcile import Reconciliation, reconcile
from kg.questions.reproducible import Reproducibility, of_run, of_snapshot
from kg.questions.runs import Runs, list_runs, show_run
from kg.questions.scope import RunScope
from kg.questions.sparql import QueryResult, run_query
from kg.questions.tagged import Tagged, tagged
from kg.questions.trace import Trace, TraceArguments, TraceOptions, trace
from kg.questions.walk.hops import Direction, Place
from kg.questions.walk.order import Instant
from kg.questions.writes import TableWrites, list_writes
from kg.sparql.protocol import Queryable
from kg.storage import session as sessions
from kg.storage.files import JournalBehindError
from kg.write import inbox, migration

# These modules are slow to import and no question needs them, so each verb imports its own.
if TYPE_CHECKING:
    from kg.gate.validation import Validation
    from kg.index.remote.publish import Published
    from kg.recorder import RunOptions, RunRecorder
    from kg.storage.history import History
    from kg.storage.recovery import Backup, Rebuilt, Verification
    from kg.write.decisions import Decision
    from kg.write.entrance import Entrance
    from kg.write.intake import Ingestion, Progress
    from kg.write.matching import Matches
    from kg.write.shapes import KeptShapes

PathLike: TypeAlias = str | os.PathLike[str]


class Workspace:
    """A store, with the same verbs as the command line."""

    def __init__(self, path: PathLike | None = None) -> None:
        self.path = Path(path or os.environ.get("KG_STORE") or ".kg").absolute()
        self._as_of: datetime | None = None
        self._endpoint: Address | None = None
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

    def at_endpoint(self, url: str, graph: str | None = None) -> Self:
        """A view whose questions run inside a SPARQL store that was published to. It needs no store of its own."""
        view = copy(self)
        view._endpoint = Address(url, GRAPH if graph is None else graph)
        return view

    @contextmanager
    def held(self) -> Iterator[Self]:
        """Keep the store open for many calls in a row from this thread. Other threads and processes wait meanwhile."""
        with self._session(write=True, create=True) as session:
            view = copy(self)
            view._held = session
            yield view

    def datasets(self, text: str | None = None, *, namespace: str | None = None) -> Datasets:
        with self._graph() as graph:
            return list_datasets(graph, text, namespace)

    def runs(self, run: str | None = None, *, pipeline: str | None = None, last: int | None = None) -> Runs:
        """One run in detail, or else a list: of all, of one pipeline's, or of the last few."""
        if run is not None and (pipeline is not None or last is not None):
            raise KgError("give one run, or else a pipeline or a number of runs to list")
        with self._graph() as graph:
            return list_runs(graph, pipeline, last) if run is None else show_run(graph, run)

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
        at: datetime | str | None = None,
    ) -> Dependency:
        """`namespace` settles either name where it is ambiguous; `source_namespace` is the source's alone."""
        with self._graph() as graph:
            made = graph.name(target, namespace, hint=True)
            used = graph.name(source, source_namespace or namespace, hint=source_namespace is None)
            return depends(graph, Place(made, target_column), Place(used, source_column), run, Instant.parse(at))

    def writes(self, name: str, *, namespace: str | None = None) -> TableWrites:
        """A table's writes in order, with the effect and the maker of each."""
        with self._graph() as graph:
            return list_writes(graph, graph.name(name, namespace))

    def explain(self, id: str) -> Explanation | Erased:
        with self._graph() as graph:
            return explain(graph, id)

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

    def coverage(self, perimeter: str, *, revision: int | None = None) -> CoverageFigure:
        with self._graph() as graph:
            return coverage(graph, perimeter, revision)

    def gaps(self) -> Gaps:
        with self._graph() as graph:
            return list_gaps(graph, self._as_of or now())

    def tagged(self, tag: str, *, intended: bool = False, at: datetime | str | None = None) -> Tagged:
        """Where values that carry a tag can flow. `tag` is its name, its value, or `name=value`, in any case."""
        with self._graph() as graph:
            return tagged(graph, tag, intended=intended, look=Instant.parse(at))

    def disagreements(
        self, name: str | None = None, *, namespace: str | None = None, run: str | None = None
    ) -> Disagreements:
        """Where a producer's column lineage and our parse of the SQL differ."""
        with self._graph() as graph:
            return list_disagreements(graph, name, namespace, run)

    def ingest(
        self,
        *paths: PathLike | Sequence[PathLike],
        dry_run: bool = False,
        strict: bool = False,
        namespace: str | None = None,
        progress: "Progress | None" = None,
    ) -> "Ingestion":
        """Read files, folders or `-`. Input that is refused is in the result, and raises nothing."""
        from kg.write.intake import Intake

        intake = Intake(strict, dry_run, progress or (lambda *_: None))
        return self._entrance().ingest_files([path for given in paths for path in _listed(given)], namespace, intake)

    def confirm(
        self,
        id: str | Sequence[str],
        *,
        agent: str,
        evidence: str | None = None,
        reason: str | None = None,
        all: bool = False,
    ) -> "Decision":
        """Agree with an assertion. Its method and confidence stay as they are."""
        return self._decide(id, AssertionState.CONFIRMED, agent, evidence, reason, all)

    def retract(
        self,
        id: str | Sequence[str],
        *,
        agent: str,
        evidence: str | None = None,
        reason: str | None = None,
        all: bool = False,
    ) -> "Decision":
        """Take back an assertion, an alias, or all that one ingest brought."""
        return self._decide(id, AssertionState.RETRACTED, agent, evidence, reason, all)

    def tombstone(
        self,
        id: str | Sequence[str],
        *,
        agent: str,
        evidence: str | None = None,
        reason: str | None = None,
        all: bool = False,
    ) -> "Decision":
        """Erase assertions' content from the journal and the index, in one commit. It cannot be undone."""
        return self._decide(id, AssertionState.TOMBSTONED, agent, evidence, reason, all)

    def shapes(self, *, add: PathLike | None = None, remove: str | None = None) -> "KeptShapes":
        """List, add to or remove from the team's shapes that the gate enforces. They go by their file's name."""
        from kg.gate.validator import read_shapes
        from kg.write.shapes import KeptShapes, keep_shapes
        from kg.write.writer import Writer, team_shapes

        name, turtle = (Path(add).name, read_shapes(Path(add))) if add else (remove, None)
        with self._session(write=name is not None, create=add is not None) as session:
            if name is None:
                return KeptShapes(tuple(team_shapes(session.log)))
            return keep_shapes(Writer(session, "shapes"), name, turtle)

    def record(self, pipeline: str, *, namespace: str, **options: "Unpack[RunOptions]") -> "RunRecorder":
        """A context manager that records a run of the calling code."""
        from kg.recorder import RunRecorder

        caller = sys._getframe(1)
        # A notebook's cells have names that are no files, or files that do not last.
        file = caller.f_globals.get("__file__")
        script = Path(file).resolve() if isinstance(file, str) and Path(file).is_file() else None
        return RunRecorder(self._entrance().ingest_recorded, pipeline, namespace, script, options)

    def match(
        self,
        boundary: str,
        *,
        namespace: str | None = None,
        targets: Sequence[str] = (),
        columns: Sequence[str] = (),
        record: bool = False,
        agent: str | None = None,
    ) -> "Matches":
        """Propose links from a boundary node's columns to columns of the same name. Nothing is written unless asked."""
        from kg.write.matching import Proposal

        if record and not (agent or "").strip():
            raise KgError("recording needs its agent: the position or person who answers for it")
        with self._graph() as graph:
            proposal = Proposal(graph, boundary, namespace, targets, columns)
        return proposal.record(str(agent), self._entrance().ingest_sections) if record else proposal.matches()

    def validate(
        self,
        files: PathLike | Sequence[PathLike] = (),
        *,
        shapes: Sequence[PathLike] = (),
        engine: str = "sparql",
        locate: bool = False,
    ) -> "Validation":
        """The RDF files, together and on their own; or else the store, with the shapes that it keeps.

        With `locate`, a finding in the store names the file and line that its record came from.
        """
        from kg.gate.validator import Validator, read_shapes
        from kg.write.origins import located
        from kg.write.writer import team_shapes

        extra = [read_shapes(Path(path)) for path in _listed(shapes)]
        if self._endpoint:
            if files:
                raise KgError("give files or an endpoint to validate, and not both")
            with self._store() as store:
                return Validator(extra, engine).validate_store(store)
        if files:
            return Validator(extra, engine).validate_files([Path(path) for path in _listed(files)])
        with self._session() as session:
            validator = Validator([*team_shapes(session.log).values(), *extra], engine)
            result = validator.validate_store(session.index_at(self._as_of))
            return replace(result, findings=located(session.log, result.findings)) if locate else result

    def history(self) -> "History":
        from kg.storage.history import history

        with self._session() as session:
            return history(session.log)

    def verify(self, *, head: str | None = None, resume: bool = False) -> "Verification":
        """Check the journal, and the index against it. `head` is a digest that was kept elsewhere.

        With `resume`, only what came after that head is checked, or else what came after the last check that passed.
        """
        from kg.storage.recovery import verify

        try:
            with self._session() as session:
                return verify(session, self.path, head, resume=resume)
        except JournalBehindError:
            with sessions.opened(self.path, to_verify=True) as session:
                return verify(session, self.path, head, resume=resume)

    def rebuild(self) -> "Rebuilt":
        """Derive the journal's look-up tables and the index anew from its entries."""
        from kg.storage.recovery import rebuild

        with self._session(write=True) as session:
            return rebuild(session)

    def backup(self, destination: PathLike) -> "Backup":
        """Copy the store to a new folder, which is then a store itself. Writers wait meanwhile."""
        from kg.storage.recovery import backup

        with self._session() as session:
            return backup(session, self.path, Path(destination))

    def query(self, query: PathLike, params: Mapping[str, str] | None = None) -> QueryResult:
        """SPARQL, by the name of a library query, a file's path, or its text."""
        with self._store() as store:
            return run_query(store, os.fspath(query), params or {})

    def publish(
        self,
        url: str,
        *,
        graph: str | None = None,
        update_url: str | None = None,
        graph_store_url: str | None = None,
        replace: bool = False,
        quick: bool = False,
        timeout: float | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> "Published":
        """Bring a graph in a SPARQL store up to date. `url` is its query endpoint."""
        from kg.index.remote.connection import Connection
        from kg.index.remote.publish import Publisher

        if self._as_of:
            raise KgError("only the present can be published: leave out the as-of time")
        connection = Connection(Address(url, GRAPH if graph is None else graph, update_url, graph_store_url), timeout)
        with self._session() as session:
            publisher = Publisher(session.log, session.index, connection, replace=replace, progress=progress)
            return publisher.publish(quick=quick)

    def index(
        self,
        url: str | None = None,
        *,
        graph: str | None = None,
        update_url: str | None = None,
        graph_store_url: str | None = None,
        replace: bool = False,
    ) -> setting.IndexChoice:
        """Say which index the store uses. With a query endpoint's URL, or `embedded`, move it there first."""
        address = None
        if url is not None and url != "embedded":
            address = Address(url, GRAPH if graph is None else graph, update_url, graph_store_url)
            setting.check_keepable(address)
        elif graph or update_url or graph_store_url or replace:
            raise KgError("a graph, write URLs and --replace belong to a remote index: give its URL")
        with self._session(write=url is not None, create=address is not None) as session:
            if url is not None:
                session.move_index(address, replace=replace)
            return setting.IndexChoice.of(setting.remote_index(self.path))

    def export(self, format: str = "turtle", **options: Unpack[ExportOptions]) -> str:
        return "".join(self.export_parts(format, **options))

    def export_parts(self, format: str = "turtle", **options: Unpack[ExportOptions]) -> Iterator[str]:
        """The same text, a part at a time. The store stays open, and takes no write, until the last part is taken."""
        formats.check(format, options)
        with self._store(for_questions=formats.is_partial(options) or format in ("prov", "openlineage")) as store:
            yield from formats.write(store, format, options)

    @contextmanager
    def _session(self, *, write: bool = False, create: bool = False) -> Iterator[sessions.Session]:
        if self._endpoint:
            raise KgError("this needs the store's own journal, which an endpoint does not have: leave out the endpoint")
        if write and self._as_of:
            raise KgError("the past cannot be written to: leave out the as-of time")
        if self._held and self._held.is_open:
            with self._held.in_use(write=write):
                yield self._held
        else:
            # Events that the receiver has acknowledged count in every answer, and come before every other write.
            behind = inbox.has_waiting(self.path)
            with sessions.opened(self.path, write=write or behind, create=create) as session:
                migration.migrate(self.path, session)
                if behind:
                    inbox.derive_waiting(self.path, session)
                with session.in_use(write=write):
                    yield session

    @contextmanager
    def _store(self, *, for_questions: bool = False) -> Iterator[Queryable]:
        """The store's graph at the view's time, or the endpoint's. The exit raises if a publish changed the latter."""
        if self._endpoint is None:
            with self._session() as stored, migration.up_to_date(self.path, stored) as session:
                yield session.index_at(self._as_of)
        elif self._as_of:
            raise KgError(
                "--as-of replays a store's journal, and an endpoint holds only the present graph. "
                "Ask the store that published it, or use `kg query assertions-as-of`."
            )
        else:
            from kg.index.remote.marker import published

            with published(self._endpoint, for_questions=for_questions) as store:
                yield store

    @contextmanager
    def _graph(self) -> Iterator[Graph]:
        with self._store(for_questions=True) as store:
            yield Graph(store, self._refused_runs)

    def _refused_runs(self) -> Container[str]:
        return frozenset() if self._endpoint else inbox.refused_runs(self.path)

    def _entrance(self) -> "Entrance":
        from kg.write.entrance import Entrance

        return Entrance(self.path, self._graph, lambda: self._session(write=True, create=True))

    def _decide(
        self,
        id: str | Sequence[str],
        state: AssertionState,
        agent: str,
        evidence: str | None,
        reason: str | None,
        every_run: bool,
    ) -> "Decision":
        from kg.write.decisions import Grounds, decide

        with self._session(write=True) as session:
            ids = [id] if isinstance(id, str) else list(id)
            return decide(session, ids, state, Grounds(agent, evidence, reason), every_run=every_run)


def _listed(given: PathLike | Sequence[PathLike]) -> Sequence[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else given
