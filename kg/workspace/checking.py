"""The verbs that check the store, and look after it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kg.workspace.base import Base, PathLike, listed

# Only a write needs the importers and the gate, and they are slow to import.
if TYPE_CHECKING:
    from kg.gate.validation import Validation
    from kg.ingest.history import History


class Checking(Base):
    def validate(
        self, files: PathLike | Sequence[PathLike] = (), *, shapes: Sequence[PathLike] = (), engine: str = "sparql"
    ) -> "Validation":
        """The RDF files, together and on their own; or else the store, with the shapes that it keeps."""
        from kg.gate.validator import Validator, read_shapes
        from kg.ingest.writer import team_shapes

        extra = [read_shapes(Path(path)) for path in listed(shapes)]
        if files:
            return Validator(extra, engine).validate_files([Path(path) for path in listed(files)])
        with self._session() as session:
            validator = Validator([*team_shapes(session.log).values(), *extra], engine)
            return validator.validate_store(session.index_at(self._as_of))

    def history(self) -> "History":
        from kg.ingest.history import history

        with self._session() as session:
            return history(session.log)
