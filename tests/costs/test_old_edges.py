"""A walk through an edge that is out of use reads only the history near it, and answers as if it had read all.

`KG_FUZZ=200 pytest tests/costs/test_old_edges.py` tries that many histories.
"""

import os
import random

import pytest

import kg
from kg.index import pages
from kg.index.series import Series
from kg.questions.walk.lookback import Lookback
from kg.questions.walk.paths import Paths
from kg.questions.walk.timeline import ALWAYS
from kg.questions.walk.writes import Writes
from tests.costs.support import counting
from tests.support import at, event, feed, pinned, table

DAY = 24 * 60
REBUILD, APPEND = "create or replace table {} as select x from {}", "insert into {} (x) select x from {}"
VIEW = "create or replace view {} as select x from {}"


def work(minute, source, target, text=REBUILD, *, minutes=1, read=None, written=None, passes=None):
    facets = {"sql": {"query": text.format(target, source)}} if text else {}
    check = {"dataQualityAssertions": {"assertions": [{"assertion": "not_null", "success": passes}]}}
    output = pinned(target, written) if written else table(target, **(check if passes is not None else {}))
    ends, run = ([pinned(source, read) if read else source], [output]), f"{source}-{target}-{minute}"
    return [
        event("START", run, minute, job=target, job_facets=facets),
        event("COMPLETE", run, minute + minutes, *ends, job=target, job_facets=facets),
    ]


def chain(days):
    """`old` fed `b` on the first day alone, before `e` was first built. A check on `c` fails every other day."""
    for day in range(days):
        yield work(day * DAY, "a" if day else "old", "b")
        yield work(day * DAY + 10, "b", "c", passes=day % 2 == 0)
        yield work(day * DAY + 20, "c", "d")
        yield work(day * DAY + 30, "d", "e") if day else []


@pytest.fixture(scope="module")
def histories(tmp_path_factory):
    stores = {days: kg.open(tmp_path_factory.mktemp("history") / "store") for days in (40, 160)}
    for days, store in stores.items():
        feed(store, *chain(days))
    return stores


def basis_of_old(trace):
    return {node.name: node.basis for node in trace.nodes}["old"]


QUESTIONS = {
    "trace": (lambda store: basis_of_old(store.trace("d")), "evidenced"),
    "trace of a later table": (lambda store: basis_of_old(store.trace("e")), "possible"),
    "impact": (lambda store: [node.basis for node in store.impact("old").nodes], [*["evidenced"] * 3, "possible"]),
    "depends": (lambda store: store.depends("d", "old").current, False),
}


@pytest.mark.slow
@pytest.mark.parametrize("question", QUESTIONS)
def test_four_times_the_history_since_is_not_read(histories, question):
    (ask, expected), rows = QUESTIONS[question], []
    for store in histories.values():
        with counting() as counts:
            assert ask(store) == expected
        rows.append(counts["rows"])
    assert 0 < rows[1] <= 1.1 * rows[0]


@pytest.mark.slow
def test_a_check_is_counted_over_all_the_history(histories):
    for days, store in histories.items():
        [check] = store.trace("d").failed_checks
        assert (check.times, check.failures, check.latest) == (days, days // 2, check.last_failure)


@pytest.fixture
def short_pages(monkeypatch):
    monkeypatch.setattr(Series, "length", property(lambda series: min(series[1], 3)))
    monkeypatch.setattr(pages, "_MEAN_LENGTH", 2)
    monkeypatch.setattr("kg.questions.walk.lookback._OUT_OF_USE", 2)


def test_work_that_ended_long_after_may_have_come_between(store, short_pages):
    feed(store, *chain(24), work(5, "slow", "b", minutes=15 * DAY))
    assert [node.name for node in store.impact("old").nodes if node.basis == "evidenced"] == ["b"]


def test_a_late_read_of_an_old_snapshot_carries_the_rows_on(store, short_pages):
    rebuilt = (work(day * DAY, "a" if day else "old", "b", written=str(day)) for day in range(24))
    read = (work(day * DAY + 10, "b", "c", read="0" if day == 9 else str(day)) for day in range(1, 24))
    feed(store, *rebuilt, *read)
    assert (basis_of_old(store.trace("c")), store.depends("c", "old").verdict) == ("evidenced", "yes")


def random_history(chance):
    """A chain of tables over 20 days, in which some edges end early, and some begin late."""
    texts = chance.choice([[REBUILD], [REBUILD] * 6 + [APPEND, VIEW, None], [REBUILD, APPEND, VIEW, None]])
    pins, slow = chance.choice([0, 0, 0.8]), chance.choice([0, 0.1])
    first = {flow: chance.choice([0, 0, 0, 2, 5]) for flow in ("ab", "bc", "cd")}
    old = {chance.randrange(4): "o" + chance.choice("ab"), chance.randrange(4, 8): "p" + chance.choice("bc")}
    for day in range(20):
        flows = [flow for flow in first if day >= first[flow] and chance.random() < 0.9]
        if day in old:
            flows.insert(chance.randint(0, len(flows)), old[day])
        for number, (source, target) in enumerate(flows):
            read, written = (str(n) if chance.random() < pins else None for n in (chance.choice([day, day // 4]), day))
            minutes = chance.choice([15, 3 * DAY, 9 * DAY]) if chance.random() < slow else 1
            text = chance.choice(texts)
            yield work(day * DAY + 10 * number, source, target, text, minutes=minutes, read=read, written=written)


def answers(store):
    traces = [store.trace("d"), store.trace("c"), store.impact("o"), store.impact("p"), store.trace("d", column="x")]
    traces += [store.trace("d", at=at(6 * DAY)), store.impact("o", at=at(4 * DAY))]
    found = [store.depends("d", source, at=time) for source in "op" for time in (None, at(7 * DAY))]
    return [trace.nodes for trace in traces], [(each.verdict, each.current, each.ended_at) for each in found]


SEEDS = [pytest.param(n, marks=[pytest.mark.slow] * (n > 0)) for n in range(int(os.environ.get("KG_FUZZ", "3")))]


@pytest.mark.parametrize("seed", SEEDS)
def test_answers_are_those_of_the_whole_history(store, short_pages, monkeypatch, seed):
    feed(store, *random_history(random.Random(seed)))
    sparing = answers(store)
    monkeypatch.setattr(Writes, "_pace", lambda *_: None)
    monkeypatch.setattr(Paths, "_led_nowhere", lambda *_: False)
    monkeypatch.setattr(Lookback, "read_around_old_edges", lambda _: None)
    monkeypatch.setattr(Lookback, "_needed", lambda *_: ALWAYS)
    assert sparing == answers(store)
