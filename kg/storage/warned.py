"""Where the gate has given warnings, so that the explorer's Findings need not validate the whole graph.

The gate lets no violation in, and reports each warning that a write brings about. So over an unbroken stretch of
commits, a finding can stand only where the gate has warned, or where one stood at the start.

The files are only a shortcut. If they are missing, damaged or of other commits, the whole graph is validated.
"""

import json
import secrets
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import zstandard

from kg import resources
from kg.journal.log import START, Action, Log, Position
from kg.model.findings import Finding, Severity, Suspects
from kg.storage.files import JOURNAL

_GATED, _VALIDATED = "warned.cache", "validated.cache"
"""Writers keep the first, for the latest commits. The second is from the last whole validation, for all before it."""
_NODES_OF_A_RULE = 20
"""Past so many, a rule is checked everywhere. So the files do not grow with the history."""


class _Stretch(NamedTuple):
    since: int
    end: Position
    suspects: Suspects


class Warned:
    def __init__(self, store: Path) -> None:
        self._store = store

    def note_commit(self, before: Position, commit: Position, findings: Iterable[Finding]) -> None:
        """With the gate's findings on it. The caller holds the store's lock, and has not yet published the commit."""
        kept = self._read(_GATED)
        since, _, suspects = kept if kept and kept.end == before else _Stretch(before.seq, before, {})
        self._write(_GATED, _Stretch(since, commit, suspects), findings)

    def note_validation(self, commit: Position, findings: Iterable[Finding]) -> None:
        self._write(_VALIDATED, _Stretch(0, commit, {}), findings)

    def suspects(self, log: Log, commit: Position) -> Suspects | None:
        """All that can have a finding at a commit. None if that is not known."""
        gated, base = self._read(_GATED), self._read(_VALIDATED)
        if not (base and base.end.seq <= commit.seq and log.holds(base.end)):
            base = _Stretch(0, START, {})
        if log.entries(Action.SHAPES, after=base.end.seq):
            return None
        if base.end == commit:
            return base.suspects
        if not (gated and gated.since <= base.end.seq and commit.seq <= gated.end.seq and self._holds(log, gated.end)):
            return None
        return _joined(base.suspects, gated.suspects)

    def _holds(self, log: Log, position: Position) -> bool:
        """A writer may have gone on since the reader's view of the journal began."""
        if position.seq <= log.head.seq:
            return log.holds(position)
        with closing(Log(self._store / JOURNAL)) as later:
            return later.holds(position)

    def _read(self, name: str) -> _Stretch | None:
        with suppress(OSError, zstandard.ZstdError, ValueError, TypeError, MemoryError):
            profile, since, seq, chain, suspects = json.loads(zstandard.decompress((self._store / name).read_bytes()))
            if profile == resources.profile_digest():
                return _Stretch(since, Position(seq, bytes.fromhex(chain)), suspects)
        return None

    def _write(self, name: str, stretch: _Stretch, findings: Iterable[Finding]) -> None:
        since, (seq, chain), suspects = stretch
        for found in findings:
            if found.severity is not Severity.WARNING:
                return
            is_ours = found.focus and found.focus.startswith("urn:lineage-kg:")
            suspects = _joined(suspects, {found.rule: [str(found.focus)] if is_ours else None})
        content = json.dumps([resources.profile_digest(), since, seq, chain.hex(), suspects]).encode()
        draft = self._store / f"{name}.{secrets.token_hex(4)}"
        with suppress(OSError):
            try:
                draft.write_bytes(zstandard.ZstdCompressor(level=1, write_checksum=True).compress(content))
                draft.replace(self._store / name)
            finally:
                draft.unlink(missing_ok=True)

    def discard(self) -> None:
        for name in (_GATED, _VALIDATED):
            for path in self._store.glob(f"{name}*"):
                path.unlink(missing_ok=True)


def _joined(one: Suspects, other: Suspects) -> Suspects:
    joined = dict(one)
    for rule, more in other.items():
        known = joined.get(rule, [])
        nodes = None if known is None or more is None else list(dict.fromkeys([*known, *more]))
        joined[rule] = nodes if nodes and len(nodes) <= _NODES_OF_A_RULE else None
    return joined
