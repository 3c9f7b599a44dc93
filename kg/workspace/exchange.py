"""The verbs that trade RDF with other systems."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from kg.errors import KgError
from kg.questions.sparql import QueryResult, run_query
from kg.store import setting
from kg.store.address import GRAPH, Address
from kg.workspace.base import Base, PathLike

# SPARQLWrapper brings rdflib, which is slow to import.
if TYPE_CHECKING:
    from kg.ingest.publish import Published


class Exchange(Base):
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
        from kg.ingest.publish import Publisher
        from kg.store.connection import Connection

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

    def export(self, format: str = "turtle") -> str:
        return "".join(self.export_parts(format))

    def export_parts(self, format: str = "turtle") -> Iterator[str]:
        """The same text, a part at a time. The store stays open until the last part is taken."""
        from kg.exports.rdf import turtle

        if format != "turtle":
            raise KgError(f"there is no export format {format!r}")
        with self._graph() as graph:
            yield from turtle(graph.store)
