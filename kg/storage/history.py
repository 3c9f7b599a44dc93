"""`kg history`: who made each write, what it brought, and what it set aside."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from kg.journal.documents import Documents
from kg.journal.log import Action, Log
from kg.journal.signatures import Signature, signatures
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
    action: str = "ingest"
    """`ingest`, `confirm`, `retract`, `tombstone`, `shapes` or `migration`. `decision` in a store of format 1."""
    about: tuple[str, ...] = ()
    """The first ids that a decision named."""
    agent: str | None = None
    """None for an ingest at the command line, or with a token that has no name."""
    authenticated_by: str | None = None
    """`token` or `proxy`, if the server checked the agent's name."""
    self_declared: bool = False
    """The agent's name is only what somebody typed."""
    all: bool = False
    """The decision was on its edges in every run."""


@dataclass(frozen=True)
class History(Result):
    writes: tuple[Write, ...]
    head: str
    """The digest at the end of the journal's chain."""


def set_aside_input(log: Log) -> Iterator[tuple[str, Finding]]:
    """Each fault in input that was set aside, with the id of its ingest."""
    for _, ingest, content in log.entries(Action.SET_ASIDE):
        yield ingest, Finding(**{**json.loads(content or "{}"), "severity": Severity.VIOLATION})


def _who(write: str, signature: Signature | None) -> dict[str, Any]:
    if signature is None:
        return {"action": write.partition("-")[0]}
    actor, action, about, every_run = signature
    checked = {"authenticated_by": actor.authenticated_by, "self_declared": actor.authenticated_by is None}
    return {"action": action, "about": about, "all": every_run, "agent": actor.name, **checked}


def history(log: Log) -> History:
    sources: dict[str, dict[str, int]] = defaultdict(dict)
    for ingest, source, number in Documents(log).sources():
        sources[ingest][source or "(no file)"] = number
    set_aside = defaultdict(list)
    for ingest, finding in set_aside_input(log):
        set_aside[ingest].append(finding)
    jumps, signed = dict(log.clock_warnings()), signatures(log)
    writes = (
        Write(
            ingest,
            at,
            sum(sources[ingest].values()),
            tuple(sources[ingest]),
            tuple(set_aside[ingest]),
            jumps.get(ingest),
            **_who(ingest, signed.get(ingest)),
        )
        for ingest, at in log.ingests()
    )
    return History(tuple(writes), log.head.digest)
