"""Nightly logs, perimeters and tables that read themselves do not make a question read the history."""

from datetime import timedelta

import pytest

import kg
from kg.model.times import parse_time
from tests.costs.support import rows_read
from tests.costs.test_old_edges import DAY
from tests.logs.support import NAMESPACE, Log, listed
from tests.support import AIRFLOW, at, event, feed, job, table

ADD_NEW = "insert into {1} (x) select x from {0} where x > (select max(x) from {1})"
REFILL = "truncate {1}; insert into {1} (x) select x from {0}"
RAW, LEDGER, MART, OTHER = (f"shop.public.{name}" for name in ("raw", "ledger", "mart", "other"))


def script(run, minute, text, source, target):
    sql = {"sql": {"query": text.format(source, target), "dialect": "postgres"}}
    ends = ([table(name, NAMESPACE, schema={"fields": [{"name": "x"}]})] for name in (source, target))
    return job(run, minute, *ends, job="nightly", producer=AIRFLOW, job_facets=sql)


def ingest_log(store, *sessions):
    """Each session is a minute, an account and its statements."""
    log = Log()
    for minute, account, *statements in sorted(sessions):
        log.now = parse_time(at(0)) + timedelta(minutes=minute)
        log.session(account).run(*statements)
    assert not store.ingest(log.save(store.path.parent / "postgresql.json"), namespace=NAMESPACE).rejected


def watched(store, nights):
    """A vouched loader fills `raw`. On the second night an analyst adds to `ledger`, where rows stay for good."""
    steps = (ADD_NEW, RAW, LEDGER), (REFILL, LEDGER, MART), (REFILL, RAW, OTHER)
    days = range(nights)
    feed(store, *(script(f"R{d}-{n}", d * DAY + 10 * n, *step) for d in days for n, step in enumerate(steps, 1)))
    loads = ((day * DAY, "loader", "INSERT INTO raw VALUES (1)") for day in days)
    ingest_log(store, *loads, (DAY + 60, "analyst", "INSERT INTO ledger VALUES (2)"))
    store.vouch("loader", RAW, agent="Data steward", reason="the nightly load")
    for scope in ({"pipeline": "nightly"}, {"run": f"R{nights - 1}-3"}):
        (path := store.path.parent / "perimeter.yaml").write_text(store.template("perimeter", **scope).text)
        assert not store.ingest(path).rejected
    return store


def last_run(store, step):
    return store.runs(last=3).runs[step - 1].id


def still_in(writes):
    return [[ref.name for ref in write.still_in] for write in writes]


QUESTIONS = {
    "trace": (lambda store: len(store.trace(MART).edges), 3),
    "unexplained": (lambda store: still_in(store.unexplained().writes), [[LEDGER, MART]]),
    "reproducible": (lambda store: still_in(store.reproducible(last_run(store, 2)).unexplained), [[LEDGER, MART]]),
    "review": (lambda store: [item.account for item in store.review(kind="unexplained-write").items], [None]),
    "coverage": (lambda store: [p.covered for p in store.coverage("nightly", trend=True).trend[::99]], [0]),
    "an unknown": (lambda store: [step.perimeter for step in store.depends(OTHER, MART).ask_again], ["nightly"]),
    "a no": (lambda store: store.depends(OTHER, MART, run=last_run(store, 3)).verdict, "no"),
}


@pytest.fixture(scope="module")
def histories(tmp_path_factory):
    return [watched(kg.open(tmp_path_factory.mktemp("history") / "store"), nights) for nights in (20, 80)]


@pytest.mark.slow
@pytest.mark.parametrize("question", QUESTIONS)
def test_a_night_adds_at_most_a_few_rows(histories, question):
    """The loader's write is one, and the pages of a history are the rest."""
    ask, expected = QUESTIONS[question]
    assert [ask(store) for store in histories] == [expected, expected]
    short, long = (rows_read(ask, store) for store in histories)
    assert long - short <= 60 * 4


def test_a_perimeter_over_many_runs_is_offered_as_untried(store):
    [step] = watched(store, 11).depends(OTHER, MART).ask_again
    assert step.perimeter == "nightly"
    assert "it was not tried" in step.text


def test_a_later_write_does_not_reach_an_earlier_run_by_way_of_an_unfinished_transaction(store):
    steps = ("copy", 10, RAW, LEDGER), ("asked", 20, LEDGER, MART), ("later", 50, OTHER, f"{OTHER}2")
    feed(store, *(script(run, minute, REFILL, *ends) for run, minute, *ends in steps))
    unfinished = 5, "analyst", "BEGIN", "INSERT INTO raw SELECT x FROM other2"
    ingest_log(store, unfinished, (40, "analyst", "INSERT INTO other VALUES (1)"))
    assert listed(store.reproducible("asked").unexplained) == [("insert", "public.raw", "analyst")]


@pytest.mark.parametrize("through_a_view", [False, True])
@pytest.mark.parametrize(
    ("written", "statements"), [("raw", []), ("ledger", []), ("ledger", ["BEGIN"])], ids=["copied", "direct", "open"]
)
def test_a_long_run_may_have_read_what_came_and_went_while_it_ran(store, written, statements, through_a_view):
    view, copied_at = f"{LEDGER}_view", 70 if written == "raw" else 30
    _, report = script("report", 120, REFILL, view if through_a_view else LEDGER, MART)
    feed(store, script("view", 0, "create view {1} as select x from {0}", LEDGER, view))
    feed(store, script("copy", copied_at, REFILL, RAW, LEDGER), script("refill", 100, REFILL, OTHER, LEDGER))
    feed(store, event("START", "report", 45, job="nightly", producer=AIRFLOW), report)
    ingest_log(store, (60, "analyst", *statements, f"INSERT INTO {written} VALUES (1)"))
    assert listed(store.reproducible("report").unexplained) == [("insert", f"public.{written}", "analyst")]
