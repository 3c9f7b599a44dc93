"""Data.Rentgen as a peer, on a PostgreSQL server that is made for one measurement and listens on 127.0.0.1."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from benchmarks.spark_app import FIRST_DAY


def measure(python: Path, postgres: Path, first: Path, repeats: Path, days: int) -> dict[str, float]:
    """What the repeats add, in the CPU seconds of consumer and server together, and in the database's size."""
    # PostgreSQL refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
        probe.close()
        if user:
            shutil.chown(folder, user)
        address = {"DATA_RENTGEN__DATABASE__URL": f"postgresql+asyncpg://rentgen:unused@127.0.0.1:{port}/postgres"}

        def run(*command: object, user: str | None = None) -> str:
            words, variables = list(map(str, command)), os.environ | address
            done = subprocess.run(words, capture_output=True, text=True, cwd=folder, env=variables, user=user)
            if done.returncode:
                raise SystemExit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
            return done.stdout

        @contextmanager
        def serving(seconds: list[float]) -> Iterator[None]:
            """Adds the CPU seconds of the server, with its children, to the list."""
            command = [postgres / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
            server = subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=folder, user=user)
            try:
                while subprocess.call([postgres / "pg_isready", "-q", "-h", "127.0.0.1", "-p", port, "-U", "rentgen"]):
                    assert server.poll() is None, "PostgreSQL did not start"
                    time.sleep(0.2)
                yield
            finally:
                if server.returncode is None:
                    os.kill(server.pid, signal.SIGINT)
                    _, server.returncode, usage = os.wait4(server.pid, 0)
                    seconds.append(usage.ru_utime + usage.ru_stime)

        run(postgres / "initdb", "-D", "data", "-U", "rentgen", "-A", "trust", "-E", "UTF8", "--no-sync", user=user)
        consumer, server = Path(__file__).with_name("rentgen_consumer.py"), list[float]()
        period = "--start", FIRST_DAY.isoformat(), "--end", (FIRST_DAY + timedelta(days=days + 31)).isoformat()
        with serving([]):
            run(python, "-m", "data_rentgen.db.migrations", "upgrade", "head")
            run(python, "-m", "data_rentgen.db.scripts.create_partitions", *period)
            run(python, "-P", consumer, first, os.devnull)
        # The server's start, its stop and the consumer's warming up are measured alone, and taken off.
        for events in (os.devnull, repeats):
            with serving(server):
                spent = dict(json.loads(run(python, "-P", consumer, first, events)))
    return spent | {"seconds": spent["seconds"] + server[1] - server[0]}
