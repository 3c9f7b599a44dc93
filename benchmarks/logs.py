"""Ingests a PostgreSQL log that is mostly reads and repeats. Exits 1 if that costs over five times parsing its JSON."""

import argparse
import json
import random
import resource
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import kg

_TARGET, _SESSIONS, _START = 5, 40, datetime(2026, 3, 2, tzinfo=UTC)
_WORK = {
    ("SELECT id, total FROM shop.orders WHERE customer_id = {n} AND status = 's{n}'",): 55,
    ("SELECT count(*), max(placed_at) FROM shop.orders WHERE id IN ({n}, 7)",): 25,
    ("BEGIN", "SELECT * FROM shop.customers WHERE id = {n}", "COMMIT"): 4,
    ("INSERT INTO shop.visits (customer_id, page) VALUES ({n}, '/p/{n}')",): 5,
    ("BEGIN", "UPDATE shop.orders SET total = {n} WHERE id = {n}", "COMMIT"): 1,
}


def write_log(path: Path, statements: int) -> int:
    """One day of a pool of connections. Gives the number of transactions that write."""
    chance, lines, transactions = random.Random(1), [0] * _SESSIONS, [0] * _SESSIONS
    forms, weights, written, done = list(_WORK), list(_WORK.values()), 0, 0
    with path.open("w", encoding="utf-8") as file:
        while done < statements:
            slot, [form] = chance.randrange(_SESSIONS), chance.choices(forms, weights)
            transactions[slot] += 1
            written += any(sql.startswith(("INSERT", "UPDATE")) for sql in form)
            for sql in form:
                lines[slot], done = lines[slot] + 1, done + 1
                now = _START + timedelta(hours=23) * (done / statements)
                row = {"timestamp": f"{now:%Y-%m-%d %H:%M:%S.%f}"[:-3] + " UTC", "user": "app", "dbname": "shop"}
                row |= {"remote_host": "10.0.0.5", "session_id": f"{int(_START.timestamp()):x}.{slot:x}", "ps": "idle"}
                row |= {"session_start": f"{_START:%Y-%m-%d %H:%M:%S} UTC", "vxid": f"{slot}/{transactions[slot]}"}
                row |= {"error_severity": "LOG", "message": f"statement: {sql.format(n=chance.randrange(10**6))}"}
                row |= {"application_name": "app", "backend_type": "client backend"}
                numbers = {"pid": slot, "remote_port": 50000 + slot, "line_num": lines[slot], "txid": 0, "query_id": 0}
                file.write(json.dumps({**row, **numbers}, separators=(",", ":")) + "\n")
    return written


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("statements", nargs="?", type=int, default=1_000_000)
    statements = parser.parse_args().statements
    with tempfile.TemporaryDirectory() as scratch:
        log, store = Path(scratch, "postgresql.json"), kg.open(Path(scratch, "store"))
        written = write_log(log, statements)
        began = time.process_time()
        with log.open(encoding="utf-8") as file:
            for line in file:
                json.loads(line)
        parsed = time.process_time()
        assert not store.ingest(log, namespace="postgres://db:5432").rejected
        parsing, ingest = parsed - began, time.process_time() - parsed
        answer = store.unexplained()
        assert sum(write.transactions for write in (*answer.writes, *answer.possible)) == written
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{statements:,} statements: json.loads {parsing:.1f} CPU s, ingest {ingest:.1f} CPU s.")
    print(f"That is {ingest / parsing:.1f} times, in {megabytes} MB at the peak.")
    return ingest > _TARGET * parsing


if __name__ == "__main__":
    sys.exit(main())
