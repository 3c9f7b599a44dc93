"""The verbs that check, mend and copy a store."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kg.errors import KgError
from kg.index import setting
from kg.index.remote.address import GRAPH, Address
from kg.model.edgesets import Form
from kg.storage import session as sessions
from kg.storage.files import JournalBehindError
from kg.workspace import commits
from kg.workspace.view import PathLike, View, listed

# These modules are slow to import, so each verb imports its own.
if TYPE_CHECKING:
    from kg.gate.validation import Validation
    from kg.storage.history import History
    from kg.storage.recovery import Backup, Rebuilt, Verification


@commits.naming_the_commit
class Upkeep(View):
    def validate(
        self,
        files: PathLike | Sequence[PathLike] = (),
        *,
        shapes: Sequence[PathLike] = (),
        engine: str = "sparql",
        locate: bool = False,
        compact: bool = False,
    ) -> "Validation":
        """The RDF files, together and on their own; or else the store, with the shapes that it keeps.

        With `locate`, a finding in the store names the file and line that its record came from.
        With `compact`, the store is checked in that form, unless a team's shapes would then miss assertions.
        """
        from kg.gate.validator import Validator, read_shapes
        from kg.write.origins import located
        from kg.write.writer import team_shapes

        extra = [read_shapes(Path(path)) for path in listed(shapes)]

        def form_for(validator: Validator) -> Form:
            return Form.COMPACT if compact and not validator.needs_full_form else Form.FULL

        if files and compact:
            raise KgError("files are validated in the form that they have: leave out --compact")
        if self._endpoint:
            if files:
                raise KgError("give files or an endpoint to validate, and not both")
            with self._store(form_for(validator := Validator(extra, engine))) as store:
                return validator.validate_store(store)
        if files:
            return Validator(extra, engine).validate_files([Path(path) for path in listed(files)])
        with self._session() as session:
            validator = Validator([*team_shapes(session.log).values(), *extra], engine)
            result = validator.validate_store(store := session.index_at(self._as_of, form_for(validator)))
            result = replace(result, findings=located(session.log, store, result.findings)) if locate else result
            commits.seen.set(session.position_at(self._as_of).digest)
            return result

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
        """Copy the store to a new folder, which is then a store itself. Writers go on meanwhile."""
        from kg.storage.recovery import backup

        with self._session() as session:
            return backup(session, self.path, Path(destination))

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
