"""An answer lists all that its evidenced paths take for granted.

`KG_FUZZ=200 pytest tests/questions/test_assumptions.py` tries that many histories.
"""

import os
import random
import re

import pytest

from kg.model.codes import Effect
from kg.questions import tagged
from kg.questions.walk.hops import CurrentHops
from kg.questions.walk.timeline import Timeline
from tests.support import at, columns, feed, field, job, pinned, table

pytestmark = pytest.mark.held

MARKED = job("load", -9, [], [table("a", tags={"tags": [{"key": "pii", "value": "true", "field": "x"}]})])
REBUILD, APPEND = "create or replace table {t} as select x from {s}", "insert into {t} (x) select x from {s}"
VIEW, DELETE = "create or replace view {t} as select x from {s}", "delete from {t} where x > 1"


def sql(minute, text, source, target, written=None, read=None):
    inputs = [read or source] if source else []
    facets = {"sql": {"query": text.format(s=source, t=target)}}
    return job(f"{target}{minute}", minute, inputs, [written or target], job=target, job_facets=facets)


def blind(minute, target):
    return job(f"blind{minute}", minute, [], [target])


def doubted(answer):
    return {text.split()[0] for text in answer.assumptions if re.match(r"\S+ is taken to have kept", text)}


def test_a_place_on_the_way_is_passed_by_another_path_than_its_own(store):
    """The rows reach c straight from a, but too late for d. Those in d lay in b through the blind write."""
    early = sql(0, APPEND, "a", "b"), blind(10, "b"), sql(20, APPEND, "b", "c"), sql(30, APPEND, "c", "d")
    feed(store, MARKED, *early, sql(40, APPEND, "a", "c"))
    assert doubted(store.tagged("pii")) == doubted(store.impact("a")) == doubted(store.depends("d", "a")) == {"b"}


def test_rows_must_last_until_a_view_shows_them(store):
    feed(store, MARKED, sql(0, APPEND, "a", "b"), blind(10, "b"), sql(20, VIEW, "b", "v"))
    for answer in (store.tagged("pii"), store.impact("a"), store.trace("v")):
        assert doubted(answer) == {"b"}


def test_rows_must_last_until_the_time_that_is_asked_about(store):
    feed(store, MARKED, sql(0, APPEND, "a", "b"), blind(10, "b"))
    for time, expected in ((at(5), set()), (at(15), {"b"})):
        for answer in (store.tagged("pii", at=time), store.impact("a", at=time), store.depends("b", "a", at=time)):
            assert doubted(answer) == expected


def test_what_a_yes_needs_in_order_to_hold_now_is_listed_apart(store):
    feed(store, sql(0, APPEND, "a", "b"), blind(10, "b"))
    [kept] = store.depends("b", "a").assumptions
    assert store.depends("b", "a", at=at(15)).assumptions == (kept,)
    for answer in (store.depends("b", "a", at=at(5)), store.depends("b", "a", run="b0")):
        assert (answer.current, answer.assumptions) == (True, (f"for it to hold now, {kept}",))
    feed(store, sql(20, REBUILD, "z", "b"))
    assert store.depends("b", "a", at=at(5)).assumptions == ()


@pytest.mark.parametrize(("version", "expected"), [("1", set()), ("2", {"b"})])
def test_rows_must_last_until_the_snapshot_that_is_read(store, version, expected):
    filled, thinned = sql(0, APPEND, "a", "b", pinned("b", "1")), sql(10, DELETE, None, "b", pinned("b", "2"))
    feed(store, filled, thinned, sql(20, APPEND, "b", "c", read=pinned("b", version)))
    for answer in (store.trace("c"), store.impact("a"), store.trace("b", snapshot=version)):
        assert doubted(answer) == expected


def history(chance):
    """A chain that is written again and again, and early edges into it from `a`, which fall out of use."""
    for day in range(12):
        flows = [("b", "c"), ("c", "d"), ("d", "e")] + [("a", chance.choice("bc"))] * (chance.random() < 1 - day / 4)
        for number, (source, target) in enumerate(chance.sample(flows, len(flows) - 1)):
            minute, text = 10 * day + 2 * number, chance.choice([REBUILD, APPEND, APPEND, VIEW, DELETE, None, None])
            if text:
                yield sql(minute, text, None if text == DELETE else source, target)
            else:
                lineage = columns(x=[field(source, "x", "DIRECT/IDENTITY")])
                yield job(f"blind{minute}", minute, [source], [table(target, columnLineage=lineage)], job=target)


def evidenced(answer):
    return {
        place.name
        for place in getattr(answer, "nodes", None) or getattr(answer, "flows", ())
        if place.basis == "evidenced"
    }


SEEDS = [pytest.param(n, marks=[pytest.mark.slow] * (n > 0)) for n in range(int(os.environ.get("KG_FUZZ", "3")))]


@pytest.mark.parametrize("seed", SEEDS)
def test_an_answer_stands_if_all_that_it_does_not_assume_is_untrue(store, monkeypatch, seed):
    feed(store, MARKED, *history(random.Random(seed)))
    monkeypatch.setattr("kg.questions.walk.lookback._OUT_OF_USE", 2)
    ends = Timeline._ends
    for ask, name in ((store.tagged, "pii"), (store.impact, "a"), (store.trace, "e")):
        for time in (None, at(45)):
            answer = ask(name, at=time)

            def ends_unless_assumed(timeline, other, contents, by_pins, kept=doubted(answer)):  # noqa: B008
                may = other.effect is Effect.UNKNOWN or other.record.removes_rows
                return ends(timeline, other, contents, by_pins) or (may and other.dataset.name not in kept)

            with monkeypatch.context() as patched:
                patched.setattr(tagged, "unshown_hops", CurrentHops)
                assert ask(name, at=time) == answer
                patched.setattr(Timeline, "_ends", ends_unless_assumed)
                assert evidenced(ask(name, at=time)) == evidenced(answer)
