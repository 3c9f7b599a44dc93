"""An `unknown` names the run or the perimeter to ask about, and asking there gives the `no`."""

import pytest

from tests.support import feed, job


@pytest.fixture
def jobs(store):
    sql = {"sql": {"query": "create or replace table b as select v from a"}}
    feed(
        store, job("load-1", 0, ["a"], ["b"], job="load", job_facets=sql), job("other-1", 5, ["x"], ["y"], job="other")
    )
    return store


def close(store, run, *option):
    path = store.path.parent / "perimeter.yaml"
    path.write_text(run("template", "perimeter", *option).stdout.replace("agent:", "agent: Steward #"))
    assert not store.ingest(path).rejected


def test_it_names_the_pipeline_to_close_and_then_its_perimeter(jobs, run):
    assert "`kg template perimeter --pipeline load`" in jobs.depends("b", "x").settle[-1]
    close(jobs, run, "--pipeline", "load")
    assert jobs.depends("b", "x").settle[-1] == "for a no, ask within the perimeter load (--perimeter)"
    [step] = jobs.depends("b", "x").ask_again
    assert jobs.depends("b", "x", run=step.run, perimeter=step.perimeter).verdict == "no"


def test_it_names_the_closed_run(jobs, run):
    assert "`kg template perimeter --run load-1`" in jobs.depends("b", "x", run="load-1").settle[-1]
    close(jobs, run, "--run", "load-1")
    assert "ask about run load-1 (--run)" in jobs.depends("b", "x").settle[-1]
    assert jobs.depends("b", "x", run=jobs.depends("b", "x").ask_again[0].run).verdict == "no"


def test_a_perimeter_that_would_not_give_a_no_is_not_offered_as_one(jobs, run):
    close(jobs, run, "--pipeline", "load")
    feed(jobs, job("load-2", 20, [], ["b"], job="load"))
    assert jobs.depends("b", "x", perimeter="load").verdict == "unknown"
    assert jobs.depends("b", "x").settle[-1].startswith("within the perimeter load, for a no, ")


def test_it_does_not_say_to_close_a_pipeline_that_a_perimeter_closes_for_another_span(jobs, tmp_path):
    (tmp_path / "later.yaml").write_text(
        "perimeters: [{id: later, revision: 1, systems: [db], granularity: [dataset], world: closed,"
        " closes: {pipelines: [load], from: 2026-04-01}, agent: Steward, date: 2026-04-01}]"
    )
    assert not jobs.ingest(tmp_path / "later.yaml").rejected
    assert jobs.depends("b", "x").settle[-1].startswith("within the perimeter later, for a no, ")


def test_a_run_that_did_not_write_the_table_points_to_the_one_that_did(jobs, run):
    close(jobs, run, "--run", "other-1")
    assert jobs.depends("b", "x", run="other-1").settle[-1] == "ask about run load-1 (--run), which wrote b last"


def test_the_remedy_comes_before_the_gaps(jobs, run):
    text = run("depends", "b", "x").stdout
    assert text.index("To settle it") < text.index("Where the record begins")
