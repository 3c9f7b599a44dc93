"""`kg tagged` walks the index's outlines. It answers as a walk over the records does.

`KG_FUZZ=200 pytest tests/costs/test_outlines.py` tries that many histories.
"""

import os
import random
from contextlib import closing
from datetime import UTC, datetime

import pytest

import kg
from benchmarks import dbt_project
from kg.index.embedded import EmbeddedIndex
from kg.index.outlines import OUTLINES
from kg.questions import tagged, tags
from kg.questions.walk.hops import CurrentHops, Direction, Place
from kg.questions.walk.outlined import OutlinedHops, unshown_hops
from kg.questions.walk.steps import FIELDS
from kg.write import writer
from tests.core.test_recent import SIGNED
from tests.costs.support import counting
from tests.support import at, columns, feed, field, job, pinned, table, write_events

SCRIPTS = [
    "create or replace table {target} as select x, y from {source}",
    "create or replace table {target} as select md5(x) as x, x as y from {source} where y > 0",
    "create or replace view {target} as select y as x, x as y from {source}",
    "insert into {target} (x) select count(*) from {source}",
    "insert into {target} select * from {source}",
    "insert into {target} (x) select x from {source}; call unseen()",
    "alter table {source} rename to {target}",
]


def some_work(chance):
    source, target = sorted(chance.sample("abcde", 2))
    run, minute, kind = f"R{chance.randrange(10**6)}", chance.randrange(20), chance.randrange(len(SCRIPTS) + 4)
    if kind < len(SCRIPTS) and (kind < len(SCRIPTS) - 1 or chance.random() < 0.3):
        sql = {"sql": {"query": SCRIPTS[kind].format(source=source, target=target), "dialect": "postgres"}}
        return job(run, minute, [source], [target], job=target, job_facets=sql)
    how = chance.choice([{}, {"masking": True}, {"masking": False}])
    made = {chance.choice(["x", "X", "y"]): [field(source, chance.choice("xxy"), "DIRECT/TRANSFORMATION", **how)]}
    facets = {"columnLineage": columns([field(source, "x", "INDIRECT/FILTER")], **made)} if kind % 4 else {}
    written = pinned(target, str(minute), **facets) if kind % 2 else table(target, **facets)
    return job(run, minute, [source], [written], end=chance.choice(["COMPLETE"] * 5 + ["FAIL"]), job=target)


def answers(store):
    options = {}, {"indirect": True}, {"at": at(12)}, {"deny": "a"}
    return [store.tagged(tag, **some) for tag in ("pii", "whole") for some in options]


def hops_by(hops, graph):
    places = [Place(dataset, column) for dataset in graph.datasets() for column in ("x", "X", "y")]
    found = hops.touching(places, Direction.DOWN, FIELDS)
    return {h.iri: (h.source, h.target, h.mode, h.evidenced, h.seen, h.sightings, h.record.masking) for h in found}


SEEDS = [pytest.param(n, marks=[pytest.mark.slow] * (n > 0)) for n in range(int(os.environ.get("KG_FUZZ", "3")))]


@pytest.mark.parametrize("seed", SEEDS)
def test_outlines_follow_the_records_and_give_the_same_answers(store, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(writer, "_BULK_TRIPLES", 200 if seed % 2 else 10**6)
    marked = [table("a", tags={"tags": [{"key": "pii", "value": "true", "field": "x"}]})]
    marked += [table("b", tags={"tags": [{"key": "whole", "value": "true"}]})]
    feed(store, job("load", -2, [], marked), *(some_work(chance) for _ in range(10)))
    earlier = store.as_of(datetime.now(UTC))
    for action in ("retract", "confirm", "tombstone" if seed % 3 == 2 else "retract"):
        getattr(store, action)(chance.choice(store.edges().edges).id, **SIGNED)
        store.ingest(write_events(store.path.parent / "events.jsonl", some_work(chance)))
    assert store.verify().ok
    for view in (store, earlier):
        with view._graph() as graph:
            assert isinstance(outlined := unshown_hops(graph), OutlinedHops)
            assert hops_by(outlined, graph) == hops_by(CurrentHops(graph), graph) != {}
    monkeypatch.setattr(tags, "MANY_TABLES", 0)
    quick = answers(store), answers(earlier)
    monkeypatch.undo()
    monkeypatch.setattr(tagged, "unshown_hops", CurrentHops)
    assert (answers(store), answers(earlier)) == quick


@pytest.fixture
def built(store, tmp_path):
    store.ingest(dbt_project.Project(6, width=5, layers=3).write(tmp_path / "target", 0))
    return store


def test_a_walk_through_outlines_reads_a_fraction_of_the_rows(built, monkeypatch):
    with counting() as few:
        quick = built.tagged("pii")
    monkeypatch.setattr(tagged, "unshown_hops", CurrentHops)
    with counting() as many:
        assert built.tagged("pii") == quick
    assert [flow.basis for flow in quick.flows] == ["evidenced"] * 6
    assert few["rows"] < many["rows"] / 2


def test_a_run_is_the_same_whether_its_tables_are_listed_or_decoded(built, monkeypatch):
    decoded = built.runs(dbt_project.invocation(0))
    monkeypatch.setattr("kg.questions.runs.FEW", 0)
    assert built.runs(dbt_project.invocation(0)) == decoded


def test_an_outline_keeps_any_name(store):
    name = 'a "b"\\ \t\u2028é😀'
    marked = table("a", tags={"tags": [{"key": "pii", "value": "true", "field": "x"}]})
    written = table(name, columnLineage=columns(x=[field("a", "x", "DIRECT/IDENTITY")]))
    feed(store, job("load", 0, [], [marked]), job("copy", 2, ["a"], [written]))
    [copied] = store.impact("a", column="x").nodes
    assert [(flow.name, flow.column) for flow in store.tagged("pii").flows] == [(copied.name, "x")]
    assert store.verify().ok


def test_verify_finds_a_missing_outline(built):
    with closing(EmbeddedIndex(built.path / "index.oxigraph")) as index:
        index.oxigraph.update(f"CLEAR GRAPH <{OUTLINES}>")
    assert not kg.open(built.path).verify().ok
    built.rebuild()
    assert built.verify().ok
