"""DuckDB binds a view anew at each read. Each source column has a value of its own, which shows where it arrives."""

import re
from itertools import product
from typing import NamedTuple

import duckdb
import pytest

import kg
from tests.questions.test_standing import DB, record, standing
from tests.support import AIRFLOW, feed, job, table


class Case(NamedTuple):
    view: str
    """What follows `create view t`."""
    changes: list[str]
    """Later scripts. One that ends in ! commits, and is reported to have failed. With ?, its report has no schema.

    One that begins with ~ is not reported.
    """
    absent: str = ""
    """Pairs of a source and a column of t that must get a no. A source alone is about all of t."""
    steering: str = ""
    """A source that comes to decide the rows of t."""


SWAP = "create or replace table s as select y, x from a"
SAME = "create or replace table s as select x, y from a"
GAIN = "create or replace table s as select a.x, a.y, c.x as z from a, c"
DROP = "alter table s drop column x"
UNION = "as select * from s union all select * from u"
QUICK = {
    "alias taken over": Case("as select x as z, z as w from s", [GAIN], "c.y a.y"),
    "alias left alone": Case("as select x as q, q as w from s", [GAIN], "c.x a.y"),
    "union moved": Case(UNION, [SWAP], "c.x"),
    "union rebuilt": Case(UNION, [SAME, "insert into s (x, y) select x, y from a!"], "a.y>x a.x>y"),
    "star moved": Case("as select * from s", [SWAP], "a.y>x a.x>y"),
    "star gains": Case("as select * from s", [GAIN], "c.x>x a.y>x c.y"),
    "dropped unseen": Case("as select y as x, x as w from s", [DROP + "?"], "c.x"),
    "another dropped unseen": Case("as select y as w from s", [DROP + "?"], "a.x"),
}
SLOW = {
    "alias taken in a filter": Case("as select x as z from s where z > x", [GAIN], "c.y", steering="c.x"),
    "alias taken by a failure": Case("as select x as z, z as w from s", [GAIN + "!"], "c.y"),
    "outer column taken over": Case(
        "as select (select max(k) from s) as w from (select x as k from u) as q",
        ["create or replace table s as select x as k from c"],
        "c.y",
    ),
    "column changes tables": Case(
        "as select y from s, (select x from u) as q, v",
        ["alter table s drop column y", "create or replace table v as select x as y from c"],
        "c.y",
    ),
    "listed names moved": Case("(x, y) as select * from s", [SWAP], "c.x"),
    "listed names moved by a failure": Case("(x, y) as select * from s", [SWAP + "!"], "c.x"),
    "listed names rebuilt by a failure": Case("(x, y) as select * from s", [SAME + "!"], "a.y>x"),
    "moved and emptied": Case("(x, y) as select * from s", [SWAP, "truncate s", "insert into s select y, x from a"]),
    "moved by a rename": Case(
        "(x, y) as select * from s", [SWAP.replace(" s ", " r "), "drop table s", "alter table r rename to s"]
    ),
    "moved in a point of entry": Case(
        "(x, y) as select * from b",
        ["~create or replace table b as select y, x from b", "insert into v select x from b"],
    ),
    "point of entry left alone": Case("(x, y) as select * from b", ["insert into v select x from b"], "b.y>x"),
    "aliases of a table": Case("as select p from s as q(p, o)", [SWAP], "c.x"),
    "moved behind a view": Case("(x, y) as select * from n", [SWAP], "c.x"),
    "gained behind a view": Case("as select * from n", [GAIN], "c.x>x c.y"),
    "alias taken behind a view": Case("as select x as z, z as w from n", [GAIN], "c.y"),
    "star of a CTE": Case("as with q as (select * from s) select x from q", [GAIN], "c.x a.y"),
    "whole row": Case("as select s::text as w from s", [GAIN], "c.y"),
    "repeated name": Case("as select * from s, (select x as z from u) as q", [GAIN], "c.y"),
    "star gains by a failure": Case("as select * from s", [GAIN + "!"], "c.x>x c.y"),
    "dropped under listed names": Case("(p) as select * from s", [DROP + "?"], "c.x"),
}
SOURCES = [f"{name}.{column}" for name in "abc" for column in "xy"]
START = ["create table u as select x, y from b", "create table v as select x as j from b"]
START += ["create view n as select * from s", "create table m as select x, y from c"]


