"""The verbs about what logs show and no run reported."""

from collections.abc import Sequence
from copy import copy
from datetime import datetime
from typing import TYPE_CHECKING, Self

from kg.errors import KgError, NotFoundError
from kg.model.actors import Actor
from kg.model.logs import logged_write_iri
from kg.model.times import parse_time
from kg.questions.logs.listing import Unexplained, unexplained
from kg.questions.logs.unjoined import Logs
from kg.redaction.text import clean_text
from kg.workspace.view import View

if TYPE_CHECKING:
    from kg.write.entrance import Entrance
    from kg.write.intake import Ingestion


class Watching(View):
    _actor: Actor | None = None

    def acting_as(self, actor: Actor | None) -> Self:
        """A view whose writes are recorded under this name. The server calls it, once it has checked who is asking."""
        view = copy(self)
        view._actor = actor
        return view

    def unexplained(
        self,
        name: str | None = None,
        *,
        namespace: str | None = None,
        account: str | None = None,
        since: datetime | str | None = None,
        all: bool = False,
    ) -> Unexplained:
        """The logged writes that nothing explains. With a name, those that reached that dataset."""
        try:
            start = None if since is None else parse_time(str(since))
        except ValueError:
            raise KgError(f"{since!r} is not a time. Write it as 2026-01-31 or 2026-01-31T12:00:00Z.") from None
        if namespace is not None and name is None:
            raise KgError("a namespace settles a dataset's name, so give the name too")
        with self._graph() as graph:
            dataset = None if name is None else graph.dataset(name, namespace)
            return unexplained(graph, dataset, account, start, explained=all)

    def justify(
        self, id: str | Sequence[str], *, agent: str, evidence: str, reason: str, control: str | None = None
    ) -> "Ingestion":
        """Explain logged writes with a ticket, which makes each a correction."""
        ids = [id] if isinstance(id, str) else list(id)
        with self._graph() as graph:
            known = {found.record.id for found in graph.shared(Logs).weighed(map(logged_write_iri, ids))}
        for unknown in (name for name in ids if name not in known):
            raise NotFoundError(
                f"no logged write outside a run has the id {unknown!r}. `kg unexplained` lists them.", []
            )
        said = {"agent": agent, "evidence": evidence, "reason": reason, "control": control}
        entries = [{"write": n, **said} for n in ids]
        return self._signed(agent)._entrance().ingest_sections({"justifications": entries}, "kg justify")

    def vouch(
        self,
        account: str,
        tables: str | Sequence[str],
        *,
        agent: str,
        reason: str,
        namespace: str | None = None,
        evidence: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
    ) -> "Ingestion":
        """Say that an account is expected to write to these tables."""
        with self._graph() as graph:
            named = [graph.name(name, namespace) for name in ([tables] if isinstance(tables, str) else tables)]
        item = {
            "account": account,
            "datasets": [{"dataset": dataset.name, "namespace": dataset.namespace} for dataset in named],
            "agent": agent,
            "reason": reason,
            "evidence": evidence,
            **{key: str(time) for key, time in (("from", since), ("until", until)) if time is not None},
        }
        return self._signed(agent)._entrance().ingest_sections({"accounts": [item]}, "kg vouch")

    def _signed(self, agent: str) -> Self:
        """A name that the server checked goes before one that was typed."""
        return self.acting_as(self._actor or Actor(clean_text(agent)))

    def _entrance(self, server: str | None = None, *, for_a_run: bool = False) -> "Entrance":
        from kg.write.entrance import Entrance

        remote = None
        if server is not None:
            from kg.write.sending import Server

            remote = Server(server, self.path / "unsent" if for_a_run else None)
        return Entrance(self.path, self._graph, lambda: self._session(write=True, create=True), self._actor, remote)
