"""`kg history`: what each ingest brought, and what it set aside."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from kg.journal.documents import Documents
from kg.journal.log import Action, Log
from kg.model.findings import Finding, Severity
from kg.model.results import Result


@dataclass(frozen=True)
class Write(Result):
    id: str
    recorded_at: datetime
    documents: int
    """Those that it brought first, and that have not been retracted."""
    sources: tuple[str, ...]
    set_aside: tuple[Finding, ...]
    clock_warning: str | None = None
    """Set if the clock had jumped when it was dated."""


@dataclass(frozen=True)
class History(Result):
    writes: tuple[Write, ...]
    head: str
    """The digest at the end of the journal's chain."""


def set_aside_input(log: Log) -> Iterator[tuple[str, Finding]]:
    """Each fault in input that was set aside, with the id of its ingest."""
    for _, ingest, content in log.entries(Action.SET_ASIDE):
        yield ingest, Finding(**{**json.loads(content or "{}"), "severity": Severity.VIOLATION})


def history(log: Log) -> History:
    sources: dict[str, dict[str, int]] = defaultdict(dict)
    for ingest, source, number in Documents(log).sources():
        sources[ingest][source or "(no file)"] = number
    set_aside = defaultdict(list)
    for ingest, finding in set_aside_input(log):
        set_aside[ingest].append(finding)
    jumps = dict(log.clock_warnings())
    writes = (
        Write(
            ingest,
            at,
            sum(sources[ingest].values()),
            tuple(sources[ingest]),
            tuple(set_aside[ingest]),
            jumps.get(ingest),
        )
        for ingest, at in log.ingests()
    )
    return History(tuple(writes), log.head.digest)
