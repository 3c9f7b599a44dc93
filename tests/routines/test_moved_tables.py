"""Tables that change their names in PostgreSQL. Rows that arrive get no `no`, and those of another source do."""

import re

import pytest

import kg
from tests.questions.test_standing import record, standing
from tests.routines.test_definitions import DB, ran
from tests.routines.test_postgres import in_postgres
from tests.support import feed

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
HISTORIES = RENAMES
QUICK = ("view", "old name")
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
def test_rows_are_followed_to_a_table_under_its_new_name(tmp_path, title):
    scripts, verdict = HISTORIES[title]
    store = kg.open(tmp_path / "store")
    runs = (
        ran(f"run{n}", 10 * n, sql.rstrip("!"), job="bank", end="FAIL" if sql[-1] == "!" else "COMPLETE")
        for n, sql in enumerate([START, *scripts], start=1)
    )
    feed(store, *runs)
    assert not record(store, standing(systems=[DB], closes={"starts_empty": True}), namespace=DB).rejected
    for at in ("now", None) if verdict != "no" else ("now",):
        answer = store.depends("t", "c", source_column="v", perimeter="risk", at=at)
        assert answer.verdict == verdict, (at, answer.obstacle)
    assert store.depends("t", "b", perimeter="risk", at="now").obstacle is None
