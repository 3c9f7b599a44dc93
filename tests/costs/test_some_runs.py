"""What went wrong in only some runs does not make a question read the others, and is not missed.

`KG_FUZZ=200 pytest tests/costs/test_some_runs.py -m ''` tries that many histories.
"""

import random

import pytest

import kg
from kg.questions import spills
from kg.questions.walk import detail
from kg.questions.walk.hops import Place
from tests.costs.support import rows_read
from tests.costs.test_repeats import COPY, DAY, PLACE, SEEDS, UNSEEN, listed, script
from tests.support import SPARK, at, columns, event, feed, field, job

HASH = "create or replace table {1} as select md5(x) as x, y from {0}"
APPEND = "insert into {1} (x, y) select x, y from {0}"
TAGGED = job("tag", -10, [], [listed("raw", tags={"tags": [{"key": "pii", "value": "true", "field": "x"}]})])


def reported(run, minute, source, target, *, by_column):
    fields = {name: [field(source, name, "DIRECT/IDENTITY") | {"namespace": PLACE}] for name in "xy"}
    facets = {"columnLineage": columns(**fields)} if by_column else {}
    return job(run, minute, [listed(source)], [listed(target, **facets)], job=target, producer=SPARK)


def night(day):
    """Two tasks fail each night. The first nights alone lack the columns of `cube`, and some of the SQL of `mart`."""
    steps = ("raw", "stage", COPY), ("stage", "safe", HASH)
    for number, (source, target, text) in enumerate(steps):
        for retry, end in enumerate(("FAIL", "COMPLETE")):
            yield script(f"{target}{day}{end}", day * DAY + 10 * number + 5 * retry, text, source, target, end)
    yield script(f"mart{day}", day * DAY + 30, UNSEEN if day < 2 else COPY, "feed", "mart")
    yield reported(f"cube{day}", day * DAY + 30, "lake", "cube", by_column=day > 2)


def masks(store, **options):
    return {(flow.name, flow.column): flow.masked for flow in store.tagged("pii", **options).flows}


def coarse(trace):
    return [(edge.seen, edge.last_seen.isoformat()) for edge in trace.edges if edge.source.column is None]


QUESTIONS = {
    "tagged": (masks, {("stage", "x"): False, ("safe", "x"): True}),
    "unread SQL": (lambda store: coarse(store.impact("feed", column="x")), [(2, at(DAY + 31))]),
    "no columns": (lambda store: coarse(store.trace("cube", column="x")), [(3, at(2 * DAY + 31))]),
    "no columns, downstream": (lambda store: coarse(store.impact("lake", column="x")), [(3, at(2 * DAY + 31))]),
}


@pytest.fixture(scope="module")
def histories(tmp_path_factory):
    stores = [kg.open(tmp_path_factory.mktemp("history") / "store") for _ in range(2)]
    for store, nights in zip(stores, (20, 80), strict=True):
        feed(store, TAGGED, *(events for day in range(nights) for events in night(day)))
    return stores


@pytest.mark.slow
@pytest.mark.parametrize("question", QUESTIONS)
def test_four_times_the_runs_are_not_read(histories, question):
    ask, expected = QUESTIONS[question]
    assert [ask(store) for store in histories] == [expected, expected]
    short, long = (rows_read(ask, store) for store in histories)
    assert long <= 1.25 * short


def test_a_spill_counts_though_only_another_failure_took_it_on(store):
    feed(store, TAGGED, script("hash", 0, HASH, "raw", "safe"), script("first", 10, APPEND, "raw", "aside", "FAIL"))
    assert masks(store) == {("safe", "x"): True}
    feed(store, script("second", 20, APPEND, "aside", "safe", "FAIL"))
    assert masks(store) == {("safe", "x"): False}


def test_a_spill_counts_though_the_failure_read_the_table_by_a_name_that_later_moved(store):
    def at_path(path, **facets):
        return listed(path, symlinks={"identifiers": [{"namespace": PLACE, "name": "t", "type": "TABLE"}]}, **facets)

    first = at_path("/one", tags={"tags": [{"key": "pii", "value": "true", "field": "x"}]})
    feed(store, job("one", 0, [], [first], producer=SPARK), job("two", 30, [], [at_path("/two")], producer=SPARK))
    feed(store, script("hash", 10, HASH, "t", "safe"))
    assert masks(store) == {("safe", "x"): True}
    feed(store, script("failed", 20, APPEND, "t", "safe", "FAIL"))
    assert masks(store) == {("safe", "x"): False}


