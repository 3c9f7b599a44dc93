"""The verbs that bring in lineage, or decide about it."""

import sys
import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from kg.errors import KgError
from kg.model.actors import Actor
from kg.model.codes import AssertionState
from kg.workspace.view import PathLike, listed
from kg.workspace.watching import Watching

# These modules are slow to import, so each verb imports its own.
if TYPE_CHECKING:
    from kg.recorder import RunOptions, RunRecorder, Table
    from kg.recorder.commands import CommandRun
    from kg.write.decisions import Decision
    from kg.write.intake import Ingestion, Progress
    from kg.write.matching import Matches
    from kg.write.shapes import KeptShapes


class Writing(Watching):
    def ingest(
        self,
        *paths: PathLike | Sequence[PathLike],
        dry_run: bool = False,
        strict: bool = False,
        namespace: str | None = None,
        progress: "Progress | None" = None,
        server: str | None = None,
    ) -> "Ingestion":
        """Read files, folders or `-`. Input that is refused is in the result, and raises nothing.

        With `server`, it goes to the store of that `kg serve`, with the token in KG_TOKEN. So it does for a run.
        """
        from kg.write.intake import Intake

        intake = Intake(strict, dry_run, progress or (lambda *_: None))
        named = [path for given in paths for path in listed(given)]
        return self._entrance(server).ingest_files(named, namespace, intake)

    def confirm(
        self,
        id: str | Sequence[str],
        *,
        agent: str,
        evidence: str | None = None,
        reason: str | None = None,
        all: bool = False,
    ) -> "Decision":
        """Agree with an assertion. Its method and confidence stay as they are."""
        return self._decide(id, AssertionState.CONFIRMED, agent, evidence, reason, all)

    def retract(
        self,
        id: str | Sequence[str],
        *,
        agent: str,
        evidence: str | None = None,
        reason: str | None = None,
        all: bool = False,
    ) -> "Decision":
        """Take back an assertion, an alias, or all that one ingest brought."""
        return self._decide(id, AssertionState.RETRACTED, agent, evidence, reason, all)

    def tombstone(
        self,
        id: str | Sequence[str],
        *,
        agent: str,
        evidence: str | None = None,
        reason: str | None = None,
        all: bool = False,
    ) -> "Decision":
        """Erase assertions' content from the journal and the index, in one commit. It cannot be undone."""
        return self._decide(id, AssertionState.TOMBSTONED, agent, evidence, reason, all)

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

    def record(
        self, pipeline: str, *, namespace: str, server: str | None = None, **options: "Unpack[RunOptions]"
    ) -> "RunRecorder":
        """A context manager that records a run of the calling code."""
        from kg.recorder import RunRecorder

        caller = sys._getframe(1)
        # A notebook's cells have names that are no files, or files that do not last.
        file = caller.f_globals.get("__file__")
        script = Path(file).resolve() if isinstance(file, str) and Path(file).is_file() else None
        return RunRecorder(self._entrance(server, for_a_run=True).ingest_recorded, pipeline, namespace, script, options)

    def run(
        self,
        command: Sequence[str],
        *,
        pipeline: str,
        input: PathLike | Sequence[PathLike] = (),
        output: PathLike | Sequence[PathLike] = (),
        table: Sequence["Table"] = (),
        code: PathLike | Sequence[PathLike] = (),
        interval: Sequence[date | str] | None = None,
        nondeterminism: str | Sequence[str] = (),
        namespace: str | None = None,
        run_id: str | None = None,
        watch: bool = True,
        server: str | None = None,
    ) -> "CommandRun":
        """Seal a pin, run a command, and record it. A command that fails is in the result, and raises nothing."""
        from kg.recorder.commands import CommandOptions, run_command
        from kg.recorder.seal import several

        reads, writes, files = ([Path(path) for path in listed(paths)] for paths in (input, output, code))
        declared = interval or (), several(nondeterminism), namespace, run_id or str(uuid.uuid4()), watch
        options = CommandOptions(pipeline, [*reads, *table], writes, files, *declared)
        land = self._entrance(server, for_a_run=True).ingest_documents
        return run_command(list(map(str, several(command))), options, self.path, land)

    def match(
        self,
        boundary: str,
        *,
        namespace: str | None = None,
        targets: Sequence[str] = (),
        columns: Sequence[str] = (),
        record: bool = False,
        agent: str | None = None,
    ) -> "Matches":
        """Propose links from a boundary node's columns to columns of the same name. Nothing is written unless asked."""
        from kg.write.matching import Proposal

        if record and not (agent or "").strip():
            raise KgError("recording needs its agent: the position or person who answers for it")
        with self._graph() as graph:
            proposal = Proposal(graph, boundary, namespace, targets, columns)
        return proposal.record(str(agent), self._entrance().ingest_sections) if record else proposal.matches()

    def _decide(
        self,
        id: str | Sequence[str],
        state: AssertionState,
        agent: str,
        evidence: str | None,
        reason: str | None,
        every_run: bool,
    ) -> "Decision":
        from kg.write.decisions import Grounds, decide
        from kg.write.erasure import Erasure
        from kg.write.inbox import refused_documents
        from kg.write.remains import remains

        erasures: list[Erasure] = []
        with self._session(write=True) as session:
            ids = [id] if isinstance(id, str) else list(id)
            actor = self._actor or Actor(agent)
            grounds = Grounds(actor.name, evidence, reason, actor.authenticated_by)
            decision = decide(session, ids, state, grounds, every_run=every_run, on_erasure=erasures.append)
        # The search reads the whole journal, so it comes after the lock is given up.
        for erasure in (found for found in erasures if found.columns):
            with self.without_waiting()._session() as session:
                stays = remains(session.log, refused_documents(self.path), erasure.columns, erasure.edges)
                decision = replace(decision, kept=(*decision.kept, *stays))
        return decision
