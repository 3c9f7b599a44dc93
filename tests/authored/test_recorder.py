"""The recorder makes a run reproducible in a few lines, and stops saying so when that is no longer true."""

import hashlib
import runpy
import shutil
import sys
from datetime import datetime
from pathlib import Path

import pytest

from kg.errors import KgError
from kg.recorder import Column, Table, Unknown
from tests.authored.support import a_definition, record
from tests.support import stored_bytes

pytestmark = pytest.mark.held


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("1\n2\n")


def copy(run, task=None):
    with run.attempt(task) as attempt:
        shutil.copy(attempt.read("in.csv"), attempt.declare("out.csv"))
        attempt.materialized("out.csv", rows=2)


def recording(store, **options):
    return store.record("copy", namespace="lab", **{"inputs": ["in.csv"], **options})


def missing(store, run):
    return {item.item.partition(":")[0] for item in store.reproducible(run.id).unknowns}


def edges(store):
    return sorted((Path(e.source.name).name, Path(e.target.name).name, e.capture_method) for e in store.edges().edges)


def test_a_few_lines_make_a_reproducible_run_and_a_replay_has_an_equal_manifest(store):
    with recording(store, parameters={"limit": None}) as run:
        assert store.runs(run.id).runs[0].status == "started"
        copy(run)
        run.publish("out.csv", visibility="finance")
    assert store.reproducible(run.id).level == "reproducible"
    outputs = store.runs(run.id).runs[0].detail.outputs
    assert [output.stage for output in outputs] == ["declared", "materialized", "published"]
    assert outputs[1].digest == "sha256:" + hashlib.sha256(Path("out.csv").read_bytes()).hexdigest()
    assert edges(store) == [("in.csv", "out.csv", "observed")]

    with recording(store, parameters={"limit": None}, kind="replay", predecessor=run.id) as replay:
        copy(replay)
    assert (store.diff(run.id, replay.id).equal, len(store.runs().runs)) == (True, 2)


@pytest.mark.held(False)
def test_a_failed_attempt_is_kept_and_its_exception_goes_on(store):
    error = ValueError("row of CANARY-1 is bad")

    def fail(attempt):
        shutil.copy(attempt.read("in.csv"), attempt.declare("out.csv"))
        raise error

    with recording(store, parameters={"api_token": "CANARY-2"}) as run:
        with pytest.raises(ValueError, match="bad") as raised, run.attempt() as attempt:
            fail(attempt)
        copy(run)
    assert raised.value is error
    [told] = store.runs(run.id).runs
    assert [(a.sequence, a.status) for a in told.attempts] == [(1, "failed"), (2, "succeeded")]
    assert "may-have-written" in {output.stage for output in told.detail.outputs}
    assert (missing(store, run), len(edges(store))) == (set(), 1)
    assert b"CANARY" not in stored_bytes(store)


@pytest.mark.parametrize(
    ("error", "state"),
    [(TimeoutError(), "timed-out"), (KeyboardInterrupt(), "cancelled"), (SystemExit(0), "succeeded")],
)
def test_the_exception_decides_the_state(store, error, state):
    with pytest.raises(type(error)), recording(store) as run, run.attempt():
        raise error
    [told] = store.runs(run.id).runs
    assert (told.status, told.attempts[0].status) == (state, state)


@pytest.mark.held(False)
def test_a_broken_store_never_hides_the_pipelines_exception(store):
    def fail():
        shutil.rmtree(store.path)
        store.path.write_text("no folder")
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError) as raised, recording(store) as run, run.attempt():
        fail()
    assert "not recorded" in raised.value.__notes__[0]


def test_an_input_that_changes_after_the_seal_is_not_passed_off_as_pinned(store):
    with recording(store) as run:
        Path("in.csv").write_text("3\n4\n5\n")
        copy(run)
    assert missing(store, run) == {"inputs"}


def test_an_input_that_was_not_pinned_or_a_missing_row_count_is_named(store):
    with recording(store, inputs=[], region=Unknown("it runs on a laptop")) as run, run.attempt() as attempt:
        shutil.copy(attempt.read("in.csv"), "out.csv")
        attempt.materialized("out.csv")
    assert missing(store, run) == {"inputs", "output-row-count", "region"}


def test_code_that_was_loaded_after_the_seal_is_named(store, monkeypatch):
    Path("late_helper.py").write_text("FACTOR = 2\n")
    monkeypatch.syspath_prepend(Path.cwd())
    with recording(store) as run:
        __import__("late_helper")
        copy(run)
    del sys.modules["late_helper"]
    assert missing(store, run) == {"dependencies"}


