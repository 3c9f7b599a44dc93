"""Large stores and long histories are read in other ways than small ones. The answers are the same."""

import random

import pytest

import kg
from benchmarks import dbt_project
from kg.index import fetching
from kg.index.recent import Recent
from kg.model.assertions import hop_iri
from kg.model.grouping import grouped
from kg.model.runs import PossibleWrite
from kg.questions import decided
from kg.questions import graph as graphs
from kg.questions.edges import current_edges
from kg.questions.recent import latest_runs, latest_times
from kg.questions.scope import RunScope
from kg.questions.walk import columns as walk_columns
from kg.questions.walk import hops as walk_hops
from kg.questions.walk.hops import Direction, Place
from kg.questions.walk.steps import ANY_GRAIN, DATASETS, FIELDS
from kg.web import pages
from kg.web.rendering import Links, render
from kg.web.view import View
from tests.core.test_recent import SIGNED
from tests.costs.test_questions import random_history
from tests.support import at, columns, event, feed, field, job, parent, table


def copy(run, minute, source, target, names, **more):
    lineage = columns(
        [field(source, "id", "INDIRECT/FILTER")], **{n: [field(source, n, "DIRECT/IDENTITY")] for n in names}
    )
    return job(run, minute, [source], [table(target, columnLineage=lineage)], **more)


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    """Two tasks of a run repeat an edge, which only one has in a group. Columns go by several names."""
    store = kg.open(tmp_path_factory.mktemp("estate") / "store")
    within = {"parent": parent("dag")}
    feed(
        store,
        event("START", "dag", 0, job="dag"),
        copy("one", 1, "a", "b", ["id", "email", "address"], **within),
        copy("again", 3, "a", "b", ["id", "email", "address"], **within),
        copy("two", 5, "b", "c", ["id", "EMAIL", "address.city"], **within),
        copy("other", 7, "c", "d", ["id", "EMAIL"]),
        copy("failed", 9, "c", "d", ["id"], end="FAIL"),
    )
    for edge in store.edges().edges:
        if edge.produced_by.id == "one" and edge.target.column == "email":
            store.confirm(edge.id, **SIGNED)
        if edge.produced_by.id == "other" and edge.target.column == "EMAIL":
            store.retract(edge.id, **SIGNED)
    return store


def answers(store):
    with store.held() as held:
        asked = [held.impact("a", column=name) for name in ("email", "address")]
        asked += [held.trace("d", column="EMAIL"), held.trace("d"), held.trace("c", column="address.city", run="dag")]
        return [*asked, held.runs("dag"), held.runs("failed"), held.reconcile("dag")]


def test_the_ways_for_large_stores_give_the_same_answers(estate, monkeypatch):
    small = answers(estate)
    assert all(small[place].retracted for place in (0, 2))
    assert {node.column for node in small[1].nodes} >= {"address", "address.city"}
    for module, name in ((fetching, "_MANY"), (fetching, "_OF_A_PLAIN_ENDPOINT"), (walk_columns, "_FEW_COLUMNS")):
        monkeypatch.setattr(module, name, 0)
    for module in (decided, walk_hops):
        monkeypatch.setattr(module, "FEW", 0)
    assert answers(estate) == small


def test_many_targets_are_matched_from_the_few_records(estate):
    with estate._graph() as graph:
        others = [f"urn:nothing:{number}" for number in range(graphs.FEW + 1)]
        targets = [*RunScope(graph, "failed").producers, *others]
        assert graph.linking(PossibleWrite, "bound_to", targets) == graph.all(PossibleWrite) != []
        assert graph.linking(PossibleWrite, "bound_to", others) == []


