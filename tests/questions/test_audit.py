"""The audit's own answers: other code, coverage through a table's own edges, manual steps, late pins, retirement."""

from datetime import timedelta
from itertools import permutations

import pytest

import kg
from kg.model.times import format_time, now
from tests.authored.support import INPUT, PIN, SIGNED, a_correction, a_definition, a_run, attempt, offer, record
from tests.support import event, feed, table

pytestmark = pytest.mark.held


def logic(digest, component="load"):
    return {"component": component, "digest": digest, "locator": "load.sql"}


def rows(store, query, column, **parameters):
    found = store.query(query, parameters).to_json()["results"]["bindings"]
    return [row[column]["value"] for row in found]


def code(items):
    return [item.digest for item in items if item.kind == "logic"]


def conflicts(store, run="R"):
    found = store.runs(run).runs[0].conflicts
    assert store.reproducible(run).conflicts == found
    return {conflict.item: [said.value for said in conflict.values] for conflict in found}


@pytest.mark.parametrize(
    ("designed", "pinned", "ran", "matched", "unplanned", "uncompared"),
    [
        ("sha256:c", "sha256:c", None, ["sha256:c"], [], False),
        ("sha256:c", "SHA256:C", "c", ["sha256:c"], [], False),
        ("sha256:c", "sha256:d", None, [], ["sha256:d"], False),
        ("sha256:c", "sha256:c", "sha256:e", [], ["sha256:e"], False),
        ("sha256:c", None, "sha256:e", [], ["sha256:e"], False),
        ("sha256:c", None, None, [], [], True),
        ("sha256:c", "md5:d", "md5:d", [], [], True),
        (None, "sha256:d", "sha256:d", [], [], True),
    ],
)
def test_code_is_held_against_the_definition(store, designed, pinned, ran, matched, unplanned, uncompared):
    pin = PIN | {"definition": "1", "logic": [logic(pinned)] if pinned else {"unknown": "not kept"}}
    record(store, definitions=[a_definition(logic=designed)], runs=[a_run(pin=pin, attempts=[attempt(logic=ran)])])
    answer = store.reconcile("R")
    assert (code(answer.matched), code(answer.unplanned)) == (matched, unplanned)
    assert code(answer.not_observed) == ([designed] if unplanned else [])
    assert any("code of load was not compared" in note for note in answer.notes) == uncompared
    assert rows(store, "drift", "subject") == unplanned


def test_each_successful_attempt_is_held_against_the_pin(store):
    tries = [
        attempt("failed", index=0, logic="sha256:broken"),
        attempt(minute=6, index=0, logic="sha256:c"),
        attempt(minute=6, index=1, logic="sha256:patched"),
        attempt(minute=12, index=1, logic="sha256:c"),
        attempt(minute=6, index=2, logic="sha256:own"),
    ]
    record(
        store, runs=[a_run(pin=PIN | {"logic": [logic("sha256:c"), logic("sha256:own", "load[2]")]}, attempts=tries)]
    )
    assert conflicts(store) == {"logic: load[1]": ["sha256:c", "sha256:patched"]}
    assert store.reproducible(dataset="out", snapshot="o1").level == "explainable"


@pytest.mark.parametrize("pipeline", ["p", "load"])
def test_a_task_that_the_pin_does_not_select_is_a_conflict(store, pipeline):
    record(store, runs=[a_run(pipeline=pipeline, attempts=[attempt(), attempt(task="patch")])])
    assert conflicts(store) == {"components: patch": ["patch is not selected", "patch ran"]}


def test_a_selected_task_with_no_pinned_code_is_only_explainable(store):
    record(store, runs=[a_run(pin=PIN | {"components": ["load", "patch"]}, attempts=[attempt(task="patch")])])
    assert (conflicts(store), [missing.item for missing in store.reproducible("R").unknowns]) == ({}, ["logic"])


