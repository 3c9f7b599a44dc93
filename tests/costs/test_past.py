"""A question about a past time or an old snapshot reads only the history near it, and answers as if it had read all."""

import json

import pytest

import kg
from kg.index.recent import Recent
from tests.costs.support import counting, rows_read
from tests.costs.test_old_edges import APPEND, DAY, VIEW, work
from tests.support import at, feed, table

pytestmark = pytest.mark.slow
THEN = at(20 * DAY + 100)


def history(days):
    """Three chains: one is rebuilt and checked, one makes snapshots, and one appends, at first from `legacy`."""
    for day in range(days):
        start, version = day * DAY, str(day)
        yield work(start, "a" if day else "old", "b")
        yield work(start + 10, "b", "c", passes=day % 3 > 0)
        yield work(start + 20, "c", "d")
        yield work(start, "p", "q", None, read=version, written=version)
        yield work(start + 10, "q", "r", None, read=version, written=version)
        yield work(start, "feed" if day else "legacy", "ledger", APPEND)
        yield work(start + 10, "ledger", "report")
    # Time travel: the last day reads an early snapshot.
    yield work(days * DAY, "q", "audit", None, read="3", written="1")


@pytest.fixture(scope="module")
def histories(tmp_path_factory):
    stores = [kg.open(tmp_path_factory.mktemp("history") / "store") for _ in range(2)]
    for store, days in zip(stores, (40, 160), strict=True):
        feed(store, *history(days))
    return stores


def reached(trace):
    return {
        (node.name, node.snapshot) if node.snapshot else node.name for node in trace.nodes if node.basis == "evidenced"
    }


def counted(trace):
    return [(check.times, check.failures) for check in trace.failed_checks]


QUESTIONS = {
    "trace": (lambda store: reached(store.trace("d", at=THEN)), {"a", "b", "c"}),
    "its checks": (lambda store: counted(store.trace("d", at=THEN)), [(21, 7)]),
    "trace of the first day": (lambda store: reached(store.trace("d", at=at(100))), {"old", "b", "c"}),
    "impact": (lambda store: reached(store.impact("a", at=THEN)), {"b", "c", "d"}),
    "impact of what is gone": (lambda store: reached(store.impact("old", at="now")), set()),
    "depends": (lambda store: store.depends("d", "a", at=THEN).verdict, "yes"),
    "depends on what was gone": (lambda store: store.depends("d", "old", at=THEN).leads[0].kind, "replaced"),
    "trace of a snapshot": (lambda store: reached(store.trace("r", snapshot="20")), {("q", "20"), ("p", "20")}),
    "impact of a snapshot": (lambda store: reached(store.impact("p", snapshot="20")), {("q", "20"), ("r", "20")}),
    "old rows that stay": (lambda store: store.depends("report", "legacy").current, True),
}


@pytest.mark.parametrize("question", QUESTIONS)
def test_four_times_the_history_is_not_read(histories, monkeypatch, question):
    (ask, expected), rows = QUESTIONS[question], []
    for store in histories:
        with counting() as counts:
            assert ask(store) == expected
        rows.append(counts["rows"])
    assert rows[1] <= 1.4 * rows[0]
    monkeypatch.setattr(Recent, "_lists", None)
    assert ask(histories[0]) == expected


@pytest.mark.parametrize("when", [None, at(270)])
def test_a_path_is_found_though_another_trail_read_its_assertion_later_in_the_search(store, when):
    """`c` is rebuilt from `b` hourly. Only the run at minute 250 reads what `b` had from `o`."""
    loads = (work(minute, source, "b") for minute, source in ((-30, "o"), (-20, "a"), (245, "o"), (260, "a")))
    feed(store, *loads, *(work(60 * hour + 10, "b", "c") for hour in range(8)))
    assert (store.depends("c", "o", at=when).verdict, "c" in reached(store.impact("o", at=when))) == ("yes", True)


