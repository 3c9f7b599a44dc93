"""The verbs that check the store, and look after it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kg.errors import KgError
from kg.workspace.base import Base, PathLike, listed

# A question needs none of these, and they are slow to import.
if TYPE_CHECKING:
    from kg.gate.validation import Validation
    from kg.storage.history import History
    from kg.storage.recovery import Backup, Rebuilt, Verification


class Checking(Base):
    def validate(
        self, files: PathLike | Sequence[PathLike] = (), *, shapes: Sequence[PathLike] = (), engine: str = "sparql"
    ) -> "Validation":
        """The RDF files, together and on their own; or else the store, with the shapes that it keeps."""
        from kg.gate.validator import Validator, read_shapes
        from kg.write.writer import team_shapes

        extra = [read_shapes(Path(path)) for path in listed(shapes)]
        if self._endpoint:
            if files:
                raise KgError("give files or an endpoint to validate, and not both")
            with self._store() as store:
                return Validator(extra, engine).validate_store(store)
        if files:
            return Validator(extra, engine).validate_files([Path(path) for path in listed(files)])
        with self._session() as session:
            validator = Validator([*team_shapes(session.log).values(), *extra], engine)
            return validator.validate_store(session.index_at(self._as_of))

    def history(self) -> "History":
        from kg.storage.history import history

        with self._session() as session:
            return history(session.log)

    def verify(self, *, head: str | None = None) -> "Verification":
        """Check the journal's chain, and the index against it. `head` is a digest that was kept elsewhere."""
        from kg.storage.recovery import verify

        with self._session() as session:
            return verify(session, head)

    def rebuild(self) -> "Rebuilt":
        """Build the index anew from the journal."""
        from kg.storage.recovery import rebuild

        with self._session(write=True) as session:
            return rebuild(session)

    def backup(self, destination: PathLike) -> "Backup":
        """Copy the store to a new folder, which is then a store itself. Writers wait meanwhile."""
        from kg.storage.recovery import backup

        with self._session() as session:
            return backup(session, self.path, Path(destination))