def test_events_that_end_with_other_sql_than_they_began_give_one_conflict(store):
    def said(kind, minute, sql):
        return event(kind, "E", minute, [table("a")], [table("b")], job_facets={"sql": {"query": sql}})

    feed(store, said("START", 0, "insert into b select x from a"), said("COMPLETE", 1, "insert into b select y from a"))
    assert [len(values) for values in conflicts(store, "E").values()] == [2]


def covered(store, *members):
    revision = len(store.history().writes)
    scope = {"id": f"P{revision}", "revision": 1, "systems": ["db"], "granularity": ["dataset"], "world": "open"}
    record(store, perimeters=[scope | {"denominator": list(members), "agent": "Owner", "date": "2026-03-09"}])
    return store.coverage(scope["id"]).covered, int(*rows(store, "coverage", "covered", perimeter=scope["id"]))


def out(snapshot=None, column=None):
    return {"dataset": "out", "snapshot": snapshot, "column": column}


def fix(name, old, new, day, **more):
    return a_correction(id=name, from_snapshot=old, to_snapshot=new, date=f"2026-03-{day:02}", **more)


def test_a_table_s_own_edges_cover_only_as_far_as_their_source(store):
    record(store, corrections=[fix("C1", "o1", "o2", 2, columns=["a", "b"]), fix("C2", "o2", "o3", 3, columns=["a"])])
    record(store, corrections=[fix("C3", "x1", "x2", 4)])
    assert covered(store, out(), out("o2"), out("o3"), out(column="a"), out("o3", "a")) == (0, 0)
    assert store.datasets("out").datasets[0].observation == "unresolved-upstream"
    assert [gap.at.name for gap in store.gaps().gaps] == ["out"]

    by_column = {"source": {"dataset": "in", "column": "a"}, "target": out(column="a"), "method": "observed"}
    record(store, runs=[a_run(attempts=[attempt(edges=[*attempt()["edges"], by_column])])])
    assert covered(store, out(), out("o2"), out("o3"), out(column="a"), out("o3", "a")) == (5, 5)
    assert covered(store, out("x2"), out(column="b"), out("o2", "b")) == (0, 0)
    assert store.datasets("out").datasets[0].observation == "observed"


def test_a_correction_from_an_unknown_snapshot_is_covered_as_the_last_write_before_it_is(store):
    record(store, runs=[a_run()], corrections=[fix("C1", "unknown", "o2", 2), fix("C2", "x1", "x2", 3)])
    record(store, corrections=[fix("C3", "unknown", "x3", 4)])
    assert (covered(store, out("o2"))[0], covered(store, out("x3"))[0]) == (1, 0)


def test_a_correction_does_not_resolve_a_boundary(store):
    record(store, boundaries=[{"dataset": "out", "cause": "external-supplier", "id": "V-1"}])
    record(store, corrections=[a_correction()])
    assert store.datasets("out").datasets[0].observation == "unobserved"


def report(name, day, snapshot):
    """A run that reads `out`."""
    times = {"started": f"2026-03-{day:02}T12:00:00Z", "ended": f"2026-03-{day:02}T12:05:00Z"}
    read = [INPUT | {"dataset": "out", "snapshot": snapshot}]
    work = attempt(
        reads=read,
        writes=[{"dataset": "report", "snapshot": name, "digest": "sha256:3", "rows": 1}],
        edges=[{"source": "out", "target": "report", "method": "observed"}],
    )
    return a_run(name, pin=PIN | {"inputs": read}, attempts=[work | times], **times)


