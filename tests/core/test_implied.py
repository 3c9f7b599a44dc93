"""The compact form leaves some knowledge times and PROV triples implied, and loses none of them."""

import os
import random
from contextlib import closing
from itertools import pairwise

import pytest

import kg
from kg.index import indexing
from kg.index.embedded import EmbeddedIndex
from kg.journal.log import Log
from kg.rdf.terms import PREFIXES, from_ntriples, prefix_lines
from kg.shacl.engine import stored_triples
from kg.storage import past
from tests.support import SPARK, event, feed, job, write_events

TIMES = "SELECT (BOUND(?time) AS ?stated) {{ ?part a lin:{} OPTIONAL {{ ?part lin:recordedAt ?time }} }}"
SEEDS = [pytest.param(n, marks=[pytest.mark.slow] * (n > 0)) for n in range(int(os.environ.get("KG_FUZZ", "3")))]


def stated_times(store, kind, **options):
    return sorted(row[0].value == "true" for row in store.query(TIMES.format(kind), **options).rows)


def send(source, target):
    (path := target.path.parent / "export.nt").write_text(source.export("ntriples", compact=True), encoding="utf-8")
    return target.ingest(path)


def test_a_part_states_its_time_only_where_it_came_after_its_attempt(store):
    started, ended = (event(kind, "R1", n, ["a"], ["b"]) for n, kind in enumerate(["START", "COMPLETE"]))
    feed(store, started)
    feed(store, ended)
    assert stated_times(store, "InputBinding", compact=True) == [False]
    assert stated_times(store, "Write", compact=True) == [True]
    assert stated_times(store, "InputBinding") == [True]


def test_a_run_without_edges_has_its_prov_in_the_full_form_and_a_warning_in_the_compact(store):
    feed(store, job("R1", 0, ["a"], []))
    query = "SELECT ?time { ?attempt a lin:Attempt , prov:Activity ; prov:startedAtTime ?time }"
    full, compact = store.query(query), store.query(query, compact=True)
    assert (len(full.rows), full.warnings, len(compact.rows)) == (1, (), 0)
    assert "leaves prov:Activity, prov:startedAtTime implied" in compact.warnings[0]


@pytest.mark.parametrize(("limit", "is_refused"), [("sh:maxCount 1", True), ("sh:minCount 2", False)])
def test_a_teams_shape_on_an_attempts_classes_sees_the_implied_one(store, tmp_path, limit, is_refused):
    shape = f"<urn:x:Shape> sh:targetClass lin:Attempt ; sh:property [ sh:path rdf:type ; {limit} ] ."
    (path := tmp_path / "team.ttl").write_text(prefix_lines(PREFIXES | {"sh": "http://www.w3.org/ns/shacl#"}) + shape)
    store.shapes(add=path)
    result = store.ingest(write_events(tmp_path / "events.jsonl", job("R1", 0, ["a"], [])))
    assert (bool(result.rejected), store.validate().conforms) == (is_refused, True)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_time_is_lost_as_stores_exchange_and_retract_compact_exports(tmp_path, seed):
    """The full form is made from the journal, in which every record has its time."""
    chance, ingests = random.Random(seed), []
    here, there, empty = (kg.open(tmp_path / name) for name in ("here", "there", "empty"))

    def some_event():
        kind, run = chance.choice(["START", "RUNNING", "COMPLETE"]), chance.randrange(2)
        inputs = ["a", "c"] if kind == "COMPLETE" else ["a"]
        return event(kind, f"R{run}", 5 * run + len(kind) % 5, inputs, ["b"], producer=SPARK, job="task")

    feed(there, event("START", "R0", 0, ["a"], ["b"], producer=SPARK, job="task"))
    feed(here, event("COMPLETE", "R0", 3, ["a", "c"], ["b"], producer=SPARK, job="task"))
    for step in range(7):
        match chance.choice(["here", "there", "send", "retract"]) if step else "send":
            case "send":
                ingests += filter(None, [send(there, here).ingest])
            case "retract" if ingests:
                here.retract(ingests.pop(chance.randrange(len(ingests))), agent="Steward", evidence="T-1")
            case name:
                ingests += filter(None, [feed(here, some_event()).ingest]) if name == "here" else ()
                feed(there, some_event())
        assert here.verify(resume=bool(step % 2)).findings == ()
    assert send(here, empty).rejected == 0
    assert set(from_ntriples(empty.export("ntriples"))) == set(from_ntriples(here.export("ntriples")))

    with closing(Log(here.path / "journal.sqlite")) as log:
        commits = [seq for (seq,) in log.db.execute("SELECT seq FROM commits ORDER BY seq DESC")]
        index = indexing.fill(EmbeddedIndex(), log, commits[0])
        for start, end in pairwise([commits[0], commits[-1], *chance.sample(commits, 2)]):
            past.move(index, log, start, end)
            assert set(stored_triples(index)) == set(stored_triples(indexing.fill(EmbeddedIndex(), log, end)))