@pytest.mark.parametrize(
    "swap",
    [
        "alter table safe rename to old; alter table {0} rename to safe; drop table old",
        "drop table safe; alter table {0} rename to safe",
        "alter table {0} rename to passing; drop table safe; alter table passing rename to safe",
        "insert into safe select md5(x), y from {0}; drop table safe; alter table {0} rename to safe",
        "insert into safe select md5(x), y from {0}; drop table safe; alter table {0} rename to safe; drop table safe",
    ],
)
@pytest.mark.parametrize(("filled_by", "masked"), [(COPY, False), (HASH, True)], ids=["clear", "hashed"])
def test_a_failed_script_may_have_renamed_clear_values_onto_a_masked_table(store, swap, filled_by, masked):
    feed(store, TAGGED, script("hash", 0, HASH, "raw", "safe"), script("new", 5, filled_by, "raw", "new"))
    feed(store, script("swap", 10, swap, "new", "safe", "FAIL"))
    assert masks(store)["safe", "x"] is masks(store, at="now")["safe", "x"] is masked


def test_a_mask_says_which_unseen_work_it_takes_to_have_brought_nothing(store):
    def assumed(**options):
        return [text for text in store.tagged("pii", **options).assumptions if "no clear values" in text]

    feed(store, TAGGED, script("hash", 0, HASH, "raw", "safe"))
    assert assumed() == []
    feed(store, event("START", "killed", 10, [listed("raw")], [listed("safe")], job="copy"))
    assert assumed(at=at(5)) == []
    assert assumed() == ["safe is taken to have got no clear values from copy (run killed), which reported no end"]
    feed(store, job("unseen", 20, [], [listed("safe")]))
    assert "through a gap in its capture: it was written, and no input was reported" in assumed()[1]


@pytest.mark.parametrize(
    "text",
    [
        "drop table safe; alter table {0} rename to safe; alter table safe rename to archive",
        "drop table safe; create table safe as select x, y from {0}; drop table safe",
    ],
)
def test_a_mask_says_that_a_failed_script_may_have_left_another_table_under_its_name(store, text):
    feed(store, TAGGED, script("hash", 0, HASH, "raw", "safe"), script("swap", 10, text, "raw", "safe", "FAIL"))
    said = "safe is taken to have got no clear values from safe (run swap), which failed, and gave its name to another"
    assert said in store.tagged("pii").assumptions
    assert said not in store.tagged("pii", at=at(5)).assumptions


NAMES = "raw", "a", "b", "c"


def some_history(chance, steps=30):
    jobs = [(NAMES[chance.randrange(n)], NAMES[n], chance.choice([COPY, HASH, HASH, None])) for n in (1, 2, 2, 3, 3)]
    yield TAGGED
    for step in range(steps):
        source, target, text = chance.choice(jobs)
        run, minute, end = f"R{step}", 10 * step, chance.choice(["FAIL", *["COMPLETE"] * 5])
        if end == "FAIL":
            source, target = chance.choice([(source, target), chance.sample(NAMES, 2)])
            yield script(run, minute, chance.choice([COPY, HASH, APPEND, "no sql"]), source, target, end)
        elif text:
            yield script(run, minute, chance.choice([f"call mystery(); {text}", *[text] * 9]), source, target)
        else:
            yield reported(run, minute, source, target, by_column=chance.random() < 0.7)
    yield job("names", -20, [listed(name) for name in NAMES], [])


def answers(store):
    def nodes(trace):
        return {(str(node), node.basis) for node in trace.nodes}

    times = at(100), at(200), "now"
    yield from (store.tagged("pii", at=when) for when in (None, *times))
    yield from (store.trace("c", column="x"), store.impact("raw", column="y"))
    yield from (nodes(store.trace("c", column="x", at=when)) for when in times)
    yield from (nodes(store.impact("raw", column="y", at=when)) for when in times)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_answers_are_those_of_reading_every_run(store, monkeypatch, seed):
    def everywhere(graph, *_):
        return {Place(table, column) for table in graph.datasets() for column in (None, "x", "y")}

    feed(store, *some_history(random.Random(seed)))
    spared = list(answers(store))
    monkeypatch.setattr(spills, "_bearing", everywhere)
    monkeypatch.setattr(detail, "with_own_hops", lambda _, datasets: datasets)
    assert list(answers(store)) == spared