def test_only_the_manual_steps_that_can_be_upstream_are_shown(store, run):
    readers = [report("before", 1, "o1"), report("after", 4, "o3"), report("early", 1, None), report("late", 4, None)]
    fixes = [fix("C1", "o1", "o2", 2), fix("C2", "o2", "o3", 3, columns=["a"]), fix("C3", "o3", "o4", 5)]
    record(store, runs=[a_run(), *readers], corrections=fixes)

    def steps(*run_id, **snapshot):
        return [step.id for step in store.reproducible(*run_id, **snapshot).manual_upstream]

    assert [steps(name) for name in ("R", "before", "early")] == [[], [], []]
    assert steps("after") == steps("late") == steps(dataset="report", snapshot="after") == ["C1", "C2"]
    assert steps(dataset="out", snapshot="o3") == ["C1"]
    answer = store.reproducible("after")
    step = answer.manual_upstream[0]
    assert (answer.level, step.agent, step.tickets) == ("reproducible", SIGNED["agent"], ("T-1",))
    assert (str(step.dataset), step.basis) == ("out @o2", "evidenced")
    assert "T-1" in run("reproducible", "after").output


def test_corrections_of_a_snapshot_with_no_known_writer_are_not_upstream_of_it(store):
    fixes = [fix("C1", "o1", "o2", 2), fix("C2", "o2", "o3", 3)]
    record(store, runs=[report("before", 1, "o1"), report("since", 4, "o1")], corrections=fixes)
    for name in ("before", "since"):
        assert store.reproducible(name).manual_upstream == ()
        assert store.reproducible(dataset="report", snapshot=name).manual_upstream == ()


def test_a_pin_that_was_recorded_after_the_start_says_so(store, run):
    started = format_time(now() - timedelta(days=3, hours=1))
    record(store, runs=[a_run(pin=PIN | {"sealed": started}, started=started, ended=started, attempts=[])])
    answer = store.reproducible("R")
    assert (answer.level, answer.late_pins[0].recorded_at) == ("reproducible", store.history().writes[0].recorded_at)
    assert "3 days after its start" in run("reproducible", "R").output
    with store.record("live", namespace="db") as live, live.attempt():
        pass
    assert store.reproducible(live.id).late_pins == ()


def stands(store):
    return bool(store.trace("out", intended=True).edges or store.depends("out", "in").leads)


RETIRED = a_definition("retired", "2026-02-10", components=None)
KNOWN = [{"dataset": "in"}, {"dataset": "out"}]


@pytest.mark.parametrize(
    "later", list(permutations([RETIRED, a_definition("active", "2026-02-05"), a_definition("active", "2026-02-20")]))
)
def test_a_retired_definition_stays_retired_in_any_order(store, later):
    record(store, datasets=KNOWN, definitions=[a_definition()])
    assert stands(store)
    findings = [finding.message for entry in later for finding in record(store, definitions=[entry]).findings]
    assert any("stays retired" in message for message in findings)
    assert not stands(store)
    assert rows(store, "SELECT ?s { ?d a <urn:lineage-kg:ns#Definition>; <urn:lineage-kg:ns#state> ?s }", "s") == [
        "urn:lineage-kg:ns#Retired"
    ]


def test_an_import_brings_a_retirement_and_never_takes_one_back(store, tmp_path):
    other = kg.open(tmp_path / "other")
    for each in (store, other):
        record(each, datasets=KNOWN, definitions=[a_definition()])
    (tmp_path / "old.ttl").write_text(store.export())
    record(store, definitions=[RETIRED])
    (tmp_path / "new.ttl").write_text(store.export())
    assert (store.ingest(tmp_path / "old.ttl").rejected, other.ingest(tmp_path / "new.ttl").rejected) == (0, 0)
    assert (stands(store), stands(other)) == (False, False)
    offer(other, definitions=[a_definition("active", "2026-02-20")])
    assert not stands(other)


def test_the_dossier_shows_the_manual_step_and_the_late_pin(store, run, tmp_path):
    record(store, runs=[a_run(), report("after", 4, "o2")], corrections=[a_correction()])
    assert run("dossier", "report", "--snapshot", "after", "-o", str(tmp_path / "d.html")).exit_code == 0
    page = (tmp_path / "d.html").read_text()
    assert "1 manual step upstream" in page
    assert "days after the run started" in page