def test_a_late_read_of_an_old_snapshot_is_found(histories):
    assert reached(histories[1].impact("p", snapshot="3")) == {("q", "3"), ("r", "3"), ("audit", "1")}


@pytest.mark.parametrize("text", [None, VIEW])
def test_a_read_with_no_pin_may_have_seen_a_given_snapshot_at_any_time(store, text):
    def copy(day):
        return work(
            day * DAY, "p", "q", text if day == 35 else None, read=None if day == 35 else str(day), written=str(day)
        )

    feed(store, *map(copy, range(50)))
    found = {(node.snapshot, node.basis) for node in store.impact("p", snapshot="5").nodes}
    assert {snapshot for snapshot, _ in found} == {"5", "35"}
    assert ("5", "evidenced") in found


@pytest.mark.parametrize(
    ("last", "current", "assumed"),
    [
        ("truncate table {}", False, False),
        ("drop table {}", False, False),
        ("delete from {} where x > 1", True, True),
        (None, True, True),
        (APPEND, True, False),
    ],
)
def test_one_other_write_among_many_appends_is_not_missed(store, last, current, assumed):
    appends = (work(day * DAY, "feed" if day else "legacy", "ledger", APPEND) for day in range(60))
    feed(store, *appends, work(45 * DAY + 5, "feed", "ledger", last))
    found = store.depends("ledger", "legacy")
    assert (found.current, any("later write" in text for text in found.assumptions)) == (current, assumed)


def corrected(store, days, *later):
    """`q` gets a snapshot a day, of unknown effect, and `r` is made from it. Someone corrects the second."""
    steps = (("p", "q"), ("q", "r"))
    pins = [(day * DAY + 10 * n, step, str(day)) for day in range(days) for n, step in enumerate(steps)]
    feed(store, *(work(minute, *step, None, read=pin, written=pin) for minute, step, pin in pins), *later)
    fix = {"id": "fix", "dataset": "q", "from_snapshot": "1", "to_snapshot": "1b", "date": at(DAY + 60)}
    fix |= {"reason": "a wrong row", "step": "fix", "control": "a second look", "agent": "Analyst", "evidence": "T-1"}
    (path := store.path.parent / "fix.yaml").write_text(json.dumps({"corrections": [fix]}))
    assert not store.ingest(path).rejected
    return store


def below_a_correction(store):
    return store.trace("r", depth=1).edges[0].manual_upstream


def test_the_snapshots_since_an_old_correction_are_not_read(tmp_path):
    short, long = (corrected(kg.open(tmp_path / str(days)), days) for days in (40, 160))
    assert below_a_correction(short) is below_a_correction(long) is True
    assert rows_read(below_a_correction, long) <= 1.4 * rows_read(below_a_correction, short)


@pytest.mark.parametrize(("text", "source", "read"), [("truncate table {}", "p", None), (None, "q", "44")])
def test_one_write_that_ends_a_correction_among_many_snapshots_is_not_missed(store, monkeypatch, text, source, read):
    corrected(store, 60, work(44 * DAY + 60, source, "q", text, read=read, written="44b"))
    found = store.trace("r"), store.impact("q", snapshot="1b")
    assert text is None or below_a_correction(store) is False
    monkeypatch.setattr(Recent, "_lists", None)
    assert found == (store.trace("r"), store.impact("q", snapshot="1b"))


def test_checks_on_a_snapshot_count_only_for_it(store):
    def checked(day):
        events = work(day * DAY, "p", "q", None, written=str(day))
        result = {"assertions": [{"assertion": "not_null", "success": day != 3}]}
        events[1]["outputs"] = [table("q", version={"datasetVersion": str(day)}, dataQualityAssertions=result)]
        return events

    feed(store, *map(checked, range(15)))
    found = [
        counted(store.trace("q", **how)) for how in ({"snapshot": "3"}, {"snapshot": "4"}, {"at": at(5 * DAY - 9)}, {})
    ]
    assert (found, store.verify().ok) == ([[(1, 1)], [], [(5, 1)], [(15, 1)]], True)
