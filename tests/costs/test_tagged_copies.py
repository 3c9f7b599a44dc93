"""A tag on a column that another tagged column fills does not make `tagged` read that column's history.

`KG_FUZZ=200 pytest tests/costs/test_tagged_copies.py -m ''` tries that many histories.
"""

import random

import pytest

import kg
from kg.questions import unfed
from tests.costs.support import rows_read
from tests.costs.test_repeats import COPY, DAY, SEEDS, listed, script
from tests.costs.test_some_runs import HASH, masks
from tests.support import at, feed, job

PII = {"tags": [{"key": "pii", "value": "true", "field": "x"}]}
ADD_HASH = "insert into {1} (x, y) select md5(x), y from {0}"
LOAD = "insert into {1} (x, y) values ('a', 'b')"
MASKS = {("stage", "x"): False, ("safe", "x"): True, ("mart", "x"): True}


def nights(number):
    """Every table's `x` is tagged. The tags come last, since a read before the first write would imply older rows."""
    steps = ("raw", "stage", COPY), ("stage", "safe", HASH), ("safe", "mart", COPY)
    for day in range(number):
        for place, (source, target, text) in enumerate(steps):
            yield script(f"{target}{day}", day * DAY + 10 * place, text, source, target)
    yield job("tag", number * DAY, [listed(name, tags=PII) for name in ("raw", "stage", "safe", "mart")], [])


@pytest.mark.slow
def test_four_times_the_runs_are_not_read(tmp_path):
    rows = []
    for number in (20, 80):
        feed(store := kg.open(tmp_path / str(number)), *nights(number))
        assert masks(store) == masks(store, at="now") == MASKS
        rows.append([rows_read(ask, store) for ask in (masks, lambda store: masks(store, at="now"))])
    assert all(long <= 1.25 * short for short, long in zip(*rows, strict=True))


def test_one_old_load_with_no_input_unmasks_a_hash_for_as_long_as_its_rows_lasted(store):
    feed(store, *nights(14), script("load", 2 * DAY + 15, LOAD, "other", "safe"))
    assert masks(store) == masks(store, at=at(2 * DAY + 60)) == dict.fromkeys(MASKS, False)
    assert masks(store, at=at(3 * DAY + 60)) == masks(store, at="now") == MASKS


def some_history(chance, steps=45):
    rare = (
        LOAD,
        "truncate table {1}",
        "delete from {1}",
        "drop table {1}",
        "update {1} set y = 1",
        "update {1} set x = 1",
    )
    usual = [("raw", "a", chance.choice([HASH, ADD_HASH])), ("a", "b", chance.choice([COPY, HASH, ADD_HASH]))]
    for step in range(steps):
        source, target, text = chance.choice(usual)
        if chance.random() < 0.06:
            source, text = "other", chance.choice(rare)
        yield script(f"R{step}", 10 * step, text, source, target, chance.choice(["FAIL", *["COMPLETE"] * 30]))
    yield job("tag", 10 * steps, [listed(name, tags=PII) for name in ("raw", "a", "b")], [])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_answers_are_those_of_reading_every_write(store, monkeypatch, seed):
    def answers():
        return [store.tagged("pii", at=when) for when in (None, at(100), at(300), "now")]

    feed(store, *some_history(random.Random(seed)))
    spared = answers()
    monkeypatch.setattr(unfed, "with_own_hops", lambda _, datasets: datasets)
    assert answers() == spared
