"""Questions that do not list the history read no more of a longer one."""

import gc
import random
from datetime import timedelta

import pytest

import kg
from kg.index.members import Members
from kg.questions.walk.lookback import Lookback
from kg.questions.walk.timeline import ALWAYS
from kg.web import pages
from kg.web.view import View
from tests.costs.support import counting, rows_read
from tests.support import at, columns, feed, field, job, pinned, table

pytestmark = pytest.mark.slow

DAY = timedelta(days=1) // timedelta(minutes=1)
SAID = {"ownership": {"owners": [{"name": "sales"}]}, "documentation": {"description": "Sales by day."}}


def day(number):
    """`a` feeds `b`, which feeds `c`. A source of `a` is loaded after them, for the next day."""
    for minute, (source, target) in enumerate([("a", "b"), ("b", "c"), ("raw", "a")]):
        lineage = columns(id=[field(source, "id", "DIRECT/IDENTITY")])
        read = pinned(source, str(number - (source == "a")))
        written = pinned(target, str(number), columnLineage=lineage, **SAID)
        yield job(f"{target}{number}", number * DAY + 10 * minute, [read], [written], job=f"make {target}")


@pytest.fixture(scope="module")
def histories(tmp_path_factory):
    """Stores of a short and a long history, which end on the same day."""
    stores = [kg.open(tmp_path_factory.mktemp("history") / "store") for _ in range(2)]
    for store, first in zip(stores, (43, 3), strict=True):
        late = job("late", 50 * DAY + 100, ["patch"], ["a"])
        feed(store, *(events for number in range(first, 51) for events in day(number)), late)
    return stores


def page(path, **given):
    def ask(store):
        with View.of(store.path) as view:
            return pages.PAGES[path](view, given)

    return ask


QUESTIONS = {
    "trace, past a late edge": lambda store: store.trace("c"),
    "trace --column": lambda store: store.trace("c", column="id"),
    "trace --latest": lambda store: store.trace("c", latest=True),
    "trace --snapshot": lambda store: store.trace("c", snapshot="50"),
    "trace --run": lambda store: store.trace("c", run="c50"),
    "impact": lambda store: store.impact("raw"),
    "impact of a late edge": lambda store: store.impact("patch"),
    "impact --snapshot": lambda store: store.impact("a", snapshot="49"),
    "depends": lambda store: store.depends("c", "raw"),
    "runs --last": lambda store: store.runs(last=2),
    "runs --pipeline --last": lambda store: store.runs(pipeline="make b", last=1),
    "runs RUN": lambda store: store.runs("b50"),
    "datasets": lambda store: store.datasets("sales"),
    "gaps": lambda store: store.gaps(),
    "/": page("/"),
    "/coverage": page("/coverage"),
    "/lineage": page("/lineage", name="c"),
}


@pytest.mark.parametrize("question", QUESTIONS)
def test_six_times_the_history_is_not_read(histories, question):
    short, long = (rows_read(QUESTIONS[question], store) for store in histories)
    assert 0 < long <= 1.25 * short


@pytest.mark.parametrize("question", QUESTIONS)
def test_what_a_question_read_is_freed_without_the_collector(histories, question):
    """A server seldom runs the collector, which would then hold up one answer for all the earlier ones."""

    def decoders():
        return sum(isinstance(found, Members) for found in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = decoders()
        QUESTIONS[question](histories[-1])
        assert decoders() == before
    finally:
        gc.enable()


def test_the_findings_page_validates_once_for_each_commit(store):
    feed(store, *day(1))
    first = page("/findings")(store).values["validation"]
    with counting() as counts:
        assert page("/findings")(store).values["validation"] is first
    assert counts["rows"] < 60, "only the links to the subjects on the page are looked up"
    feed(store, job("other", 0, ["unheard"], ["of"]))
    assert len(page("/findings")(store).values["validation"].findings) > len(first.findings)


def test_a_commit_reads_no_earlier_descriptions(store):
    rows = []
    # The gate reads up to a fixed number of links at a hub, and the first history is long enough to reach that.
    for days in (range(1, 13), range(14, 34)):
        feed(store, *(events for number in days for events in day(number)))
        with counting() as counts:
            feed(store, *day(days.stop))
        rows.append(counts["rows"])
    assert rows[1] <= 1.1 * rows[0]


def test_an_earlier_description_counts_again_when_the_latest_is_retracted(store):
    def owned(run, minute, owner):
        return job(
            run, minute, [], [table("t", ownership={"owners": [{"name": owner}]}, documentation={"description": run})]
        )

    feed(store, owned("first", 0, "sales"), owned("second", 10, "sales"))
    store.retract(feed(store, owned("third", 20, "audit")).ingest, agent="steward")
    [found] = store.datasets().datasets
    assert (found.owners, found.description) == (("sales",), "second")
    assert store.verify().ok


def random_history(chance):
    """Replacements, appends, views and snapshots among four tables, of which some overlap in time."""
    versions = dict.fromkeys("abcd", 0)
    for number in range(40):
        source, target = sorted(chance.sample("abcd", 2), reverse=chance.random() < 0.1)
        minute, kind = 2 * number - chance.randrange(2), chance.random()
        if kind < 0.5:
            verb = chance.choice(["create or replace table {} as", "insert into {}", "create or replace view {} as"])
            sql = {"sql": {"query": f"{verb.format(target)} select * from {source}"}}
            yield job(f"r{number}", minute, [source], [target], job_facets=sql)
        else:
            versions[target] += 1
            read = pinned(source, str(chance.randint(0, versions[source]))) if kind < 0.8 else source
            yield job(f"r{number}", minute, [read], [pinned(target, str(versions[target]))])
    yield job("late", chance.randrange(80), ["patch"], [pinned("a", "patched")])


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 11))])
def test_answers_are_those_of_the_whole_history(store, monkeypatch, seed):
    def answers():
        with store.held() as held:
            asked = [(held.trace, "d", {}), (held.impact, "a", {}), (held.impact, "patch", {})]
            asked += [(verb, name, {"at": at(60)}) for verb, name in ((held.trace, "d"), (held.impact, "a"))]
            asked += [(held.trace, "d", {"snapshot": "2"}), (held.trace, "c", {"snapshot": "2"})]
            asked += [(held.impact, "a", {"snapshot": "patched"})]
            traces = [verb(name, **options) for verb, name, options in asked]
            by_snapshot = [trace.edges for trace in traces if trace.start.snapshot]
            return [trace.nodes for trace in traces], by_snapshot, held.depends("d", "patch").verdict

    feed(store, *random_history(random.Random(seed)))
    monkeypatch.setattr("kg.questions.walk.lookback._OUT_OF_USE", 1)
    sparing = answers()
    monkeypatch.setattr(Lookback, "read_around_old_edges", lambda _: None)
    monkeypatch.setattr(Lookback, "_needed", lambda *_: ALWAYS)
    assert sparing == answers()
