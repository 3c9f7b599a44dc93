"""Takes received events from the inbox through the gate. Every opening of a store imports this, so it stays light."""

import time
from collections.abc import Container, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from kg.errors import NotFoundError
from kg.journal.inbox import INBOX, Inbox, Kept, Waiting, opened
from kg.model.documents import Document
from kg.model.findings import Finding, Severity
from kg.model.results import Result
from kg.storage import session as sessions
from kg.storage.session import Session
from kg.write import migration
from kg.write.faults import OF_THE_STORE, blame_on_input

if TYPE_CHECKING:
    from kg.write.writer import Writer

_BYTES_PER_GROUP = 500_000
_MAX_TRIES = 4
"""Two in groups and two alone, since a single death may have had another cause, such as a restart."""
_DIED = Finding(
    "deriver-died",
    Severity.VIOLATION,
    f"{_MAX_TRIES} processes in a row died while deriving from this event, perhaps for lack of memory. "
    "`kg refused --retry` tries it again.",
)


@dataclass(frozen=True)
class RefusedEvent(Result):
    id: str
    """The digest of the event as it was sent."""
    received_at: datetime
    event_type: str | None
    event_time: str
    name: str
    """Of its job, or of its dataset."""
    run: str | None
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Refused(Result):
    events: tuple[RefusedEvent, ...]
    accepted: int = 0
    """Those that landed when they were tried again."""
    dropped: int = 0


def has_waiting(folder: Path) -> bool:
    """Whether the receiver has acknowledged events that are not derived yet. It takes no lock on the store."""
    if not (folder / INBOX).is_file():
        return False
    with opened(folder) as inbox:
        return bool(inbox.span())


def await_derived(folder: Path) -> None:
    """Return once the events acknowledged so far are derived: by the holder of the lock, or else by this thread."""
    with opened(folder) as inbox:
        last = inbox.span().stop - 1
        while (waiting := inbox.span()) and waiting.start <= last:
            with sessions.explaining(folder, write=True):
                if (session := sessions.open_if_free(folder, write=True)) is not None:
                    with sessions.using(session, folder, write=True):
                        migration.migrate(folder, session)
                        derive_waiting(folder, session)
                    return
            time.sleep(0.02)


def let_in(folder: Path, writer: "Writer") -> None:
    """Between two commits of a long ingest, derive the received events, for which readers may be waiting."""
    if has_waiting(folder):
        # The ingest's last commit may still be on its way into the index.
        writer.index.position()
        derive_waiting(folder, writer.session)


def derive_waiting(folder: Path, session: Session, *, groups: int | None = None) -> None:
    """Derive what was waiting when this was called, or its first groups. The session must be open for writing."""
    from kg.write.writer import Writer

    with opened(folder) as inbox:
        # Later arrivals are left, or a busy receiver would keep the caller here for ever.
        through, done = inbox.span().stop - 1, 0
        writer = Writer(session, "received")
        while done != groups and (group := inbox.oldest(through, _BYTES_PER_GROUP)):
            refused = _try(inbox, writer, group)
            # Readers take an event that has left the inbox to be published. An index is published as it is opened.
            if not session.remote:
                writer.index.position()
            inbox.settle(group, refused)
            done += 1


def _try(inbox: Inbox, writer: "Writer", group: Sequence[Waiting]) -> dict[str, list[Finding]]:
    """The try is counted on disk first, since a process that dies cannot say what it died of."""
    documents = [w.document for w in group if w.document and w.document.digest not in writer.documents]
    if not documents or group[0].tries >= _MAX_TRIES:
        return {document.digest: [_DIED] for document in documents}
    # Catching the index up can take long, and a death meanwhile is no fault of these events.
    writer.index.position()
    inbox.count_try(group, 1)
    try:
        return _land(writer, documents)
    except (Exception, KeyboardInterrupt):
        with suppress(*OF_THE_STORE):
            inbox.count_try(group, -1)
        raise


def _land(writer: "Writer", documents: Sequence[Document]) -> dict[str, list[Finding]]:
    """Commit a group. If it fails it is halved, so only faulty events are refused. Returns their findings."""
    from kg.write.intake import Intake

    intake = Intake()
    try:
        with closing(intake.spool):
            intake.read(iter(documents))
            intake.write(writer)
        findings = [found for found in intake.result().findings if found.severity is Severity.VIOLATION]
    except Exception as error:
        # Every command derives what waits. An event that triggers a bug must not block the store for good.
        findings = [blame_on_input(error)]
        # The fault may have come between the log's commit and the index's. A closed index catches up as it opens.
        writer.session.close()
    left = list({d.digest: d for d in documents if d.digest not in writer.documents}.values())
    if len(documents) == 1 or not left:
        return {document.digest: findings for document in left}
    half = (len(left) + 1) // 2
    return _land(writer, left[:half]) | (_land(writer, left[half:]) if left[half:] else {})


def count_refused(folder: Path) -> int:
    if not (folder / INBOX).is_file():
        return 0
    with opened(folder) as inbox:
        return inbox.count_refused()


def _refused(folder: Path) -> list[Kept]:
    if not (folder / INBOX).is_file():
        return []
    with opened(folder) as inbox:
        return inbox.refused()


def refused_documents(folder: Path) -> list[Document]:
    return [kept.document for kept in _refused(folder) if kept.document]


class _EveryRun:
    def __contains__(self, _: object) -> bool:
        return True


def refused_runs(folder: Path) -> Container[str]:
    """The ids of the runs, parents and roots that refused events name. Their record is known to lack something.

    A damaged event may be of any run.
    """
    documents = [kept.document for kept in _refused(folder)]
    if None in documents:
        return _EveryRun()
    keys = [key for document in filter(None, documents) for key in document.keys]
    return frozenset(key.removeprefix("run:") for key in keys if key.startswith("run:"))


def list_refused(folder: Path, wanted: Sequence[str] = ()) -> tuple[RefusedEvent, ...]:
    """All, or those whose ids start as given."""
    events = [_described(kept) for kept in _refused(folder)]
    chosen = set()
    for start in wanted:
        ids = [event.id for event in events if event.id.startswith(f"sha256:{start.removeprefix('sha256:')}")]
        if not ids:
            raise NotFoundError(f"no refused event has the id {start!r}. `kg refused` lists them.")
        if len(ids) > 1:
            raise NotFoundError(f"{start!r} starts several ids. Choose one:", ids[:20])
        chosen.update(ids)
    return tuple(event for event in events if event.id in chosen or not wanted)


def retry_refused(folder: Path, session: Session, wanted: Sequence[str] = ()) -> Refused:
    ids = [event.id for event in list_refused(folder, wanted)]
    if ids:
        with opened(folder) as inbox:
            inbox.requeue(ids)
        derive_waiting(folder, session)
    tried = set(ids)
    still = tuple(event for event in list_refused(folder) if event.id in tried)
    return Refused(still, accepted=len(ids) - len(still))


def drop_refused(folder: Path, wanted: Sequence[str]) -> Refused:
    ids = [event.id for event in list_refused(folder, wanted)]
    if ids:
        with opened(folder) as inbox:
            inbox.drop(ids)
    return Refused(list_refused(folder), dropped=len(ids))


def _described(kept: Kept) -> RefusedEvent:
    if kept.document is None:
        return RefusedEvent(kept.digest, kept.received_at, None, "", "(damaged)", None, kept.findings)
    body = kept.document.body
    name = (body.get("job") or body["dataset"])["name"]
    run = body.get("run", {}).get("runId")
    return RefusedEvent(
        kept.digest, kept.received_at, body.get("eventType"), body["eventTime"], name, run, kept.findings
    )
