"""Tables that change their names in PostgreSQL. Rows that arrive get no `no`, and those of another source do."""

import re

import pytest

from kg.questions.standing.outside import Outside
from tests.questions.test_standing import record, standing
from tests.routines.test_definitions import DAY, DB, flows, ran, reasons, written
from tests.routines.test_postgres import in_postgres
from tests.support import feed

pytestmark = pytest.mark.held

VIEW = "create view t as select v from s"
FILL = "insert into {} (v) select v from c"
# What comes before t is asked about, and the verdict on c. A script that ends in ! commits, and is reported as failed.
RENAMES = {
    "view": ([VIEW, "alter table s rename to u!", FILL.format("u")], "unknown"),
    "old name": (["create table t (v text)", "alter table t rename to u!", FILL.format("u")], "unknown"),
    "transaction": ([VIEW, "begin; alter table s rename to u; commit!", FILL.format("u")], "unknown"),
    "twice": ([VIEW, "alter table s rename to q!", "alter table q rename to u", FILL.format("u")], "unknown"),
    "sure, then failed": (
        ["create table t (v text)", "alter table t rename to q", "alter table q rename to u!", FILL.format("u")],
        "unknown",
    ),
    "column": ([VIEW, "alter table s rename column v to z!", "insert into s (z) select v from c"], "unknown"),
    "no output listed": (["create table t as select v from s", FILL.format("t") + "!"], "unknown"),
    "name taken": (
        [
            "create table t (v text)",
            "alter table t rename to u!",
            FILL.format("u"),
            "create table t as select v from s",
        ],
        "no",
    ),
}
COPIES = """create table public.t (v text); create function f() returns trigger language plpgsql as
    $$ begin insert into public.t (v) values (new.v); return new; end $$""".replace("\n", " ")
ON = "create trigger g after insert on {} for each row execute function public.f()"
RENAMER = "create procedure p() language plpgsql as $$ begin alter table s rename to u; end $$"
SCHEMAS = "create schema one; create schema two; create table two.k (v text)"
MOVE, MOVE_SCHEMA = "alter table s rename to u", "drop schema one; alter schema two rename to one"


def fired(table, *scripts):
    """The table that the trigger writes is replaced before the write that fires it."""
    return [COPIES, *scripts, "truncate public.t", FILL.format(table)]


TRIGGERS = {
    "trigger": (fired("u", ON.format("s"), MOVE), "yes"),
    "trigger moved twice": (fired("q", ON.format("s"), MOVE, "alter table u rename to q"), "yes"),
    "trigger dropped": (fired("u", ON.format("s"), MOVE, "drop trigger g on u"), "no"),
    "trigger gone with its table": (fired("u", ON.format("s"), MOVE, "drop table u; create table u (v text)"), "no"),
    "trigger left behind": (fired("s", ON.format("s"), MOVE, "create table s (v text)"), "no"),
    "trigger moved by a failure": (fired("u", ON.format("s"), f"select 1; {MOVE}!"), "unknown"),
    "trigger moved by a last failure": (fired("u", ON.format("s"), f"{MOVE}!"), "unknown"),
    "trigger made by a failure": (fired("s", ON.format("s") + "!"), "unknown"),
    "trigger moved by a procedure": (fired("u", RENAMER, ON.format("s"), "call p()"), "unknown"),
    "trigger made again": (
        fired("u", RENAMER, ON.format("s"), "call p()", f"drop trigger g on u; {ON.format('u')}"),
        "yes",
    ),
    "schema renamed": (fired("one.k", SCHEMAS, ON.format("two.k"), MOVE_SCHEMA), "yes"),
    "later schema": (fired("two.k", SCHEMAS, f"set search_path = one, two; {ON.format('k')}"), "unknown"),
    "user's schema": (fired("two.k", SCHEMAS, f"""set search_path = "$user", two; {ON.format("k")}"""), "unknown"),
    "unknown schema": (
        fired("two.k", SCHEMAS, f"begin; set local search_path = two; {ON.format('k')}; commit"),
        "unknown",
    ),
    "moved in a later schema": (
        fired("two.u", SCHEMAS, ON.format("two.k"), "set search_path = one, two; alter table k rename to u"),
        "unknown",
    ),
    "another schema": (fired("one.k", SCHEMAS, "create table one.k (v text)", ON.format("two.k")), "no"),
    "rows in a renamed schema": (
        [SCHEMAS, FILL.format("two.k"), MOVE_SCHEMA, "create table t as select v from one.k"],
        "unknown",
    ),
}
HISTORIES = RENAMES | TRIGGERS
QUICK = ("view", "old name", "trigger", "schema renamed", "later schema")
START = "create table s as select v from a; create table w as select b.v from b, c"


