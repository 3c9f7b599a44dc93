"""Decides whether a store must be derived again by the present rules. Every opening imports this, so it stays light."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from kg.errors import KgError
from kg.journal import compression, tables, verification
from kg.journal.derivation import DERIVATION, Derivation
from kg.journal.log import Log
from kg.storage.files import JOURNAL
from kg.storage.session import Session

MIGRATION = "migration-"
"""How the id of a migration starts, in `kg history`. The number of its rules follows."""


def migrate(folder: Path, session: Session) -> None:
    """Derive an older store again and compress it, or go on where that was cut short.

    A store that cannot be written is left alone.
    """
    log = session.log
    if not _is_writable(folder) or not (Derivation(log.db).is_due or not log.has_wal):
        return
    if not _is_whole(folder, log):
        return
    if mended := tables.mend(log):
        _say(f"the store at {folder} had tables that did not match its journal's entries: {', '.join(mended)}. Mended.")
    if Derivation(log.db).is_due:
        _derive_in_place(folder, session)
    if Derivation(log.db).version == DERIVATION and not log.has_wal:
        compression.compress(log)
        # The index is published as it is opened again.
        session.close()


def _derive_in_place(folder: Path, session: Session) -> None:
    try:
        session.index.position()
    except KgError as error:
        # `kg index` must still run, since it is the way out from a remote index that is gone.
        _say(f"the store at {folder} cannot be migrated now: {error}")
        return
    _say(f"migrating the store at {folder}: its evidence is derived again by this release's rules. This happens once.")
    _derive_again(session)


@contextmanager
def up_to_date(folder: Path, session: Session) -> Iterator[Session]:
    """The session to answer questions from. For an older store that cannot be written, it is a migrated copy."""
    if _is_writable(folder) or not Derivation(session.log.db).is_due or not _is_whole(folder, session.log):
        yield session
        return
    _say(f"the store at {folder} is of an earlier release and cannot be written, so it is migrated in memory.")
    with closing(Log()) as log, closing(Session(log, None)) as copy:
        log.copy_from(session.log)
        tables.mend(log)
        _derive_again(copy)
        yield copy


def _is_writable(folder: Path) -> bool:
    return os.access(folder, os.W_OK) and os.access(folder / JOURNAL, os.W_OK)


def _is_whole(folder: Path, log: Log) -> bool:
    """Nothing is derived from a journal that was tampered with, and `kg verify` finds it as it was."""
    if verification.check_entries(log):
        _say(f"the store at {folder} is not migrated, since its journal is damaged. `kg verify` shows where.")
        return False
    return True


def _derive_again(session: Session) -> None:
    from kg.write.rederivation import Rederivation

    if refused := Rederivation(session, f"{MIGRATION}{DERIVATION}").run():
        _say(f"the gate refused the new records of {len(refused)} document(s), which keep their old ones:")
        for finding in list(dict.fromkeys(refused.values()))[:5]:
            _say(f"  {finding.rule}: {finding.message}")
        _say("`kg history` lists them all.")


def _say(line: str) -> None:
    print(line, file=sys.stderr)
