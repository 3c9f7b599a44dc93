"""The verbs that trade RDF with other systems."""

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from kg.errors import KgError
from kg.questions.sparql import QueryResult, run_query
from kg.workspace.base import Base, PathLike

# Only a write needs the importers and the gate, and they are slow to import.
if TYPE_CHECKING:
    pass


class Exchange(Base):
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
