"""A PostgreSQL server of the test's own on 127.0.0.1, and a client that speaks both of its protocols."""

import os
import shutil
import socket
import struct
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name), default=None)
if found := shutil.which("pg_ctl"):
    PROGRAMS = Path(found).resolve().parent
_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",
    "lock_timeout": "1s",
    "autovacuum": "off",
    "shared_buffers": "16MB",
    "max_prepared_transactions": "20",
    "logging_collector": "on",
    "log_destination": "jsonlog,csvlog",
    "log_filename": "postgresql.log",
    "log_statement": "all",
    "log_connections": "on",
    "log_disconnections": "on",
    "log_timezone": "UTC",
}


class Server:
    def __init__(self, folder, user):
        self.folder, self._user, self.port = folder, user, None

    def _run(self, program, *arguments):
        command = [PROGRAMS / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, timeout=120)

    @contextmanager
    def running(self, logs, **settings):
        """Its logs are in `logs` once it has stopped. In the name of a setting, `__` stands for a dot."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        lines = (f"{k.replace('__', '.')} = '{v}'\n" for k, v in {**_SETTINGS, "port": self.port, **settings}.items())
        (self.folder / "data" / "postgresql.conf").write_text("".join(lines))
        self._run("pg_ctl", "-w", "-l", self.folder / "start.log", "start")
        try:
            yield self
        finally:
            self._run("pg_ctl", "-w", "-m", "fast", "stop")
            shutil.copytree(self.folder / "data" / "log", logs, dirs_exist_ok=True)
            shutil.rmtree(self.folder / "data" / "log")

    def connect(self, user="dba", database="postgres"):
        return Client(self.port, user, database)


@contextmanager
def cluster():
    """The server refuses to run as root, so root lends it the account `nobody`."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        server = Server(Path(folder), user)
        server._run("initdb", "-U", "dba", "-A", "trust", "--no-sync", "--locale=C", "-E", "UTF8")
        yield server


def _text(value):
    return value.encode() + b"\0"


class Client:
    def __init__(self, port, user, database):
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=30)
        self._stream = self._socket.makefile("rb")
        self._send(b"", struct.pack("!I", 3 << 16), *map(_text, ("user", user, "database", database, "")))
        self._answer()

    def _send(self, kind, *parts):
        body = b"".join(parts)
        self._socket.sendall(kind + struct.pack("!I", len(body) + 4) + body)

    def _answer(self):
        """The first cell of each row. Sets `failed`, and `state`: I for idle, T in a block, E in a failed one."""
        rows, self.failed = [], False
        while True:
            kind, size = struct.unpack("!cI", self._stream.read(5))
            body = self._stream.read(size - 4)
            if kind == b"D":
                rows.append(body[6 : 6 + struct.unpack("!i", body[2:6])[0]].decode())
            elif kind == b"Z":
                self.state = body.decode()
                return rows
            self.failed |= kind == b"E"

    def query(self, sql):
        self._send(b"Q", _text(sql))
        return self._answer()

    def pipeline(self, *statements):
        """By the extended protocol, with one Sync at the end. Each statement is its SQL, and then its parameters."""
        for sql, *values in statements:
            bound = b"".join(struct.pack("!I", len(str(value))) + str(value).encode() for value in values)
            self._send(b"P", b"\0", _text(sql), b"\0\0")
            self._send(b"B", b"\0\0", struct.pack("!HH", 0, len(values)), bound, b"\0\0")
            self._send(b"E", b"\0", struct.pack("!I", 0))
        self._send(b"S")
        return self._answer()

    def close(self):
        """Returns when the server has ended the session."""
        self._send(b"X")
        self._stream.read()
        self._stream.close()
        self._socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