@pytest.fixture(scope="module")
def arrived():
    """The histories in which the rows of c are in t, or else in the table that t was renamed to."""
    lines = []
    for n, (scripts, _) in enumerate(HISTORIES.values()):
        lines += ["drop schema if exists public, one, two cascade; create schema public; reset search_path"]
        lines += [f"create table {name} as select text '{name}' as v" for name in "abc"]
        lines += [line for sql in (START, *scripts) for line in (sql.rstrip("!"), "reset search_path")]
        shown = "query_to_xml('table ' || coalesce(to_regclass('t'), to_regclass('u')), false, true, '')"
        lines += [f"select 'holds/' || {n} where {shown}::text like '%>c<%'"]
    return {list(HISTORIES)[int(n)] for n in re.findall(r"holds/(\d+)", in_postgres(lines))}


@pytest.mark.slow
def test_the_verdicts_agree_with_postgresql(arrived):
    assert arrived == {title for title, (_, verdict) in HISTORIES.items() if verdict != "no"}


@pytest.mark.parametrize("title", [pytest.param(t, marks=[pytest.mark.slow] * (t not in QUICK)) for t in HISTORIES])
def test_rows_are_followed_to_a_table_under_its_new_name(store, title):
    scripts, verdict = HISTORIES[title]
    runs = (
        ran(f"run{n}", 10 * n, sql.rstrip("!"), job="bank", end="FAIL" if sql[-1] == "!" else "COMPLETE")
        for n, sql in enumerate([START, *scripts], start=1)
    )
    feed(store, *runs)
    assert not record(store, standing(systems=[DB], closes={"starts_empty": True}), namespace=DB).rejected
    target = "public.t" if COPIES in scripts else "t"
    for at in ("now", None) if verdict != "no" else ("now",):
        answer = store.depends(target, "c", source_column="v", perimeter="risk", at=at)
        assert answer.verdict == verdict, (at, answer.obstacle)
    if title in RENAMES or (verdict != "unknown" and MOVE_SCHEMA not in scripts):
        assert store.depends(target, "b", perimeter="risk", at="now").obstacle is None


def test_rows_may_pass_a_renamed_schema_though_its_script_has_another_gap(store):
    outside = [FILL.format("two.k"), f"call p(); {MOVE_SCHEMA}", "create table s as select v from one.k"]
    runs = (ran(f"hop{n}", 10 * n, sql, job="other") for n, sql in enumerate(outside, start=-5))
    feed(store, *runs)
    with store._graph() as graph:
        assert graph.dataset("c") in Outside(graph).ancestors(graph.dataset("s"))


@pytest.mark.slow
@pytest.mark.parametrize("last", range(4))
def test_a_trigger_is_found_under_later_names_whichever_report_comes_last(store, last):
    scripts = [f"{COPIES}; {ON.format('s')}", MOVE, "alter table u rename to q", FILL.format("q")]
    runs = [ran(f"run{n}", 2 * n * DAY, sql) for n, sql in enumerate(scripts)]
    feed(store, *runs[:last], *runs[last + 1 :])
    assert ("q", "public.t") not in flows(store)
    brought = feed(store, runs[last])
    assert ("q", "public.t") in flows(store)
    store.retract(brought.ingest, agent="steward", reason="wrong database")
    assert ("q", "public.t") not in flows(store)


@pytest.mark.slow
def test_a_rename_in_a_file_may_have_moved_a_trigger(store):
    feed(store, ran("on", 0, f"{COPIES}; {ON.format('s')}"), ran("load", 20, FILL.format("u")))
    written(store, 5, MOVE)
    assert ("u", "public.t") not in flows(store)
    assert "the trigger g is run, and it is not known whether it is on this table" in reasons(store)
