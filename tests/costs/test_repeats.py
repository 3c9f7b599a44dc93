"""The index's sums of gaps, disagreements and failures say what a reading of all their records would say.

`KG_FUZZ=200 pytest tests/costs/test_repeats.py -m ''` tries that many histories.
"""

import os
import random
import re

import pytest

import kg
from kg import resources
from kg.index import repeats
from kg.index.recent import Recent
from kg.questions.walk.unparsed import Unparsed
from kg.rdf.terms import term
from kg.write import writer
from tests.core.test_recent import SIGNED
from tests.costs.support import rows_read
from tests.support import AIRFLOW, columns, event, feed, field, job, table, write_events

PLACE, DAY = "duckdb://db", 24 * 60
COPY = "create or replace table {1} as select x, y from {0}"
UNSEEN = f"call mystery(); {COPY}"
WRONG = {"columnLineage": columns(x=[field("raw", "y", "DIRECT/IDENTITY") | {"namespace": PLACE}])}
SEEDS = [pytest.param(n, marks=[pytest.mark.slow] * (n > 0)) for n in range(int(os.environ.get("KG_FUZZ", "2")))]


def listed(name, **facets):
    return table(name, PLACE, schema={"fields": [{"name": "x"}, {"name": "y"}]}, **facets)


def script(run, minute, text, source=None, target=None, end="COMPLETE", **facets):
    ends = ([listed(source)], [listed(target, **facets)]) if source else ([], [])
    sql = {"sql": {"query": text.format(source, target), "dialect": "duckdb"}}
    return job(run, minute, *ends, end, job=target or "other", producer=AIRFLOW, job_facets=sql)


def night(day):
    """Each night has a failure, a disagreement, and code that cannot be read, with an output and without."""
    yield script(f"try{day}", day * DAY, COPY, "raw", "stage", "FAIL")
    yield script(f"stage{day}", day * DAY + 5, COPY, "raw", "stage", **WRONG)
    yield script(f"mart{day}", day * DAY + 10, UNSEEN, "stage", "mart")
    yield script(f"other{day}", day * DAY + 15, "call other()")


QUESTIONS = {
    "trace": lambda store: store.trace("mart"),
    "trace --column": lambda store: store.trace("mart", column="x"),
    "impact": lambda store: store.impact("raw"),
    "gaps": lambda store: store.gaps(),
    "disagreements": lambda store: store.disagreements(),
}


@pytest.fixture(scope="module")
def histories(tmp_path_factory):
    stores = [kg.open(tmp_path_factory.mktemp("history") / "store") for _ in range(2)]
    for store, nights in zip(stores, (15, 60), strict=True):
        feed(store, *(events for day in range(nights) for events in night(day)))
    return stores


@pytest.mark.slow
@pytest.mark.parametrize("question", QUESTIONS)
def test_four_times_the_troubles_are_not_read(histories, question):
    short, long = (rows_read(QUESTIONS[question], store) for store in histories)
    assert 0 < long <= 1.25 * short


def test_the_counts_and_the_last_run_follow_a_retraction(store):
    def said():
        disputes = {(found.seen, found.last_run) for found in store.disagreements().disagreements}
        failures = [gap.reason.partition(" that")[0] for gap in store.impact("raw").gaps if "read it" in gap.reason]
        return disputes, failures, [found.task for found in store.gaps().unplaced]

    feed(store, *night(0), *night(2))
    last = feed(store, *night(3)).ingest
    feed(store, *night(1))
    assert said() == ({(4, "stage3")}, ["4 attempts"], ["other"])
    store.retract(last, **SIGNED)
    assert (said(), store.verify().ok) == (({(3, "stage2")}, ["3 attempts"], ["other"]), True)


def some_events(chance):
    """Few runs, so that later events change what an attempt's earlier ones gave."""
    run, minute = chance.randrange(8), chance.randrange(9)
    ends, facets = (("raw", "stage"), WRONG) if run % 2 else (("stage", "mart"), {})
    text, end = chance.choice([COPY, UNSEEN, UNSEEN, "no sql"]), chance.choice(["COMPLETE", "COMPLETE", "FAIL"])
    events = script(f"R{run}", minute, text, *ends, end, **facets)
    return chance.choice([events, events, events[:1], events[1:], [event("OTHER", f"R{run}", minute, job=ends[1])]])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_sums_follow_late_events_and_retractions(store, tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(writer, "_BULK_TRIPLES", 0 if seed % 2 else 10**6)
    feed(store, *night(1), *night(2))
    ingests = []
    for _ in range(7):
        if ingests and chance.random() < 0.3:
            store.retract(ingests.pop(chance.randrange(len(ingests))), **SIGNED)
        else:
            done = store.ingest(write_events(tmp_path / "events.jsonl", *(some_events(chance) for _ in range(3))))
            ingests += filter(None, [done.ingest])
        assert store.verify().findings == ()
    summed = [ask(store) for ask in QUESTIONS.values()]
    monkeypatch.setattr(Recent, "_lists", None)
    monkeypatch.setattr(Unparsed, "alike", lambda *_: {})
    assert [ask(store) for ask in QUESTIONS.values()] == summed


def test_a_change_to_any_property_that_a_sum_reads_is_noticed():
    texts = (path.read_text(encoding="utf-8") for path in resources.folder("queries").glob("repeats/*.rq"))
    named = {term(name) for text in texts for name in re.findall(r"\blin:[a-z]\w+", text)}
    assert named | {term("rdf:type")} == repeats.READ
