"""The index's lists of recent records say what a reading of all records would say.

`KG_FUZZ=200 pytest tests/core/test_recent.py` tries that many histories.
"""

import os
import random
import re
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

import kg
from kg import resources
from kg.index import pages
from kg.index import series as lists
from kg.index.embedded import EmbeddedIndex
from kg.index.recent import Recent
from kg.index.series import Series
from kg.rdf.terms import term, to_ntriples
from kg.write import writer
from tests.support import at, columns, event, feed, field, job, pinned, table, write_events

SIGNED = {"agent": "Data steward", "evidence": "T-1"}
SCRIPTS = [
    "create or replace view {target} as select x from {source}",
    "create or replace table {target} as select x from {source}",
    "insert into {target} select x from {source}",
    "alter table {source} rename to {target}",
    "create table {source} as select x from raw; drop table {target}; alter table {source} rename to {target}",
]


@pytest.fixture
def short_lists(monkeypatch):
    monkeypatch.setattr(Series, "length", property(lambda series: min(series[1], 3)))
    monkeypatch.setattr(pages, "_MEAN_LENGTH", 2)
    monkeypatch.setattr(lists, "LONG", timedelta(seconds=90))


def some_events(chance):
    """Few runs and few minutes, so that times tie, and later events change what earlier ones gave."""
    source, target = chance.choice(["ab", "ab", "ab", "bc"])
    run, minute = chance.randrange(14), chance.randrange(12)
    if run < 5:
        sql = {"sql": {"query": SCRIPTS[run].format(source=source, target=target), "dialect": "postgres"}}
        return job(f"S{run}-{minute}", minute, [source], [target], job="script", job_facets=sql)
    facets = {"columnLineage": columns(x=[field(source, "x", "DIRECT/IDENTITY")])}
    facets["dataQualityAssertions"] = {"assertions": [{"assertion": "not_null", "success": minute % 3 > 0}]}
    written = pinned(target, str(run), **facets) if run % 2 else table(target, **facets)
    kind = chance.choice(["COMPLETE"] * 5 + ["START", "FAIL"])
    return [event(kind, f"R{run}", minute, [source], [written], job=f"task{run % 2}")]


def act(store, chance):
    action, edges = chance.choice(["events"] * 5 + ["retract", "tombstone", "undo", "undo"]), store.edges().edges
    if action == "events" or not edges:
        store.ingest(write_events(store.path.parent / "events.jsonl", *(some_events(chance) for _ in range(3))))
    elif action == "undo":
        store.retract(chance.choice([w.id for w in store.history().writes if w.id.startswith("ingest")]), **SIGNED)
    else:
        getattr(store, action)(chance.choice(edges).id, **SIGNED)


def listed_series(store):
    """Holds each list against all the records of its key. Gives the series that had a list."""
    found = set()
    with store._graph() as graph:
        recent = Recent(graph.store)
        for series in Series:
            by_key = defaultdict(set)
            for key, entry in series.rows(graph.store):
                by_key[key].add(entry)
            for key, entries in by_key.items():
                times = sorted(time for time, _ in entries)
                is_listed = len(entries) >= series.length or not series.only_when_full
                wanted = {entry for entry in entries if is_listed and entry[0] >= times[-series.length :][0]}
                listed = set(recent.latest(series, key))
                assert listed >= wanted if series.is_paged and wanted else listed == wanted, series
                found.update([series] if wanted else ())
                for moment in times[::-1] if series is Series.MATERIALIZATIONS or series.is_paged else ():
                    since = {entry for _, entry in recent.since(series, [key[1:-1]], moment)}
                    assert since == {entry for entry in entries if entry[0] >= moment}
                    assert {entry for _, entry in recent.since(series, [key[1:-1]], None, moment)} == entries - since
    return found


def answers(store):
    asked = [store.runs(last=1), store.runs(last=3), store.gaps()]
    asked += [store.runs(pipeline=run.pipeline, last=2) for run in asked[0].runs]
    for name in {dataset.name for dataset in store.datasets().datasets} & set("abc"):
        asked += [store.trace(name), store.trace(name, at=at(9)), store.impact(name), store.trace(name, latest=True)]
    return asked


