"""The verbs that change the store."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from kg.errors import InputError
from kg.model.codes import AssertionState
from kg.storage import session as sessions
from kg.workspace.base import Base, PathLike, listed

# Only a write needs the importers and the gate, and they are slow to import.
if TYPE_CHECKING:
    from kg.sources.reading import Known, Reading
    from kg.write.decisions import Decision
    from kg.write.intake import Ingestion, Progress
    from kg.write.shapes import KeptShapes


class Writing(Base):
    def ingest(
        self,
        *paths: PathLike | Sequence[PathLike],
        dry_run: bool = False,
        strict: bool = False,
        namespace: str | None = None,
        progress: "Progress | None" = None,
    ) -> "Ingestion":
        """Read files, folders or `-`. Input that is refused is in the result, and raises nothing."""
        from kg.sources import files, registry
        from kg.sources.reading import Options

        named = files.find([path for given in paths for path in listed(given)])
        result = self._land(lambda known: registry.read(named, Options(namespace, known)), dry_run, strict, progress)
        if not (result.accepted or result.duplicates or result.rejected):
            where = ", ".join(os.fspath(path) for given in paths for path in listed(given))
            raise InputError(f"there is no file of a known kind to ingest ({len(result.skipped)} skipped)", where)
        return result

    def _land(
        self,
        read: "Callable[[Known], Reading]",
        dry_run: bool = False,
        strict: bool = False,
        progress: "Progress | None" = None,
    ) -> "Ingestion":
        """Take what a reader gives through the gate. All input is read before the store is opened."""
        from kg.write.intake import Intake
        from kg.write.names import KnownNames
        from kg.write.writer import Writer

        intake = Intake(strict, dry_run, progress or (lambda *_: None))
        with closing(intake.spool):
            intake.read(read(KnownNames(intake.spool, self._graph if sessions.exists(self.path) else None)))
            if intake.spool.size:
                unborn = dry_run and not sessions.exists(self.path)
                with sessions.opened(None) if unborn else self._session(write=True, create=True) as session:
                    intake.write(Writer(session))
        return intake.result()

    def confirm(self, id: str, *, agent: str, evidence: str | None = None, reason: str | None = None) -> "Decision":
        """Agree with an assertion. Its method and confidence stay as they are."""
        return self._decide(id, AssertionState.CONFIRMED, agent, evidence, reason)

    def retract(self, id: str, *, agent: str, evidence: str | None = None, reason: str | None = None) -> "Decision":
        """Take back an assertion, an alias, or all that one ingest brought."""
        return self._decide(id, AssertionState.RETRACTED, agent, evidence, reason)

    def tombstone(self, id: str, *, agent: str, evidence: str | None = None, reason: str | None = None) -> "Decision":
        """Erase an assertion's content from the journal and the index. It cannot be undone."""
        return self._decide(id, AssertionState.TOMBSTONED, agent, evidence, reason)

    def _decide(
        self, id: str, state: AssertionState, agent: str, evidence: str | None, reason: str | None
    ) -> "Decision":
        from kg.write.decisions import Grounds, decide

        with self._session(write=True) as session:
            return decide(session, id, state, Grounds(agent, evidence, reason))

    def shapes(self, *, add: PathLike | None = None, remove: str | None = None) -> "KeptShapes":
        """List, add to or remove from the team's shapes that the gate enforces. They go by their file's name."""
        from kg.gate.validator import read_shapes
        from kg.write.shapes import KeptShapes, keep_shapes
        from kg.write.writer import Writer, team_shapes

        name, turtle = (Path(add).name, read_shapes(Path(add))) if add else (remove, None)
        with self._session(write=name is not None, create=add is not None) as session:
            if name is None:
                return KeptShapes(tuple(team_shapes(session.log)))
            return keep_shapes(Writer(session, "shapes"), name, turtle)
