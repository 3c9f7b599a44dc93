"""Which store the verbs work on, at what time, and how each of them opens it."""

import os
from collections.abc import Container, Iterator, Sequence
from contextlib import closing, contextmanager
from copy import copy
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Self, TypeAlias

from kg.errors import KgError
from kg.index.remote.address import GRAPH, Address
from kg.model.edgesets import Form
from kg.model.times import parse_moment
from kg.questions.graph import Graph
from kg.sparql.protocol import Queryable
from kg.storage import purge, snapshot
from kg.storage import session as sessions
from kg.workspace import commits
from kg.write import inbox, migration

PathLike: TypeAlias = str | os.PathLike[str]


class View:
    def __init__(self, path: PathLike | None = None) -> None:
        self.path = Path(path or os.environ.get("KG_STORE") or ".kg").absolute()
        self._as_of: datetime | None = None
        self._endpoint: Address | None = None
        self._waits = True
        self._held: sessions.Session | None = None
        self._look: tuple[Graph, str | None] | None = None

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

    def without_waiting(self) -> Self:
        """A view that answers at once from the last commit, though received events may still wait to be derived."""
        view = copy(self)
        view._waits = False
        return view

    def at_endpoint(self, url: str, graph: str | None = None) -> Self:
        """A view whose questions run inside a SPARQL store that was published to. It needs no store of its own."""
        view = copy(self)
        view._endpoint = Address(url, GRAPH if graph is None else graph)
        return view

    @contextmanager
    def held(self) -> Iterator[Self]:
        """Keep the store open for many calls in a row from this thread. Other writers wait meanwhile."""
        with self._session(write=True, create=True) as session:
            view = copy(self)
            view._held = session
            yield view

    @contextmanager
    def _session(self, *, write: bool = False, create: bool = False) -> Iterator[sessions.Session]:
        """A read takes no lock."""
        if self._endpoint:
            raise KgError("this needs the store's own journal, which an endpoint does not have: leave out the endpoint")
        if write and self._as_of:
            raise KgError("the past cannot be written to: leave out the as-of time")
        if self._held and self._held.is_open:
            with self._held.in_use(write=write):
                yield (session := self._held)
        else:
            purge.resume(self.path)
            with self._opened(write=write, create=create) as session, session.in_use(write=write):
                yield session
        if session.has_erased:
            session.has_erased = False
            purge.finish(self.path)

    @contextmanager
    def _opened(self, *, write: bool, create: bool) -> Iterator[sessions.Session]:
        # Events that the receiver has acknowledged count in every answer, and come before every other write.
        behind = (write or self._waits) and inbox.has_waiting(self.path)
        if write or sessions.shared(self.path):
            with sessions.opened(self.path, write=write or behind, create=create) as session:
                session.between_batches = partial(inbox.let_in, self.path)
                migration.migrate(self.path, session)
                if behind:
                    inbox.derive_waiting(self.path, session)
                yield session
        else:
            if behind:
                inbox.await_derived(self.path)
            with snapshot.reading(self.path) as session:
                if session.is_locked:
                    migration.migrate(self.path, session)
                yield session

    @contextmanager
    def _store(self, form: Form = Form.EITHER, *, for_questions: bool = False) -> Iterator[Queryable]:
        """The store's graph at the view's time, or the endpoint's. The exit raises if a publish changed the latter."""
        if self._endpoint is None:
            with self._session() as stored, migration.up_to_date(self.path, stored) as session:
                commits.seen.set(stored.position_at(self._as_of).digest)
                yield session.index_at(self._as_of, form)
        elif self._as_of:
            raise KgError(
                "--as-of replays a store's journal, and an endpoint holds only the present graph. "
                "Ask the store that published it, or use `kg query assertions-as-of`."
            )
        else:
            from kg.index.remote.marker import published

            with published(self._endpoint, for_questions=for_questions, form=form) as store:
                yield store

    @contextmanager
    def _graph(self) -> Iterator[Graph]:
        if self._look:
            commits.seen.set(self._look[1])
            yield self._look[0]
            return
        with self._store(for_questions=True) as store, closing(Graph(store, self._refused_runs)) as graph:
            yield graph

    @contextmanager
    def _graph_in(self, session: sessions.Session | None) -> Iterator[Graph]:
        """The graph at the commit of a session that is open already."""
        view = copy(self)
        view._held = session
        with view._graph() as graph:
            yield graph

    @contextmanager
    def _one_look(self) -> Iterator[Self]:
        """A view whose questions see one commit, and share what they read. Show no result before the block ends."""
        view, token = copy(self), commits.seen.set(None)
        try:
            with self._graph() as graph:
                view._look = graph, commits.seen.get()
                yield view
        finally:
            commits.seen.reset(token)

    def _refused_runs(self) -> Container[str]:
        return frozenset() if self._endpoint else inbox.refused_runs(self.path)


def listed(given: PathLike | Sequence[PathLike]) -> Sequence[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else given