def test_an_edit_to_the_calling_script_changes_the_pin(store):
    for name in ("first", "second"):
        Path("job.py").write_text(f"# {name}\nwith store.record('job', namespace='lab', run_id=name): pass\n")
        runpy.run_path("job.py", {"store": store, "name": name})
    assert any(found.item.startswith("logic") for found in store.diff("first", "second").differences)


def test_code_in_no_file_is_unknown(store):
    exec("with store.record('cell', namespace='lab', run_id='cell'): pass", {"store": store})
    assert {item.item for item in store.reproducible("cell").unknowns} == {"logic", "revision"}


def test_which_input_fed_which_output_is_inferred_unless_it_is_said(store):
    rates = Table("rates", "17", "sha256:1")
    with recording(store, inputs=["in.csv", rates]) as run, run.attempt() as attempt:
        attempt.read("in.csv")
        attempt.read(rates)
        attempt.materialized(Table("a", "1", "sha256:2"), rows=1, sources=[rates])
        attempt.materialized(Table("b", "1", "sha256:3"), rows=1)
    assert edges(store) == [("in.csv", "b", "inferred"), ("rates", "a", "observed"), ("rates", "b", "inferred")]


def test_an_output_that_is_not_there_fails_the_attempt(store):
    with pytest.raises(KgError, match="cannot be digested"), recording(store) as run, run.attempt() as attempt:
        attempt.materialized("nowhere.csv", rows=1)
    assert store.runs(run.id).runs[0].attempts[0].status == "failed"


def test_only_what_was_materialized_can_be_published(store):
    with recording(store) as run:
        with pytest.raises(KgError, match="no attempt"):
            run.publish("out.csv")
        copy(run)
        Path("out.csv").write_text("edited by hand")
        with pytest.raises(KgError, match="no longer"):
            run.publish("out.csv")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"inputs": ["absent.csv"]}, "cannot be digested"),
        ({"parameters": {"model": object()}}, "cannot be pinned"),
        ({"interval": (datetime(2026, 1, 1), datetime(2026, 1, 2))}, "no time zone"),
        ({"paramters": {}}, "no option"),
        ({"kind": "replay"}, "successor-run"),
        ({"run_id": "taken"}, "already recorded"),
    ],
)
def test_a_run_that_cannot_be_sealed_does_not_start(store, options, words):
    with recording(store, run_id="taken"):
        pass
    with pytest.raises(KgError, match=words), recording(store, **options):
        pytest.fail("it started")
    assert len(store.runs().runs) == 1


def test_a_definition_may_give_the_digest_of_one_code_file(store):
    script = Path("load.sql")
    script.write_text("select 1")
    designed = "sha256:" + hashlib.sha256(script.read_bytes()).hexdigest()
    record(store, definitions=[a_definition(logic=designed)])
    for text, drifts in (("select 1", False), ("select 2", True)):
        script.write_text(text)
        with store.record("p", namespace="db", version="1", code=[script]) as run, run.attempt("load"):
            pass
        answer = store.reconcile(run.id)
        assert ["logic" in {item.kind for item in items} for items in (answer.matched, answer.unplanned)] == [
            not drifts,
            drifts,
        ]
        found = store.query("drift", {"run": run.id}).to_json()["results"]["bindings"]
        assert ([row["drift"]["value"] for row in found], store.runs(run.id).runs[0].conflicts) == (
            ["other logic"] * drifts,
            (),
        )


def test_the_caller_can_say_which_columns_feed_which(store):
    people, days = Table("people", "1", "sha256:aa"), Table("days", "1", "sha256:bb")
    with recording(store, inputs=[people, days]) as run, run.attempt() as attempt:
        attempt.read(people)
        attempt.materialized(Table("ids"), columns={"id": "id"})
        attempt.read(days)
        hashed = Column(people, "email", "transformation", masking=True)
        attempt.materialized(Table("list"), columns={"who": hashed, None: Column(days, "open", "filter")})
        for wrong in ("id", Column(Table("unread"), "id"), Column(days, "open", "copy")):
            with pytest.raises(KgError):
                attempt.materialized(Table("other"), columns={"x": wrong})
    found = {
        (edge.source.column, edge.target.name, edge.target.column, edge.mode, edge.masking, edge.capture_method)
        for edge in store.edges().edges
        if edge.source.column
    }
    assert found == {
        ("id", "ids", "id", "direct", None, "observed"),
        ("email", "list", "who", "direct", True, "observed"),
        ("open", "list", None, "indirect", None, "observed"),
    }
    assert store.depends("list", "days").verdict == "yes"
