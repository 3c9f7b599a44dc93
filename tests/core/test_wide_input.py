"""Many inputs times many outputs, by every way in, and input that trips a fault."""

import json

import pytest

from kg.sources import limits
from kg.write import faults, intake, writer
from tests.support import SPARK, columns, event, feed, field, job, pairs, table, write_events
from tests.web.test_receiver import CLOSED

INPUTS, OUTPUTS = ([f"{side}{n}" for n in range(80)] for side in "io")


def violations(result):
    return [(found.rule, found.source.rpartition("/")[2]) for found in result.findings if found.severity == "violation"]


def test_unpaired_lists_are_one_gap_that_every_question_shows(store, tmp_path):
    tagged = table("i9", tags={"tags": [{"key": "pii", "value": "yes"}]})
    result = feed(store, job("R", 0, [*INPUTS, tagged], OUTPUTS), job("small", 5, ["a"], ["b"]))
    assert limits.RULE in {finding.rule for finding in result.findings}
    assert pairs(store.edges().edges) == [("a", "b")]
    assert len(store.datasets().datasets) == 162
    capturer = store.explain(store.edges().edges[0].id).captured_by
    (tmp_path / "closed.yaml").write_text(CLOSED % json.dumps(capturer))
    assert store.ingest(tmp_path / "closed.yaml").rejected == 0
    for answer in (store.trace("o7"), store.impact("i9"), store.depends("o7", "i9"), store.tagged("pii")):
        assert limits.TOO_MANY_PAIRS in json.dumps(answer.to_json()), type(answer)
    assert [store.depends("o7", "i9", run=run).verdict for run in (None, "R")] == ["unknown", "unknown"]


def test_the_lists_count_across_the_events_of_a_stream(store):
    feed(store, event("START", "R", 0, INPUTS), event("RUNNING", "R", 1, [], OUTPUTS))
    assert store.edges().edges == ()
    assert limits.TOO_MANY_PAIRS in {gap.reason for gap in store.trace("o7").gaps}


def test_what_is_stated_stays_beside_the_gap(store):
    stated = table("known", columnLineage=columns(x=[field("i3", "x", "DIRECT/IDENTITY")]))
    feed(store, job("R", 0, INPUTS, [*OUTPUTS, stated], producer=SPARK))
    assert store.depends("known", "i3").verdict == "yes"
    assert {edge.target.name for edge in store.edges().edges} == {"known"}


def test_sql_that_pairs_them_all_leaves_no_gap(store):
    query = "; ".join(f"CREATE TABLE o{n} AS SELECT x FROM i{n}" for n in range(80))
    feed(store, job("R", 0, INPUTS, OUTPUTS, job_facets={"sql": {"query": query, "dialect": "postgres"}}))
    traced = store.trace("o7")
    assert {edge.source.name for edge in traced.edges} == {"i7"}
    assert limits.TOO_MANY_PAIRS not in {gap.reason for gap in traced.gaps}


def test_a_lineage_facet_that_goes_through_the_job_is_one_gap(store):
    def dataset(name, **more):
        return {"type": "DATASET", "namespace": "db", "name": name, **more}

    itself = {"type": "JOB", "namespace": "jobs", "name": "R"}
    entries = [itself | {"inputs": [dataset(name) for name in INPUTS]}]
    entries += [dataset(name, inputs=[itself]) for name in OUTPUTS]
    feed(store, job("R", 0, [], [], job_facets={"lineage": {"entries": entries}}))
    assert store.edges().edges == ()
    assert limits.TOO_MANY_PAIRS in {gap.reason for gap in store.impact("i9").gaps}


def wide_sql(width):
    total, copies = " + ".join(f"c{n}" for n in range(width)), ", ".join(f"s AS d{n}" for n in range(width))
    return f"CREATE TABLE out AS SELECT {copies} FROM (SELECT {total} AS s FROM src) AS t"


