"""Logs in the server's own form, written by hand where a test needs exact times or a missing row."""

import json
from datetime import UTC, datetime, timedelta

NAMESPACE = "postgres://db:5432"
NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)


class Log:
    def __init__(self, start=NOON):
        self.now, self.rows, self._sessions = start, [], 0

    def session(self, user="analyst", *statements):
        """With statements, the session runs them and ends."""
        self._sessions += 1
        session = Session(self, user, self._sessions)
        if statements:
            session.run(*statements).end()
        return session

    def save(self, path, rows=slice(None)):
        path.write_text("".join(json.dumps(row) + "\n" for row in self.rows[rows]))
        return path


class Session:
    def __init__(self, log, user, number):
        self._log, self._line, self._slot, self._transaction, self._in_block = log, 0, number, 1, False
        started = f"{log.now:%Y-%m-%d %H:%M:%S} UTC"
        self._own = {"user": user, "dbname": "shop", "session_id": f"{int(log.now.timestamp()):x}.{number:x}"}
        self._own["session_start"] = started
        self.row("connection authorized")

    def row(self, message, severity="LOG", **more):
        self._line += 1
        self._log.now += timedelta(milliseconds=100)
        time, vxid = f"{self._log.now:%Y-%m-%d %H:%M:%S.%f}"[:-3] + " UTC", f"{self._slot}/{self._transaction}"
        row = {"timestamp": time, **self._own, "line_num": self._line, "vxid": vxid, "txid": 0}
        self._log.rows.append({**row, "error_severity": severity, "message": message, **more})
        return self

    def run(self, *statements):
        for sql in statements:
            self._transaction += not self._in_block
            self.row(f"statement: {sql}")
            self._in_block = sql == "BEGIN" or (self._in_block and sql not in ("COMMIT", "ROLLBACK"))
        return self

    def end(self):
        self.row("disconnection: session time: 0:00:01.000")


def listed(writes):
    return [(write.operation, write.target.name.removeprefix("shop."), write.account) for write in writes]