def played(cases, folder):
    """One store for all the cases. Each has tables of its own, which end in its number."""
    events, truths = [], {}
    for number, (title, case) in enumerate(cases.items()):
        with duckdb.connect() as db:
            for name in "abc":
                db.execute(f"create table {name} as select '{name}.x' as x, '{name}.y' as y")
            used = (sql for sql in START if re.search(rf"\b{sql.split()[2]}\b", f"m {case.view} {case.changes}"))
            for step, sql in enumerate([SAME, *used, f"create view t {case.view}", *case.changes]):
                db.execute(sql.strip("~!?"))
                events += [] if sql[0] == "~" else reported(db, sql, number, step)
            result = db.execute("select * from t")
            names, rows = [column[0] for column in result.description], result.fetchall()
        held = {name: str([row[at] for row in rows]) for at, name in enumerate(names)}
        truths[title] = number, {(source, name) for source, name in product(SOURCES, names) if source in held[name]}
    store = kg.open(folder / "store")
    feed(store, events)
    assert not record(store, standing()).rejected
    return store, truths


def reported(db, sql, number, step):
    def listed(name):
        query = "select column_name from information_schema.columns where table_name = ? order by ordinal_position"
        fields = [{"name": column} for (column,) in db.execute(query, [name]).fetchall()]
        shown = fields and (name in "abc" or sql[-1] not in "!?")
        return table(f"{name}{number}", DB, **({"schema": {"fields": fields}} if shown else {}))

    written, *read = dict.fromkeys(re.findall(r"\b[abcmnrstuv]\b", sql))
    query = re.sub(r"\b[abcmnrstuv]\b", rf"\g<0>{number}", sql.rstrip("!?"))
    more = {"job": "bank", "producer": AIRFLOW, "job_facets": {"sql": {"query": query, "dialect": "duckdb"}}}
    ends = ([], [*read, written][:1]) if sql.startswith("alter") else (read, [written])
    inputs, outputs = ([listed(name) for name in names] for names in ends)
    return job(f"run{number}-{step}", 5 + 5 * step, inputs, outputs, "FAIL" if sql[-1] == "!" else "COMPLETE", **more)


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    return played(QUICK, tmp_path_factory.mktemp("quick"))


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    return played(SLOW, tmp_path_factory.mktemp("slow"))


@pytest.mark.parametrize("title", [*QUICK, *(pytest.param(title, marks=pytest.mark.slow) for title in SLOW)])
def test_a_view_gets_no_no_for_what_it_came_to_show(request, title):
    store, truths = request.getfixturevalue("quick" if title in QUICK else "slow")
    number, arrived = truths[title]

    def answer(source, column):
        columns = {"source_column": source[2:], "target_column": column or None}
        try:
            return store.depends(f"t{number}", f"{source[0]}{number}", **columns, perimeter="risk", at="now")
        except kg.NotFoundError:
            # No report has named this column of the view.
            return answer(source, None) if column else pytest.fail(f"{source} is not known")

    assert arrived
    assert [pair for pair in sorted(arrived) if answer(*pair).verdict == "no"] == []
    case = (QUICK | SLOW)[title]
    assert not case.steering or "the view t" in answer(case.steering, None).obstacle
    for source, _, column in (pair.partition(">") for pair in case.absent.split()):
        assert not any(source == came and column in ("", name) for came, name in arrived)
        found = answer(source, column)
        assert found.verdict == "no", (source, column, found.obstacle)
