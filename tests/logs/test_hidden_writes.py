"""Writes that a statement does not name. A real server runs each case, and its tables tell what changed."""

import os

import pytest

import kg
from tests.logs.support import NAMESPACE, NOON, Log, listed

TABLES = "CREATE TABLE a (id int PRIMARY KEY, x int); INSERT INTO a VALUES (1, 1), (2, 2); CREATE TABLE b AS TABLE a"
KEYS = (
    'CREATE TABLE "Lines" (id int PRIMARY KEY REFERENCES a ON DELETE CASCADE ON UPDATE CASCADE); '
    'CREATE TABLE notes (line int); INSERT INTO "Lines" VALUES (1); INSERT INTO notes VALUES (1); '
    'ALTER TABLE notes ADD CONSTRAINT k FOREIGN KEY (line) REFERENCES "Lines" (id) ON DELETE SET NULL ON UPDATE CASCADE'
)
PARTS = (
    "CREATE TABLE p (id int, x int) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); "
    "INSERT INTO p VALUES (1, 1)"
)
BUMP = "CREATE FUNCTION bump() RETURNS int LANGUAGE sql AS 'UPDATE b SET x = x + 1 RETURNING 1'"
TRIGGER = (
    "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {}; RETURN NEW; END $$; "
    "CREATE TRIGGER t BEFORE UPDATE ON a FOR EACH ROW EXECUTE FUNCTION f()"
)
TWO_PHASES = "BEGIN; DELETE FROM {}; PREPARE TRANSACTION 'same'"
FOLLOWED = {
    "cascade": (KEYS, "DELETE FROM a WHERE id = 1"),
    "new_key": (KEYS, "UPDATE a SET id = 9 WHERE id = 1"),
    "same_key": (KEYS, "UPDATE a SET x = 9"),
    "dropped_key": (f'{KEYS}; DROP TABLE notes, "Lines"', "DELETE FROM a"),
    "partition": (PARTS, "UPDATE p1 SET x = 9", "INSERT INTO b (x) SELECT x FROM p"),
    "parent": (PARTS, "UPDATE p SET x = 9"),
    "dropped_partition": (PARTS, "DROP TABLE p1"),
    "detached": (PARTS, "ALTER TABLE p DETACH PARTITION p1"),
    "long_detached": (f"{PARTS}; ALTER TABLE p DETACH PARTITION p1", "DELETE FROM p1"),
    "heir": ("CREATE TABLE heir () INHERITS (b)", "INSERT INTO heir VALUES (5, 5)"),
    "beside_temporary": ("", "CREATE TEMP TABLE t AS WITH gone AS (DELETE FROM a RETURNING *) TABLE gone"),
    "into_temporary": (BUMP, "CREATE TEMP TABLE t AS SELECT bump()"),
    "one_name_twice": (
        "",
        TWO_PHASES.format("a"),
        "COMMIT PREPARED 'same'",
        TWO_PHASES.format("b"),
        "ROLLBACK PREPARED 'same'",
    ),
    "bound_early": ("", "CREATE TEMP TABLE t ()", "PREPARE d AS DELETE FROM a", "CREATE TEMP TABLE a ()", "EXECUTE d"),
}
NARROW = {
    "generated": ("ALTER TABLE a ADD y int GENERATED ALWAYS AS (x * 2) STORED", "UPDATE a SET x = 9"),
    "set_by_trigger": (
        f"ALTER TABLE a ADD y int; {TRIGGER.format('NEW.y := NEW.x')}",
        "UPDATE a SET x = 9 WHERE id = 1",
    ),
}
GAPS = {
    "by_rule": ("CREATE RULE r AS ON UPDATE TO a DO ALSO DELETE FROM b", "UPDATE a SET x = 9"),
    "by_built_sql": (TRIGGER.format("EXECUTE 'DELETE FROM ' || 'b'"), "UPDATE a SET x = 9"),
    "moved_schema": ("CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 x", "ALTER SCHEMA s RENAME TO z"),
    "temporary_view": ("", "CREATE TEMP VIEW v AS TABLE a", "DELETE FROM v"),
    "temporary_last": ("", "CREATE TEMP TABLE a ()", "SET search_path = public, pg_temp", "DELETE FROM a"),
    "temporary_function": ("", BUMP.replace("bump", "pg_temp.bump"), "SELECT pg_temp.bump()"),
    "unlogged": ("", "DO $$ BEGIN SET log_statement = 'none'; END $$", "DELETE FROM a"),
}
CASES = {**FOLLOWED, **{n: (*case, "INSERT INTO b (x) SELECT y FROM a") for n, case in NARROW.items()}, **GAPS}
CONTENTS = """SELECT nspname || '.' || relname || ' ' || md5(query_to_xml(
    format('SELECT * FROM %I.%I t ORDER BY t::text', nspname, relname), true, false, '')::text)
FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p') AND nspname !~ '^(pg_|information)'"""


