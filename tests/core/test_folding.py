"""The compact form folds reports into their attempts, runs and groups, and loses nothing of them.

`KG_FUZZ=200 pytest tests/core/test_folding.py -m ''` tries that many histories.
"""

import os
import random
from contextlib import closing
from itertools import pairwise

import pytest

import kg
from kg import resources
from kg.index import indexing
from kg.index.embedded import EmbeddedIndex
from kg.journal.log import Log
from kg.model.times import parse_time
from kg.rdf.folding import FOLDED, REPORTS
from kg.rdf.terms import PREFIXES, from_ntriples, prefix_lines, term
from kg.shacl.engine import stored_triples
from kg.storage import past
from tests.core.test_edge_sets import SIGNED, copying, count
from tests.core.test_implied import send
from tests.support import SPARK, at, event, feed, job, parent, write_events

SEEDS = [pytest.param(n, marks=[pytest.mark.slow] * (n > 0)) for n in range(int(os.environ.get("KG_FUZZ", "2")))]


def reports(store, **options):
    return {triple for triple in from_ntriples(store.export("ntriples", **options)) if triple[0].startswith(REPORTS)}


def some_event(chance):
    """Few runs, times and producers, so that reports tie, contradict each other, and move a start or an end."""
    kind, run = chance.choice(["START", "START", "RUNNING", "COMPLETE", "COMPLETE", "FAIL"]), chance.randrange(3)
    facets = {"parent": parent("R0", "task0")} if run == 1 else {}
    ends = (["a"], [chance.choice("bc")]) if run else ((), ())
    producer = chance.choice([SPARK] * 4 + [SPARK.replace("1.23", "1.24")])
    return event(kind, f"R{run}", chance.randrange(3), *ends, producer=producer, job=f"task{run}", **facets)


def test_a_start_and_an_end_are_folded_though_they_come_apart_and_a_heartbeat_is_not(store):
    for minute, kind in enumerate(["START", "RUNNING", "COMPLETE"]):
        feed(store, event(kind, "R1", minute, ["a"], ["b"], producer=SPARK))
    states = "SELECT ?state { ?report a lin:StateReport ; lin:about/a lin:Attempt ; lin:state ?state } ORDER BY ?state"
    full, compact = store.query(states), store.query(states, compact=True)
    assert [row[0].value.partition("#")[2] for row in full.rows] == ["Running", "Started", "Succeeded"]
    assert (compact.rows, "lin:StateReport, lin:about" in compact.warnings[0]) == (full.rows[:1], True)
    assert len(store.query("SELECT ?time { ?attempt a lin:Attempt ; lin:endRecordedAt ?time }", compact=True).rows) == 1


def test_a_repeat_adds_no_evidence_to_the_compact_form_and_explains_its_edges_by_it(store):
    feed(store, copying("R1", 0), copying("R2", 10))
    assert (count(store, "Evidence", compact=True), count(store, "Evidence")) == (0, 2)
    [cited] = store.explain(store.edges(run="R2").edges[0].id).evidence
    ends = """SELECT ?digest { ?report lin:about/lin:id "R2" ; lin:state lin:Succeeded ; lin:digest ?digest }"""
    assert (cited.kind, {cited.digest}) == ("run-report", {row[0].value for row in store.query(ends).rows})


def test_evidence_keeps_the_knowledge_time_of_its_group_when_it_gets_a_record(store):
    times = "SELECT ?time { ?cited a lin:Evidence ; lin:kind lin:RunReport ; lin:recordedAt ?time }"
    feed(store, copying("R1", 0))
    before = store.query(times).rows
    store.retract(store.edges().edges[0].id, **SIGNED)
    assert store.query(times).rows == store.query(times, compact=True).rows == before


def test_a_tombstone_says_that_the_rest_of_a_group_still_cites_its_report(store):
    feed(store, copying("R1", 0))
    first, *rest = store.edges().edges
    assert any("which other records cite" in line for line in store.tombstone(first.id, **SIGNED).kept)
    store.tombstone([edge.id for edge in rest], **SIGNED)
    assert store.query("SELECT ?cited { ?cited lin:kind lin:RunReport }").rows == ()


@pytest.mark.parametrize(("inputs", "end"), [(["a"], "COMPLETE"), ([], "COMPLETE"), (["a"], "FAIL")])
def test_an_export_that_knows_only_the_start_takes_nothing_back(store, tmp_path, inputs, end):
    started, ended = job("R1", 0, inputs, ["b"], end)
    feed(earlier := kg.open(tmp_path / "earlier"), started)
    feed(store, started, ended)
    before = store.runs("R1").runs, store.writes("b").writes
    assert send(earlier, store).rejected == 0
    assert (store.runs("R1").runs, store.writes("b").writes) == before


@pytest.mark.parametrize("events", [["START"], ["START", "COMPLETE"], ["START", "RUNNING"]])
@pytest.mark.parametrize("facets", [{}, {"parent": parent("R0")}])
def test_the_last_event_of_a_pipeline_is_found_whether_it_is_folded_or_not(store, events, facets):
    feed(store, *(event(kind, "R1", n, producer=SPARK, **facets) for n, kind in enumerate(events)))
    path = resources.folder("queries") / "answers" / "last-events.rq"
    [(_, _, last)] = rows = store.query(path, compact=True).rows
    assert (rows, parse_time(last.value)) == (store.query(path).rows, parse_time(at(len(events) - 1)))


