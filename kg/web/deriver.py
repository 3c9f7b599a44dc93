"""Derives acknowledged events in the background. It is a process, since a thread would hold the receiver's GIL."""

import asyncio
import logging
import os
import sys
import threading
import time
from pathlib import Path

from kg.errors import KgError
from kg.storage import session as sessions
from kg.web import children
from kg.write import inbox

_IDLE_SECONDS = 0.5
_BETWEEN_GROUPS = 0.05
"""Long enough for a command that polls the store's lock to get its turn."""
_AFTER_A_FAULT = 5


async def supervise(folder: Path) -> None:
    """Keeps a deriver running until this is cancelled. Killing it loses nothing: the inbox holds on until a commit."""
    while True:
        child = await children.start(__name__, str(folder))
        try:
            status = await child.wait()
        finally:
            await children.kill(child)
        logging.getLogger("kg.serve").error("the deriver ended with status %d, and is started again", status)
        await asyncio.sleep(_AFTER_A_FAULT)


def _end_with_the_server() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


def _derive_for_ever(folder: Path) -> None:
    while True:
        try:
            while inbox.has_waiting(folder):
                before = inbox.count_refused(folder)
                with sessions.opened(folder, write=True) as session:
                    inbox.derive_waiting(folder, session, groups=1)
                if (refused := inbox.count_refused(folder) - before) > 0:
                    print(f"{refused} event(s) were set aside. `kg refused` lists them.", file=sys.stderr)
                time.sleep(_BETWEEN_GROUPS)
            time.sleep(_IDLE_SECONDS)
        except KgError as error:
            print(f"received events are kept, but cannot be derived now: {error}", file=sys.stderr)
            time.sleep(_AFTER_A_FAULT)


if __name__ == "__main__":
    # Where cores are few, a producer that waits for its answer comes first.
    if sys.platform != "win32":
        os.nice(5)
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    _derive_for_ever(Path(sys.argv[1]))
