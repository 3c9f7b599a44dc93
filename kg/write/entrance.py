"""The ways into a store: files, and what the recorder or `kg match` would otherwise write as YAML."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kg.errors import InputError, KgError
from kg.journal.signatures import sign
from kg.model.actors import Actor
from kg.model.findings import Finding, Severity
from kg.questions.graph import Graph
from kg.sources import files, registry
from kg.sources.authored.documents import read_documents
from kg.sources.authored.nodes import Context, Node
from kg.sources.reading import Known, Options, Reading
from kg.sql.cache import SqlCache
from kg.storage import session as sessions
from kg.storage.files import exists
from kg.write.intake import Ingestion, Intake
from kg.write.names import KnownNames
from kg.write.writer import Writer

if TYPE_CHECKING:
    from kg.write.sending import Server


@dataclass(frozen=True)
class Entrance:
    folder: Path
    graph: Callable[[], AbstractContextManager[Graph]]
    """Opens the store to look up a name."""
    session: Callable[[], AbstractContextManager[sessions.Session]]
    """Opens it for writing."""
    actor: Actor | None = None
    """Whom the server took the input from."""
    server: "Server | None" = None
    """The input goes there, and the folder is left alone."""

    def ingest_files(self, paths: Sequence[str | os.PathLike[str]], namespace: str | None, intake: Intake) -> Ingestion:
        named = files.find(paths)
        result = self.ingest(lambda known: registry.read(named, Options(namespace, known)), intake)
        if not (result.accepted or result.duplicates or result.rejected):
            where = ", ".join(os.fspath(path) for path in paths)
            raise InputError(f"there is no file of a known kind to ingest ({len(result.skipped)} skipped)", where)
        return result

    def ingest_sections(self, sections: Mapping[str, object], source: str, new_run: str | None = None) -> Ingestion:
        """Ingest `sections` as if they were the content of an authored YAML file."""

        def read(known: Known) -> Reading:
            if new_run is not None and new_run in known.run_ids(new_run):
                raise KgError(f"the run {new_run!r} is already recorded. Give each execution an id of its own.")
            return read_documents([Node.of(sections)], Context(source, Options(None, known)))

        return self.ingest(read, Intake())

    def ingest_recorded(self, sections: Mapping[str, object], new_run: str | None) -> None:
        done = self.ingest_sections(sections, "the recorder", new_run)
        if done.rejected:
            reasons = (f"{f.rule}: {f.message}" for f in done.findings if f.severity is Severity.VIOLATION)
            raise KgError("\n  ".join(["the run could not be recorded:", *dict.fromkeys(reasons)]))

    def ingest_documents(self, read: Callable[[Known], Reading]) -> Sequence[Finding]:
        return self.ingest(read, Intake()).findings

    def ingest(self, read: Callable[[Known], Reading], intake: Intake) -> Ingestion:
        """All input is read before the store is opened for writing."""
        if self.server:
            return self.server.ingest(read, intake)
        with closing(intake.spool):
            with SqlCache(self.folder).in_use() as intake.redactions:
                intake.read(read(KnownNames(intake.spool, self.graph if exists(self.folder) else None)))
            if intake.spool.size:
                in_memory = intake.dry_run and not exists(self.folder)
                with sessions.opened(None) if in_memory else self.session() as session:
                    writer = Writer(session)
                    if self.actor:
                        sign(writer.log, writer.id, self.actor, "ingest")
                    intake.write(writer)
        return intake.result()