@pytest.mark.parametrize("pattern", ["?x lin:occurredAt ?time", "?x lin:kind lin:RunReport", "?x lin:digest ?digest"])
def test_a_compact_query_that_misses_folded_records_says_so(store, pattern):
    feed(store, job("R1", 0, ["a"], ["b"]))
    assert store.query(f"ASK {{ {pattern} }}", compact=True).warnings


@pytest.mark.parametrize("lost", ["lin:reporter", "lin:startedAt", "lin:endedAt"])
def test_a_folded_report_that_lacks_a_part_is_refused(store, tmp_path, lost):
    feed(source := kg.open(tmp_path / "source"), job("R1", 0, ["a"], ["b"]))
    lines = source.export("ntriples", compact=True).splitlines(keepends=True)
    (path := tmp_path / "cut.nt").write_text("".join(line for line in lines if term(lost) not in line))
    assert "lacks a part of a report" in store.ingest(path).findings[0].message
    assert any("folded report" in found.message.lower() for found in store.validate([path]).findings)


@pytest.mark.parametrize(
    "shape",
    [
        "sh:targetClass lin:StateReport ; sh:property [ sh:path lin:state ; sh:hasValue lin:Started ]",
        "sh:targetClass lin:Attempt ; sh:property [ sh:path [ sh:inversePath lin:about ] ; sh:maxCount 1 ]",
        "sh:targetSubjectsOf lin:kind ; sh:property [ sh:path lin:digest ; sh:maxCount 0 ]",
    ],
)
def test_a_teams_shape_on_reports_or_evidence_sees_the_folded_ones(store, tmp_path, shape):
    prefixes = prefix_lines(PREFIXES | {"sh": "http://www.w3.org/ns/shacl#"})
    (path := tmp_path / "team.ttl").write_text(f"{prefixes} <urn:x:Shape> {shape} .")
    store.shapes(add=path)
    assert store.ingest(write_events(tmp_path / "events.jsonl", job("R1", 0, ["a"], ["b"]))).rejected


def test_a_load_that_is_cut_short_and_repeated_folds_the_same(store):
    feed(store, event("COMPLETE", "R1", 1, ["a"], ["b"], producer=SPARK))
    feed(store, *(event(kind, "R1", n, producer=SPARK) for n, kind in ((0, "START"), (2, "FAIL"))), copying("R2", 5))
    with closing(Log(store.path / "journal.sqlite")) as log:
        [(first,), (last,)] = log.db.execute("SELECT seq FROM commits ORDER BY seq").fetchall()
        expected = set(stored_triples(indexing.fill(EmbeddedIndex(), log, last)))
        for seed in range(6):
            index = indexing.fill(EmbeddedIndex(), log, first)
            delta = indexing.delta_since(index, log, first)
            assert any(name in FOLDED for _, name, _ in delta.removed)
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(EmbeddedIndex, "apply", lambda *_, **__: None)
                some = random.Random(seed).sample(sorted(delta.added), len(delta.added) * (seed + 1) // 6)
                indexing.apply_in_bulk(index, delta._replace(added=some), "")
            past.move(index, log, first, last)
            assert set(stored_triples(index)) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_no_report_is_lost_through_late_events_copies_and_retractions(tmp_path, monkeypatch, seed):
    """The full form is made from the journal, in which every report has its own record."""
    chance, ingests = random.Random(seed), []
    here, there, empty = (kg.open(tmp_path / name) for name in ("here", "there", "empty"))
    feed(there, some_event(chance))
    for step in range(8):
        match chance.choice(["here", "here", "both", "send", "retract"]) if step else "here":
            case "send":
                ingests += filter(None, [send(there, here).ingest])
            case "retract" if ingests:
                here.retract(ingests.pop(chance.randrange(len(ingests))), **SIGNED)
            case name:
                path = write_events(
                    tmp_path / "events.jsonl", [some_event(chance) for _ in range(chance.randint(1, 4))]
                )
                there.ingest(path) if name == "both" else None
                ingests += filter(None, [here.ingest(path).ingest])
        assert here.verify(resume=bool(step % 2)).findings == ()
    feed(here, job("last", 9, ["a"], ["b"]))
    assert send(here, empty).rejected == 0
    assert reports(empty) == reports(here)
    assert here.validate(compact=True).conforms

    # A replay in small parts meets a report before its run, and two reports of one moment apart.
    monkeypatch.setattr(indexing, "_RECORDS_PER_LOAD", 3)
    with closing(Log(here.path / "journal.sqlite")) as log:
        commits = [seq for (seq,) in log.db.execute("SELECT seq FROM commits ORDER BY seq DESC")]
        index = indexing.fill(EmbeddedIndex(), log, commits[0])
        monkeypatch.undo()
        for start, end in pairwise([commits[0], *chance.choices(commits, k=3)]):
            past.move(index, log, start, end)
            assert set(stored_triples(index)) == set(stored_triples(indexing.fill(EmbeddedIndex(), log, end)))
