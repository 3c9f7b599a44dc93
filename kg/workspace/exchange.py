"""The verbs that trade RDF with other systems."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

from kg.errors import KgError
from kg.index import indexing, setting
from kg.index.remote.address import GRAPH, Address
from kg.questions.graph import Graph
from kg.questions.sparql import QueryResult, run_query
from kg.sparql.protocol import Queryable
from kg.workspace.base import Base, PathLike

# SPARQLWrapper brings rdflib, which is slow to import.
if TYPE_CHECKING:
    from kg.index.remote.publish import Published

FORMATS = ("turtle", "ntriples", "trig", "jsonld", "prov", "openlineage")


class ExportOptions(TypedDict, total=False):
    dataset: str | None
    """Only the upstream and downstream of this dataset, to `depth` hops."""
    namespace: str | None
    depth: int | None
    run: str | None
    closure: bool
    """Add the OWL 2 RL closure, under the profile's alignment and `ontologies`."""
    ontologies: Sequence[PathLike]
    note: Callable[[str], None]
    """Is told what the format could not hold. Without it, that is a Python warning."""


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
        """The same text, a part at a time. The store stays open until the last part is taken."""
        from kg.exports import openlineage, prov, rdf

        writers: dict[str, Callable[[Queryable], Iterator[str]]] = {
            "turtle": rdf.turtle,
            "ntriples": rdf.ntriples,
            "trig": lambda store: rdf.trig(store, GRAPH),
            "jsonld": rdf.jsonld,
            "prov": prov.prov,
            "openlineage": lambda store: openlineage.events(store, options.get("note", warnings.warn)),
        }
        _check(format, options)
        is_part = options.get("dataset") is not None or options.get("run") is not None
        with self._store(for_questions=is_part or format == "openlineage") as store, ExitStack() as stack:
            if is_part:
                store = stack.enter_context(indexing.temporary(_records_around(Graph(store), options)))
            if options.get("closure"):
                from kg.exports.closure import closed

                store = closed(store, [Path(path) for path in options.get("ontologies", ())])
            if is_part and format not in ("jsonld", "openlineage"):
                yield "# A part of a larger graph. What is not here may still be known.\n"
            yield from writers[format](store)


def _check(format: str, options: ExportOptions) -> None:
    dataset, run, depth = options.get("dataset"), options.get("run"), options.get("depth")
    if format not in FORMATS:
        raise KgError(f"there is no export format {format!r}. Choose one of: {', '.join(FORMATS)}")
    if dataset is not None and run is not None:
        raise KgError("export the part around a dataset or around a run, and not both")
    if dataset is None and (depth is not None or options.get("namespace") is not None):
        raise KgError("--depth and --namespace belong to the part around a dataset: give --dataset")
    if options.get("ontologies") and not options.get("closure"):
        raise KgError("--ontology gives axioms to the closure: add --closure")
    if options.get("closure") and format == "openlineage":
        raise KgError("OpenLineage events cannot hold a closure: choose an RDF format")


def _records_around(graph: Graph, options: ExportOptions) -> Iterator[str]:
    from kg.exports import part

    if (name := options.get("dataset")) is not None:
        return part.around_dataset(graph, graph.dataset(name, options.get("namespace")), options.get("depth"))
    return part.around_run(graph, options.get("run") or "")
