"""The effects of writes, from stewards' files and from the recorder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from kg.errors import KgError
from kg.model.writes import Write
from kg.recorder import Table
from tests.authored.support import a_correction, a_run, attempt, offer, record, violations
from tests.support import pairs


def writes(store):
    with store._graph() as graph:
        return sorted(graph.all(Write), key=lambda write: (write.occurred_at, write.affects.name))


def writing(*outputs, state="succeeded", **more):
    return [a_run(attempts=[attempt(state, writes=list(outputs), **{"edges": [], **more})])]


def test_a_write_has_the_span_of_its_edges_and_may_gain_its_effect_later(store):
    output = {"dataset": "out", "snapshot": "o1", "date": "2026-03-01T01:02:00Z"}
    record(store, runs=writing(output, edges=attempt()["edges"]))
    [write], [edge] = writes(store), store.edges().edges
    assert (write.effect, write.occurred_at, write.not_before.minute) == ("unknown", edge.occurred_at, 0)
    record(store, runs=writing(output | {"effect": "replace"}, edges=attempt()["edges"]))
    assert [(w.effect, w.certain, w.written_version) for w in writes(store)] == [("replace", True, "o1")]
    assert store.edges().edges == (edge,)
    assert (
        "different list of effects" in violations(offer(store, runs=writing(output | {"effect": "append"})))[0].message
    )


def test_drops_renames_swaps_and_partitions(store):
    swap = [{"dataset": new, "effect": "rename", "renamed_from": old} for old, new in ("ab", "ba")]
    partition = {"dataset": "d", "partition": "day=1", "effect": "replace"}
    record(store, runs=writing(*swap, {"dataset": "c", "effect": "drop"}, partition))
    assert [(w.effect, w.statement, w.removes_rows) for w in writes(store)] == [
        *[("rename", 1, None)] * 2,
        ("drop", 3, None),
        ("update", 4, True),
    ]
    assert pairs(store.edges().edges, "capture_method") == [("a", "b", "observed"), ("b", "a", "observed")]
    assert {output.dataset.name for output in store.runs("R").runs[0].detail.outputs} == {"a", "b", "d"}


def test_a_failed_attempt_only_may_have_ended_contents(store):
    outputs = ({"dataset": effect, "snapshot": "left", "effect": effect} for effect in ("replace", "append"))
    record(store, runs=writing(*outputs, state="failed"))
    assert [(write.effect, write.certain) for write in writes(store)] == [("replace", False)]


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ([{"effect": "replce"}], "replace"),
        ([{"effect": "rename"}], "Add renamed_from"),
        ([{"renamed_from": "old"}], "belongs to a rename"),
        ([{"effect": "rename", "renamed_from": "out"}], "own name"),
        ([{"effect": "view", "partition": "p"}], "whole dataset"),
        ([{"effect": "append", "certain": False}], "certain belongs"),
        ([{"effect": "drop", "rows": 1}], "Take out: rows"),
        ([{"effect": "drop"}], "which the attempt drops"),
        ([{"effect": "append"}, {"effect": "replace"}], "written twice"),
    ],
)
def test_an_effect_that_makes_no_sense_is_refused_with_its_line(store, outputs, message):
    result = offer(store, runs=writing(*({"dataset": "out"} | keys for keys in outputs), edges=attempt()["edges"]))
    assert any(message in finding.message and finding.line for finding in violations(result))


def test_a_correction_is_an_update_somewhere_in_its_day(store):
    record(store, corrections=[a_correction(columns=["amount"])])
    [write] = writes(store)
    assert (write.effect, write.sets_column, write.written_version) == ("update", (), "o2")
    assert (write.not_before.hour, write.occurred_at.hour) == (0, 23)


def with_mode(mode, text):
    def change(path):
        with path.open(mode) as stream:
            stream.write(text)

    return change


def moved_over(path):
    path.with_name("next").write_text("new")
    path.with_name("next").replace(path)


def elsewhere(path):
    subprocess.run([sys.executable, "-c", "import sys; open(sys.argv[1], 'w').write('new')", path], check=True)


@pytest.mark.parametrize(
    ("before", "change", "effect", "certain"),
    [
        (None, elsewhere, "replace", True),
        ("old", with_mode("w", "new"), "replace", True),
        ("old", with_mode("w", "old and more"), "replace", True),
        ("old", moved_over, "replace", True),
        ("old", with_mode("a", " and more"), "unknown", True),
        ("old", os.utime, "unknown", True),
        ("old", Path.read_text, "unknown", True),
        ("old", with_mode("r+", "O"), "replace", False),
        ("old", elsewhere, "replace", False),
    ],
)
def test_the_recorder_claims_a_replacement_only_as_far_as_it_saw_one(store, tmp_path, before, change, effect, certain):
    path = tmp_path / "out.txt"
    if before:
        path.write_text(before)
    with store.record("p", namespace="db") as run, run.attempt() as work:
        change(work.declare(path))
        work.materialized(path)
    assert [(write.effect, write.certain) for write in writes(store)] == [(effect, certain)]


def test_the_recorder_takes_the_caller_s_word_on_an_effect(store, tmp_path):
    with store.record("p", namespace="db") as run, run.attempt() as work:
        work.read(Table("in")), work.read(Table("rates"))
        work.materialized(tmp_path / "gone.txt", effect="drop")
        work.materialized(work.declare(Table("log"), effect="append"))
        work.materialized(Table("new"), effect="rename", renamed_from=Table("old"))
        for wrong in ({"effect": "overwrite"}, {"effect": "rename"}, {"renamed_from": Table("old")}):
            with pytest.raises(KgError, match="effect"):
                work.materialized(Table("other"), **wrong)
    assert [write.effect for write in writes(store)] == ["drop", "append", "rename"]
    expected = [("in", "log"), ("old", "new"), ("rates", "log")]
    assert pairs(store.edges().edges, "capture_method") == [(*pair, "observed") for pair in expected]


def test_a_file_that_a_failed_attempt_emptied_may_have_been_replaced(store, tmp_path):
    def fail(work):
        work.declare(tmp_path / "out.txt").write_text("half")
        raise ValueError

    with pytest.raises(ValueError), store.record("p", namespace="db") as run, run.attempt() as work:  # noqa: PT011
        fail(work)
    assert [(write.effect, write.certain) for write in writes(store)] == [("replace", False)]
