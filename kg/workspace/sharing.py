"""The verbs that hand the graph to other tools."""

import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import TYPE_CHECKING, Unpack

from filelock import FileLock

from kg.errors import KgError
from kg.exports import formats
from kg.exports.formats import ExportOptions
from kg.index.remote.address import GRAPH, Address
from kg.model.edgesets import Form
from kg.storage.session import explaining
from kg.workspace.view import View

# These modules are slow to import, so each verb imports its own.
if TYPE_CHECKING:
    from kg.index.remote.publish import Published


class Sharing(View):
    def publish(
        self,
        url: str,
        *,
        graph: str | None = None,
        update_url: str | None = None,
        graph_store_url: str | None = None,
        replace: bool = False,
        quick: bool = False,
        compact: bool = False,
        timeout: float | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> "Published":
        """Bring a graph in a SPARQL store up to date. `url` is its query endpoint."""
        from kg.index.remote.connection import Connection
        from kg.index.remote.publish import Publisher

        if self._as_of:
            raise KgError("only the present can be published: leave out the as-of time")
        connection = Connection(Address(url, GRAPH if graph is None else graph, update_url, graph_store_url), timeout)
        # What may need the store's lock comes first, since its holder may be waiting for its own turn to publish.
        with self._session() as session:
            if session.is_locked:
                session.index.position()
        # Two publishers at once would undo each other's work, and two URLs may name one server.
        turn = FileLock(self.path / "publish.lock") if os.access(self.path, os.W_OK) else nullcontext()
        with explaining(self.path), turn, self.without_waiting()._session() as session:
            local = session.index_of(session.log.head, Form.COMPACT if compact else Form.FULL)
            publisher = Publisher(session.log, local, connection, replace=replace, compact=compact, progress=progress)
            return publisher.publish(quick=quick)

    def export(self, format: str = "turtle", **options: Unpack[ExportOptions]) -> str:
        return "".join(self.export_parts(format, **options))

    def export_parts(self, format: str = "turtle", **options: Unpack[ExportOptions]) -> Iterator[str]:
        """The same text, a part at a time. The store stays open, and takes no write, until the last part is taken."""
        formats.check(format, options)
        asks = formats.is_partial(options) or format in ("prov", "openlineage")
        with self._store(formats.form_read(format, options), for_questions=asks) as store:
            yield from formats.write(store, format, options)
