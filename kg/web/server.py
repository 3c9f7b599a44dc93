"""Runs the server on a store until it is told to stop."""

import logging
import socket
import sqlite3
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from filelock import FileLock, Timeout
from starlette.types import ASGIApp

from kg.errors import KgError, StoreError
from kg.storage import session as sessions
from kg.storage import snapshot
from kg.storage.files import exists
from kg.web.app import create_app
from kg.web.settings import Settings
from kg.write.migration import migrate

_LOCK = "serve.lock"
_LONGEST_HEAD = 2**18
"""A query may come in the URL."""


def serve(store: Path, settings: Settings, announce: Callable[[str], None]) -> None:
    """`announce` is called with the server's URL as soon as it accepts connections."""
    with listen(settings.host, settings.port) as listener:
        if not exists(store):
            with sessions.opened(store, write=True, create=True):
                pass
        lock = FileLock(store / _LOCK)
        try:
            lock.acquire(blocking=False)
            # A journal that is damaged or too new is reported now, and not after events were taken for it.
            with snapshot.reading(store) as session:
                migrate(store, session)
            app = create_app(store, settings)
        except Timeout:
            raise KgError(f"another `kg serve` is running on the store at {store}") from None
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"the store at {store} cannot be served: {error}") from error
        host, port = listener.getsockname()[:2]
        announce(f"http://{f'[{host}]' if ':' in host else host}:{port}")
        try:
            run(app, listener)
        finally:
            lock.release()


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, TypeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise KgError(f"the server cannot listen on {host}, port {port}: {cause}. --port names another.") from None
    # Connections inherit this. Without it, the second part of each response waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: ASGIApp, listener: socket.socket) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    # A question in a thread would otherwise keep the receiver from the GIL for 5 ms at each of its system calls.
    sys.setswitchinterval(0.0005)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        h11_max_incomplete_event_size=_LONGEST_HEAD,
        timeout_graceful_shutdown=5,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