@pytest.mark.parametrize("way", ["facet", "sql"])
def test_too_many_column_edges_leave_the_datasets_edge_and_a_gap(store, monkeypatch, way):
    monkeypatch.setattr(limits, "MAX_EDGES", 50)
    every = [field("src", f"c{n}", "DIRECT/TRANSFORMATION") for n in range(8)]
    facets = {"columnLineage": columns(**{f"d{n}": every for n in range(8)})} if way == "facet" else {}
    sql = {"sql": {"query": wide_sql(8), "dialect": "postgres"}} if way == "sql" else {}
    feed(store, job("R", 0, ["src"], [table("out", **facets)], job_facets=sql))
    assert pairs(store.edges().edges) == [("src", "out")]
    assert store.depends("out", "src", target_column="d1", source_column="c1").verdict == "unknown"
    for answer in (store.trace("out", column="d1"), store.impact("src", column="c1")):
        assert limits.TOO_MANY_EDGES in {gap.reason for gap in answer.gaps}


def test_the_analyser_stops_before_it_multiplies_columns(store):
    feed(store, job("R", 0, ["src"], ["out"], job_facets={"sql": {"query": wide_sql(150), "dialect": "postgres"}}))
    assert pairs(store.edges().edges) == [("src", "out")]
    for answer in (store.trace("out", column="d1"), store.impact("src", column="c1")):
        assert any("20,000 column edges" in gap.reason for gap in answer.gaps)


def test_a_definition_past_the_limit_is_refused_and_the_rest_land(store, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EDGES", 50)
    (tmp_path / "wide.sql").write_text(wide_sql(8))
    planned = {key: value for key, value in event("START", "plan", 0, INPUTS, OUTPUTS).items() if key != "run"}
    events = write_events(tmp_path / "events.jsonl", planned, job("small", 5, ["a"], ["b"]))
    result = store.ingest(events, tmp_path / "wide.sql", namespace="db")
    assert sorted(violations(result)) == [(limits.RULE, "events.jsonl"), (limits.RULE, "wide.sql")]
    assert (result.rejected, pairs(store.edges().edges)) == (2, [("a", "b")])


def test_a_file_that_multiplies_its_edges_is_refused_whole(store, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_IN_FILE", 50)
    edges = ", ".join(f"{{source: s{n}, target: t}}" for n in range(8))
    entries = [f"{{id: d{n}, agent: Steward, evidence: N-1, date: 2026-01-01, edges: *all}}" for n in range(8)]
    listed = ", ".join(entries).replace("*all", f"&all [{edges}]", 1)
    (tmp_path / "aliases.yaml").write_text(f"namespace: db\ndeclarations: [{listed}]")
    shared = (f"<urn:t{n}> prov:qualifiedDerivation <urn:d> . <urn:d> prov:entity <urn:s{n}> ." for n in range(8))
    (tmp_path / "shared.ttl").write_text("@prefix prov: <http://www.w3.org/ns/prov#> .\n" + "\n".join(shared))
    for name in ("aliases.yaml", "shared.ttl"):
        result = store.ingest(tmp_path / name)
        assert (result.accepted, [source for _, source in violations(result)]) == (0, [name])
        assert any("limit for one file" in finding.message for finding in result.findings)


def test_many_wide_events_are_spread_over_commits(store, monkeypatch):
    monkeypatch.setattr(intake, "_RECORDS_PER_COMMIT", 20)
    commits, commit = [], writer.Change.commit
    monkeypatch.setattr(writer.Change, "commit", lambda change: commits.append(commit(change)))
    result = feed(store, *(job(f"R{n}", n, INPUTS[:4], OUTPUTS[:4]) for n in range(3)))
    assert (len(commits), len(store.edges().edges), violations(result)) == (3, 48, [])


@pytest.mark.parametrize(("error", "rule"), [(ZeroDivisionError, "internal-error"), (MemoryError, "out-of-memory")])
def test_an_event_in_a_file_that_trips_a_fault_is_refused_and_the_rest_land(store, tmp_path, monkeypatch, error, rule):
    derive = writer.derive

    def faulty(documents, context):
        if "run:odd" in documents[0].keys:
            raise error
        return derive(documents, context)

    monkeypatch.setattr(writer, "derive", faulty)
    monkeypatch.setattr(intake, "blame_on_input", faults.blame_on_input)
    result = store.ingest(write_events(tmp_path / "all.jsonl", job("odd", 0, ["x"], ["y"]), job("R", 0, ["a"], ["b"])))
    assert (violations(result), pairs(store.edges().edges)) == ([(rule, "all.jsonl")], [("a", "b")])