SEEDS = [pytest.param(n, marks=[pytest.mark.slow] * (n > 0)) for n in range(int(os.environ.get("KG_FUZZ", "3")))]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_lists_follow_late_events_retractions_and_tombstones(store, short_lists, monkeypatch, seed):
    chance, seen = random.Random(seed), set()
    monkeypatch.setattr(writer, "_BULK_TRIPLES", 200 if seed % 2 else 10**6)
    feed(store, *(some_events(chance) for _ in range(14)))
    for step in range(8):
        act(store, chance)
        seen |= listed_series(store)
        if step == 4:
            earlier = store.as_of(datetime.now(UTC))
    assert seen >= ({*Series} - {Series.MATERIALIZATIONS, Series.LONG} if seed == 0 else {Series.RUNS, Series.WRITES})
    assert store.verify().ok
    listed_series(earlier)
    with_lists = answers(store), answers(earlier)
    monkeypatch.setattr(Recent, "_lists", None)
    assert (answers(store), answers(earlier)) == with_lists


def test_a_change_to_any_property_that_a_series_reads_is_noticed():
    texts = (path.read_text(encoding="utf-8") for path in resources.folder("queries").glob("series/*.rq"))
    named = {term(name) for text in texts for name in re.findall(r"\blin:[a-z]\w+", text)}
    assert named | {term("rdf:type")} == lists.READ


@pytest.fixture
def repeated(store, short_lists):
    feed(store, *(job(f"R{number}", 2 * number, ["a"], ["b"], job="copy") for number in range(4)))
    return store


def test_a_materialization_is_listed_for_as_long_as_it_has_no_write(repeated, tmp_path):
    text = repeated.export("ntriples")
    (whole := tmp_path / "whole.nt").write_text(text)
    (older := tmp_path / "older.nt").write_text(re.sub(r"(?m)^<urn:lineage-kg:write:.*\n", "", text))
    other = kg.open(tmp_path / "other")

    def is_listed():
        assert other.verify().ok
        assert [(write.effect, write.produced_by.id) for write in other.writes("b").writes] == made
        return Series.MATERIALIZATIONS in listed_series(other)

    made = [(write.effect, write.produced_by.id) for write in repeated.writes("b").writes]
    assert len(made) == 4
    assert other.ingest(older).rejected == 0
    assert is_listed()
    completed = other.ingest(whole)
    assert not is_listed()
    other.retract(completed.ingest, **SIGNED)
    assert is_listed()


def test_no_query_or_export_shows_the_lists(repeated):
    assert Series.WRITES in listed_series(repeated)
    for compact in (False, True):
        rows = repeated.query("SELECT * { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }", compact=compact).rows
        shown = str(rows) + repeated.export("trig", compact=compact)
        assert set(re.findall(r"urn:lineage-kg:(?:recent|index):\w+", shown)) == {"urn:lineage-kg:index:position"}


def test_a_copied_run_with_the_properties_of_a_write_and_no_real_time_does_not_stop_the_store(repeated, tmp_path):
    text = repeated.export("ntriples")
    run, dataset = (re.search(rf"<urn:lineage-kg:{kind}:\w+>", text)[0] for kind in ("run", "dataset"))
    stray = {"lin:affects": dataset, "lin:renamedTo": dataset, "lin:occurredAt": '"soon"'}
    (export := tmp_path / "export.nt").write_text(text + to_ntriples((run, term(p), o) for p, o in stray.items()))
    other = kg.open(tmp_path / "other")
    assert other.ingest(export).rejected == 0
    assert [node.name for node in other.trace("b").nodes] == ["a"]
    assert other.verify().ok


def test_only_a_group_may_use_an_edge_set(repeated, tmp_path):
    text = repeated.export("ntriples")
    run, dataset = (re.search(rf"<urn:lineage-kg:{kind}:\w+>", text)[0] for kind in ("run", "dataset"))
    (export := tmp_path / "export.nt").write_text(text + to_ntriples([(run, term("lin:edgeSet"), dataset)]))
    done = kg.open(tmp_path / "other").ingest(export)
    assert (done.rejected, "assertion-complete" in {finding.rule for finding in done.findings}) == (1, True)


def test_verify_finds_a_list_that_lacks_a_record(repeated):
    with closing(EmbeddedIndex(repeated.path / "index.oxigraph")) as index:
        index.oxigraph.update(
            "DELETE { GRAPH ?list { ?write ?at ?time } } "
            "WHERE { GRAPH ?list { ?write ?at ?time } ?write a <urn:lineage-kg:ns#Write> }"
        )
    assert not kg.open(repeated.path).verify().ok
    with repeated.held() as held:
        assert "lists of recent records" in held.verify().findings[0].message
    repeated.rebuild()
    assert repeated.verify().ok