@pytest.fixture(scope="module")
def estate(server, tmp_path_factory):
    """The answer, and the tables that each case changed. A case has a database and an account of its own name."""
    folder, changed = tmp_path_factory.mktemp("hidden"), {}
    with server.running(folder / "logs"), server.connect() as admin:
        for name, (setup, *sent) in CASES.items():
            admin.query(f"CREATE DATABASE {name}")
            admin.query(f"CREATE ROLE {name} LOGIN SUPERUSER")
            with server.connect("dba", name) as owner, server.connect(name, name) as client:
                owner.query(f"{TABLES}; {setup}")
                before = set(owner.query(CONTENTS))
                for sql in sent:
                    client.query(sql)
                    assert (owner.failed, client.failed) == (False, False), sql
                changed[name] = {f"{name}.{row.split()[0]}" for row in before ^ set(owner.query(CONTENTS))}
    store = kg.open(folder / "store")
    assert store.ingest(folder / "logs" / "postgresql.json", namespace=NAMESPACE).rejected == 0
    return store.unexplained(), changed


@pytest.mark.slow
@pytest.mark.parametrize("name", FOLLOWED)
def test_the_tables_that_changed_are_those_written_or_reached(estate, name):
    answer, changed = estate
    own = [write for write in answer.writes if write.account == name]
    assert {ref.name for write in own for ref in write.reaches} - {"detached.public.p1"} == changed[name] != set()
    assert [gap for gap in answer.gaps if gap.account == name] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", [*NARROW, "partition"])
def test_an_update_reaches_what_read_a_column_that_the_database_kept_in_step(estate, name):
    [update] = (write for write in estate[0].writes if (write.account, write.operation) == (name, "update"))
    assert f"{name}.public.b" in {ref.name for ref in update.reaches}


@pytest.mark.slow
@pytest.mark.parametrize("name", GAPS)
def test_a_change_that_is_not_followed_is_a_gap_that_fails_the_check(estate, name):
    answer, changed = estate
    assert changed[name] - {write.target.name for write in answer.writes if write.account == name}
    assert any(gap.account == name and gap.operation != "select" for gap in answer.gaps)


def ingest(store, log):
    assert store.ingest(log.save(store.path.parent / "log.json"), namespace=NAMESPACE).rejected == 0
    return store.unexplained()


def test_a_dump_of_the_schema_gives_the_keys_that_no_log_shows(store, tmp_path):
    (log := Log()).session("analyst", "DELETE FROM a WHERE id = 1")
    assert len(ingest(store, log).writes) == 1
    (dump := tmp_path / "schema.sql").write_text(
        "ALTER TABLE ONLY sales.lines ADD CONSTRAINT k FOREIGN KEY (id) REFERENCES public.a(id) ON DELETE CASCADE;"
    )
    os.utime(dump, (NOON.timestamp() + 86400,) * 2)
    assert store.ingest(dump, namespace=NAMESPACE).rejected == 0
    assert listed(store.unexplained().writes)[1:] == [("cascade", "sales.lines", "analyst")]


def test_a_bare_name_that_only_another_schema_is_known_to_have_is_a_gap_until_the_write_is_explained(store):
    log = Log()
    log.session("etl", "INSERT INTO mart.report (x) VALUES (1)")
    log.session("analyst", "UPDATE report SET x = 0")
    answer = ingest(store, log)
    assert ["mart.report" in gap.reason for gap in answer.gaps] == [True]
    store.justify(answer.writes[1].id, agent="Steward", evidence="T-1", reason="a table of that name in public")
    assert store.unexplained().gaps == ()


def test_a_bare_name_that_no_schema_of_a_longer_path_is_known_to_have_is_a_gap(store):
    (log := Log()).session("analyst", "SET search_path TO mart, public", "UPDATE report SET x = 0")
    assert ["several schemas" in gap.reason for gap in ingest(store, log).gaps] == [True]


def test_logging_by_duration_shows_a_failed_call_that_may_have_committed(store):
    session = (log := Log()).session().row("duration: 0.100 ms  statement: SELECT 1")
    for sql in ("CALL batch()", "UPDATE a SET x = 1 / 0"):
        session.row("division by zero", "ERROR", statement=sql)
    session.end()
    assert [gap.operation for gap in ingest(store, log).gaps] == ["partial"]
