"""The verbs that show the SQL behind an edge, and so need the journal as well as the graph."""

from datetime import datetime
from typing import TYPE_CHECKING

from kg.questions.trace import TraceOptions
from kg.workspace.view import View
from kg.write.inbox import count_refused

if TYPE_CHECKING:
    from kg.questions.dossier.compiling import Dossier


class Auditing(View):
    def dossier(
        self,
        name: str,
        *,
        namespace: str | None = None,
        column: str | None = None,
        snapshot: str | None = None,
        at: datetime | str | None = None,
    ) -> "Dossier":
        """Where a dataset, a snapshot or one column came from, who touched it, and what is not known."""
        from kg.questions.dossier.compiling import Journal, compile_dossier
        from kg.workspace.documentation import documentation
        from kg.workspace.formulas import Formulas

        options = TraceOptions(namespace=namespace, column=column, snapshot=snapshot, at=at)
        with self._session() as session, self._graph_in(session) as graph:
            formulas = Formulas(graph, session.log)
            journal = Journal(
                session.seen.digest,
                self._as_of,
                count_refused(self.path),
                formulas.of,
                lambda ref: documentation(graph, session.log).of(ref),
            )
            return compile_dossier(graph, name, options, journal)
