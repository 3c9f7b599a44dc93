"""PostgreSQL runs procedures and triggers. Each source has a value of its own, which shows where its rows arrive."""

import os
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import kg
from tests.routines.test_definitions import ran
from tests.support import feed

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=Path("/none/initdb")).parent
SOURCES, TABLES = ("s1", "s2", "s3"), ("t", "u", "w")
KEEP = "insert into w values ({}.v); return null;"


def call(body, declare=""):
    return [f"create procedure p() language plpgsql as $$ declare {declare} begin {body} end $$", "call p()"]


def trigger(when, body):
    function = f"create function f() returns trigger language plpgsql as $$ begin {body} end $$"
    return [function, f"create trigger g {when} execute function f()"]


# Each starts with s1 in t, and s2 in u. With True, every edge carries rows, so the answers must be exact.
HISTORIES = [
    (True, call("truncate t; insert into t select v from s3; insert into w select v from t;")),
    (True, call("insert into w select v from t; delete from t; insert into t select v from u;")),
    (True, call("select v into x from t; truncate t; insert into w values (x);", "x text;")),
    (True, call("select v into x from t; select v into x from s3; insert into w values (x);", "x text;")),
    (True, call("create temp table k as select v from t; truncate t; insert into u select v from k;")),
    (True, call("execute 'truncate u'; execute 'insert into u select v from s3';")),
    (True, call("for r in select v from s3 loop insert into w values (r.v); end loop;", "r record;")),
    (True, [call("insert into w select v from t;")[0], "drop procedure p", *call("insert into w select v from u;")]),
    (True, ["create function f() returns text language sql as 'select v from s3'", "insert into w select f()"]),
    (True, [*trigger("after delete on t for each row", KEEP.format("old")), "delete from t"]),
    (True, [*trigger("after delete on t for each row", KEEP.format("old")), "truncate t"]),
    (True, [*trigger("after insert on w", "truncate u; return null;"), "insert into w select v from s3"]),
    (True, ["create view x as select v from w", "insert into x select v from s3"]),
    (False, [*trigger("after update on t for each row", KEEP.format("old")), "update t set v = 'z'"]),
    (False, [*trigger("after insert on t for each row", KEEP.format("new")), "insert into t select v from s3"]),
    (False, call("if false then truncate t; else insert into w select v from u; end if;")),
    (False, call("truncate t; perform 1 / 0; exception when others then insert into w select v from t;")),
]  # fmt: skip
START = "create table t as select v from s1; create table u as select v from s2; create table w (v text)"


@pytest.fixture(scope="module")
def contents():
    """Runs every history in a schema of its own."""
    lines = []
    for n, (_, statements) in enumerate(HISTORIES):
        sources = (f"create table {name} as select text '{name}' as v" for name in SOURCES)
        shown = (f"select concat_ws('/', 'holds', {n}, v, '{name}') from {name}" for name in TABLES)
        lines += [f"create schema h{n}; set search_path = h{n}; discard temp", *sources, START, *statements, *shown]
    return {(int(n), source, name) for n, source, name in re.findall(r"holds/(\d+)/(s\d)/(\w)", in_postgres(lines))}


def in_postgres(lines):
    """What PostgreSQL prints for some scripts. It runs in single-user mode, which opens no socket."""
    if not PROGRAMS.exists():
        pytest.skip("PostgreSQL is not installed")
    with TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        options = {"user": None if os.geteuid() else "nobody", "cwd": folder, "capture_output": True, "text": True}
        subprocess.run([PROGRAMS / "initdb", "--no-sync", "data"], check=True, **options)
        command = [PROGRAMS / "postgres", "--single", "-F", "-D", "data", "postgres"]
        done = subprocess.run(command, input="\n".join(lines) + "\n", check=True, **options)
    assert "ERROR" not in done.stderr, done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("number", range(len(HISTORIES)))
def test_rows_are_found_where_postgresql_put_them(tmp_path, contents, number):
    exact, statements = HISTORIES[number]
    store = kg.open(tmp_path / "store")
    feed(
        store,
        *(
            ran(f"step{n}", 10 * n, sql)
            for n, sql in enumerate([f"{START}; insert into x0 select v from s3", *statements])
        ),
    )
    truth = {(source, name) for n, source, name in contents if n == number}
    answers = {(source, name): store.depends(name, source, at="now") for source in SOURCES for name in TABLES}
    found = {pair for pair, answer in answers.items() if answer.verdict == "yes"}
    assert truth
    if exact:
        assert found == truth
    else:
        assert truth <= found | {pair for pair, answer in answers.items() if answer.leads}
