"""Random transactions whose fate the tables themselves tell.

Each write puts a value into a column of its own, so the columns that hold a value at the end are exactly the
writes that lasted. Two schemas have the same table names, and temporary tables may hide both.
"""

import random

TABLES = [(schema, name) for schema in ("public", "other") for name in ("a", "b")]
VALUE = 7654321
_CONTROL = {
    "BEGIN": 8,
    "START TRANSACTION": 2,
    "COMMIT": 8,
    "END": 1,
    "ROLLBACK": 3,
    "COMMIT AND CHAIN": 1,
    "ROLLBACK AND CHAIN": 1,
    "SAVEPOINT p": 4,
    "SAVEPOINT q": 2,
    "ROLLBACK TO p": 4,
    "ROLLBACK TO SAVEPOINT q": 2,
    "RELEASE p": 2,
    "SELECT 1 / 0": 2,
    "SELECT count(*) FROM a WHERE 'CANARY' <> 'delete from a'": 4,
    "SET search_path TO other, public": 2,
    "SET search_path = public": 1,
    "SET LOCAL search_path TO other": 1,
    "SELECT set_config('search_path', 'other', false)": 1,
    "RESET search_path": 1,
    "CREATE TEMP TABLE b (LIKE public.b)": 1,
    "CREATE TEMP TABLE a (LIKE public.a) ON COMMIT DROP": 1,
    "DISCARD TEMP": 1,
    "INSERT INTO public.checked VALUES (NULL)": 1,
}
_WRITES = (
    "INSERT INTO {table} ({column}) VALUES ({value})",
    "insert into {table} ({column}) select {value} + 0 * count(n) from public.checked /* CANARY; COMMIT */",
    "WITH made AS (INSERT INTO {table} ({column}) VALUES ({value}) RETURNING 1) SELECT * FROM made",
    "EXPLAIN ANALYZE INSERT INTO {table} ({column}) VALUES ({value})",
    "EXPLAIN INSERT INTO {table} ({column}) VALUES ({value})",
    "MERGE INTO {table} USING (SELECT 1) one ON false WHEN NOT MATCHED THEN INSERT ({column}) VALUES ({value})",
)


class Workload:
    def __init__(self, server, seed, steps):
        self._server, self._random, self._steps, self._written = server, random.Random(seed), steps, 0
        self.database = f"seed{seed}"
        self.sent = []

    def run(self):
        """Gives each table and column that holds a value at the end."""
        with self._server.connect() as client:
            client.query(f"CREATE DATABASE {self.database}")
        columns = [f"c{n}" for n in range(self._steps)]
        with self._connect() as client:
            client.query("CREATE SCHEMA other")
            for schema, name in TABLES:
                client.query(f"CREATE TABLE {schema}.{name} ({', '.join(f'{column} int' for column in columns)})")
            client.query("CREATE TABLE checked (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
        clients = [self._connect() for _ in range(3)]
        for _ in range(self._steps):
            at = self._random.randrange(len(clients))
            if self._random.random() < 0.03:
                clients[at].close()
                clients[at] = self._connect()
            else:
                self._step(clients[at], at)
        for client in clients:
            client.close()
        with self._connect() as client:
            held = "SELECT DISTINCT key FROM {}.{} t, jsonb_each_text(to_jsonb(t)) WHERE value IS NOT NULL"
            return {(".".join((self.database, *t)), column) for t in TABLES for column in client.query(held.format(*t))}

    def _connect(self):
        return self._server.connect(database=self.database)

    def _write(self, value=VALUE, forms=_WRITES, *, qualified=False):
        schema, name = self._random.choice(TABLES)
        table = f"{schema}.{name}" if qualified or self._random.random() < 0.4 else name
        self._written += 1
        return self._random.choice(forms).format(table=table, column=f"c{self._written - 1}", value=value)

    def _statement(self):
        if self._random.random() < 0.4:
            return self._write()
        return self._random.choices(list(_CONTROL), list(_CONTROL.values()))[0]

    def _step(self, client, at):
        pick = self._random.random()
        if client.state == "E" and pick < 0.6:
            sent = [self._random.choice(["ROLLBACK TO p", "ROLLBACK TO q", "COMMIT", "ROLLBACK"])]
        elif pick < 0.65:
            sent = [self._statement()]
        elif pick < 0.75:
            sent = ["; ".join(self._statement() for _ in range(self._random.randint(2, 3)))]
        elif pick < 0.78:
            sent = ["SELEC 'CANARY'"]
        elif pick < 0.81:
            # This fails only when it is committed.
            sent = [f"INSERT INTO public.checked VALUES ({len(self.sent)}), ({len(self.sent)})"]
        elif pick < 0.86:
            name = f"p{len(self.sent)}"
            sent = [
                f"PREPARE {name} AS {self._write('$1', _WRITES[:1])}",
                self._statement(),
                f"EXECUTE {name}({VALUE})",
            ]
        else:
            values = [VALUE, VALUE, VALUE, "CANARY"]
            batch = [(self._write("$1", _WRITES[:1]), self._random.choice(values)) for _ in range(2)]
            batch += [(self._statement(),)] * (self._random.random() < 0.4)
            self.sent.append((at, batch))
            client.pipeline(*batch)
            return
        for sql in sent:
            self.sent.append((at, sql))
            client.query(sql)
