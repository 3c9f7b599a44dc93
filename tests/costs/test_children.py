"""One more event under a parent with many children."""

import random

import pytest

import kg
from kg.write import arrivals, writer
from tests.costs.support import counting, live_records
from tests.support import AIRFLOW, SPARK, at, event, feed, job, parent, table

pytestmark = pytest.mark.slow


def children(numbers, **more):
    return [e for n in numbers for e in job(f"c{n}", n, ["raw"], [f"t{n}"], parent=parent("root"), **more)]


def mapped(number):
    facet = {"taskInstance": {"map_index": number, "try_number": 1}, "dagRun": {"run_id": "r", "dag_id": "dag"}}
    return children([number], job="dag.load", producer=AIRFLOW, airflow=facet)


@pytest.mark.parametrize("child", [lambda number: children([number]), mapped])
def test_one_more_child_reads_as_many_documents_under_five_times_the_children(tmp_path, child):
    read = []
    for size in (10, 50):
        store = kg.open(tmp_path / str(size))
        feed(store, event("START", "root", 0, job="dag"), *map(child, range(1, size + 1)))
        with counting() as counts, store.held() as held:
            for one in child(size + 1):
                feed(held, one)
        read.append(counts["documents"])
        assert [attempt.status for attempt in store.runs("root").runs[0].attempts] == ["succeeded"] * (size + 1)
    assert read[0] == read[1]


def random_event(chance, producer):
    """Children that share tasks and tables, and now and then one that is not plain."""
    run, minute, facets = f"x{chance.randrange(5)}", chance.randrange(20), {"parent": parent("root")}
    if chance.random() < 0.3:
        facets["nominalTime"] = {"nominalStartTime": at(0), "nominalEndTime": at(chance.choice((1, 2)))}
    said = [{}, {"lifecycleStateChange": {"lifecycleStateChange": "CREATE"}}, {"version": {"datasetVersion": "1"}}]
    said += [{"ownership": {"owners": [{"name": "a"}]}}, {"schema": {"fields": [{"name": "id"}]}}]
    inputs, outputs = ([table(chance.choice(names), **chance.choice(said))] for names in ("ab", "de"))
    code = chance.choice([{}, {"sourceCode": {"language": "python", "sourceCode": str(minute % 2)}}])
    odd = chance.random()
    if odd < 0.03:
        code = {"sql": {"query": "insert into d select * from a"}}
    elif odd < 0.06:
        run, facets = "grandchild", {"parent": parent(run)}
    elif odd < 0.1:
        return event(chance.choice(("START", "COMPLETE")), "root", minute, job="dag", producer=producer)
    kind, task = chance.choice(("START", "COMPLETE", "COMPLETE", "FAIL")), f"dag.task{int(run[-1] in '01')}"
    task = task if run[-1] in "012" else run
    return event(kind, run, minute, inputs, outputs, job=task, producer=producer, job_facets=code, **facets)


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 12))])
def test_events_one_by_one_give_what_a_whole_derivation_does(tmp_path, monkeypatch, seed):
    chance, producer = random.Random(seed), ("urn:test", AIRFLOW, SPARK)[seed % 3]
    first, later = children([30, 31], producer=producer), [random_event(chance, producer) for _ in range(12)]
    monkeypatch.setattr(writer, "_LARGE_FAMILY", 2)
    in_parts, add = [], arrivals._add_children
    monkeypatch.setattr(arrivals, "_add_children", lambda *given: in_parts.append(add(*given)) or in_parts[-1])
    stepwise, whole = kg.open(tmp_path / "stepwise"), kg.open(tmp_path / "whole")
    feed(stepwise, first)
    with stepwise.held() as held:
        for one in (*later, later[0]):
            feed(held, one)
    feed(whole, later, first)
    assert live_records(stepwise) == live_records(whole)
    assert in_parts
    assert stepwise.verify().ok
