"""The verbs that hand the graph to other tools."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Unpack

from kg.errors import KgError
from kg.exports import formats
from kg.exports.formats import ExportOptions
from kg.index.remote.address import GRAPH, Address
from kg.model.edgesets import Form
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
        # Two publishers at once would undo each other's work.
        with self._session(lock=True) as session:
            local = session.index_at(None, Form.COMPACT if compact else Form.FULL)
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
