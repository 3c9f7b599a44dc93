"""One run: sealed as it starts, and recorded as each attempt ends."""

import logging
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeAlias

from kg.errors import KgError
from kg.model.codes import RunState
from kg.model.manifests import RECORDER
from kg.model.times import format_time, now
from kg.recorder.attempts import AttemptRecorder, state_after
from kg.recorder.data import Data, Sighting
from kg.recorder.seal import RunOptions, Seal

Land: TypeAlias = Callable[[Mapping[str, object], str | None], None]
"""Stores what a YAML file would hold, or raises KgError. With a run's id, it first checks that the id is new."""

_LOG = logging.getLogger("kg.recorder")


class RunRecorder:
    """A context manager. It never swallows or replaces the pipeline's own exception."""

    def __init__(self, land: Land, pipeline: str, namespace: str, caller: Path | None, options: RunOptions) -> None:
        self.id = options.get("run_id") or str(uuid.uuid4())
        self._land, self._caller, self._options = land, caller, options
        self._pipeline, self._namespace = pipeline, namespace
        self._seal: Seal | None = None
        self._tries: Counter[str] = Counter()
        self._ended: list[AttemptRecorder] = []
        self._unrecorded = 0
        """Attempts that were begun, and are not in the store."""
        self._drift: dict[str, object] = {}
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        seal = Seal(self._pipeline, self._namespace, self._caller, self._options)
        pin, started = seal.pin(), format_time(now())
        succession = {key: self._options.get(key) for key in ("kind", "predecessor")}
        start = self._entry(state=RunState.STARTED, started=started, pin=pin | {"sealed": started}, **succession)
        self._land(start, self.id)
        self._seal = seal
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._lock, _beside(error):
            try:
                # With an attempt missing from the record, no end state would be the whole truth.
                state = RunState.UNKNOWN if self._unrecorded else state_after(error)
                self._record(self._entry(state=state, ended=format_time(now())))
            finally:
                self._seal = None

    def attempt(self, task: str | None = None) -> AttemptRecorder:
        """The next try of a task. Without a name, the task is the pipeline as a whole."""
        with self._lock:
            seal, task = self._sealed(), task or self._pipeline
            if "components" in self._options and task not in seal.components:
                raise KgError(f"{task!r} is none of the pinned components: {', '.join(seal.components)}")
            self._tries[task] += 1
            self._unrecorded += 1
            item = {"task": task, "sequence": self._tries[task], "logic": seal.logic_digest}
            return AttemptRecorder(item, self._namespace, self._end_attempt)

    def publish(self, data: Data, *, version: str | None = None, visibility: str | None = None) -> None:
        """Note that the run's last materialization of this dataset was made available."""
        with self._lock:
            self._sealed()
            named = Sighting.named(data, self._namespace)
            writer = next((attempt for attempt in reversed(self._ended) if named.key in attempt.outputs), None)
            if writer is None:
                raise KgError(f"{named.name} cannot be published: no attempt of this run has materialized it and ended")
            written = writer.outputs[named.key].data
            if written.has_changed() or named.snapshot not in (None, written.snapshot):
                raise KgError(f"{named.name} cannot be published: it is no longer what was materialized")
            stage = {"date": format_time(now()), "version": version, "visibility": visibility, "digest": written.digest}
            writes = [
                write | {"published": stage} if (write["namespace"], write["dataset"]) == named.key else write
                for write in writer.item["writes"]
            ]
            self._land(self._entry(attempts=[writer.item | {"writes": writes}]), None)

    def _sealed(self) -> Seal:
        if self._seal is None:
            raise KgError("the run is not under way. Use it in a with statement.")
        return self._seal

    def _entry(self, **parts: Any) -> dict[str, object]:
        identity = {"id": self.id, "pipeline": self._pipeline, "namespace": self._namespace, "reported_by": RECORDER}
        return {"runs": [identity | parts]}

    def _end_attempt(self, attempt: AttemptRecorder, error: BaseException | None) -> None:
        missing = None
        with _beside(error):
            missing = attempt.conclude(error, self.id)
            with self._lock:
                self._ended.append(attempt)
                self._record(self._entry(attempts=[attempt.item]))
                self._unrecorded -= 1
        if missing and error is None:
            raise missing

    def _record(self, entry: dict[str, object]) -> None:
        """Code or an input that is no longer as sealed is reported with it, and the run is then only explainable."""
        drift = self._sealed().drift({key for attempt in self._ended for key in attempt.touched})
        if drift and drift != self._drift:
            signed = {"run": self.id, "reported_by": RECORDER, "date": format_time(now())}
            entry["supplements"] = [signed | {"pin": drift}]
        self._land(entry, None)
        self._drift = drift


@contextmanager
def _beside(error: BaseException | None) -> Iterator[None]:
    """While the pipeline's own exception is on its way, a failure to record is only a note on it."""
    try:
        yield
    except Exception as failure:
        if error is None:
            raise
        _LOG.error("lineage was not recorded: %s", failure)
        error.add_note(f"Its lineage was not recorded: {failure}")