@pytest.mark.parametrize("grains", [DATASETS, FIELDS, ANY_GRAIN])
@pytest.mark.parametrize("direction", Direction)
def test_a_runs_hops_have_all_its_assertions(estate, direction, grains):
    with estate._graph() as graph:
        scope, place = RunScope(graph, "dag"), Place(graph.dataset("b"))
        every = grouped(current_edges(graph, list(scope.runs)), hop_iri)
        # A first look at one column must not leave other hops half read.
        scope.hops.touching([place._replace(column="id")], direction, grains)
        found = scope.hops.touching([place], direction, grains)
        near = [hop for hop in scope.hops.hops if hop.near(direction).dataset == place.dataset and hop.grain in grains]
        assert found == near != []
        held = {hop.iri: {sighting.edge for sighting in hop.sightings} for hop in scope.hops.hops}
        assert held == {iri: {edge.iri for edge in edges} for iri, edges in every.items()}
        assert {source.name for source in scope.hops.sources([place.dataset])} == {"a"}


def test_expected_edges_are_the_same_when_tasks_outnumber_them(store, tmp_path, monkeypatch):
    project, asked = dbt_project.Project(1, width=5), []
    for day in range(10):
        store.ingest(project.write(tmp_path / "target", day))
    rows = graphs.Graph.rows
    monkeypatch.setattr(
        graphs.Graph, "rows", lambda graph, name, **iris: asked.append(name) or rows(graph, name, **iris)
    )

    def both():
        return store.trace("dw.model.m0", column="id", intended=True), store.reconcile(dbt_project.invocation(9))

    sparing = both()
    assert asked.count("expected-of") == 2
    assert sparing[0].edges
    monkeypatch.setattr(graphs.Graph, "has_more", lambda *_, than: True)
    assert both() == sparing


def test_each_pipelines_last_times_are_those_of_all_runs(store, monkeypatch):
    events = [event("START", f"r{n}", n // 2, job="many" if n < 104 else "shared") for n in range(110)]
    for elsewhere in events[-3:]:
        elsewhere["job"]["namespace"] = "other"
    feed(store, events)
    with store._graph() as graph:
        runs = grouped(latest_runs(graph), lambda run: (run.namespace, run.pipeline))
        assert len(runs) == 3
        for number in (2, 60):
            assert latest_times(graph, number) == {k: sorted({r.at for r in own})[-number:] for k, own in runs.items()}
    monkeypatch.setattr(Recent, "_lists", None)
    with store._graph() as graph:
        assert len(latest_times(graph, 60)["jobs", "many"]) == 52


def test_a_search_of_many_runs_says_which_it_left_out(store):
    ids = {"airflowDagRun": {"dagRun": {"run_id": "Manual-7"}}}
    runs = [event("START", f"Load-{n:03}", n, job="load", **(ids if n == 7 else {})) for n in range(graphs.FEW + 1)]
    feed(store, runs, [event("START", name, 0, job="load") for name in ("end of May", "ab12-cd")])

    def found(text, **more):
        with View.of(store.path) as view:
            page = pages.PAGES["/search"](view, given := {"q": text, **more})
            shown = render("search", Links("/search", given), moment=None, head=None, refused=0, **page.values)
        assert ("Search all runs" in shown) != bool(more)
        return page.values["runs"].total

    assert [found(text) for text in ("load", "load-2", "load-00", "Load-003", "Manual-7")] == [100, 1, 0, 1, 1]
    assert [found(text, all_runs="1") for text in ("load", "load-00")] == [graphs.FEW + 3, 10]
    assert [found(text) for text in ("end of May", "end of May of load", "AB12-CD")] == [1, 1, 1]


@pytest.mark.parametrize("seed", [6, pytest.param(7, marks=pytest.mark.slow)])
def test_depends_shows_one_path_whatever_a_page_asked_before(store, seed):
    feed(store, *random_history(random.Random(seed)))
    asked = [
        (*pair, moment) for pair in (("d", "a"), ("d", "b"), ("c", "a"), ("d", "patch")) for moment in (at(30), None)
    ]
    alone = [store.depends(target, source, at=moment) for target, source, moment in asked]
    with View.of(store.path) as view:
        assert [view.depends(target, source, at=moment) for target, source, moment in asked] == alone
