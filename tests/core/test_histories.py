"""Whatever happens to a store, in whatever order, it conforms, and its index is what its journal gives.

`KG_FUZZ=200 pytest tests/core/test_histories.py` tries that many histories.
"""

import os
import random

import pytest

import kg
from tests.support import EXAMPLES, SPARK, columns, field, job, pinned, table, write_events

SIGNED = {"agent": "Data steward", "evidence": "T-1"}


def some_events(chance, store):
    """Each run reports to one store. Its later events may contradict its earlier ones."""
    run = f"{store.path.name}{chance.randrange(3)}"
    source, target = chance.sample("abcd", 2)
    kind = chance.choice(["DIRECT/IDENTITY", "INDIRECT/FILTER"])
    facets = {"columnLineage": columns(x=[field(source, "x", kind)])}
    if chance.random() < 0.2:
        facets["symlinks"] = {"identifiers": [{"namespace": "hive", "name": f"{target}2", "type": "TABLE"}]}
    output = pinned(target, run, **facets) if chance.random() < 0.5 else table(target, **facets)
    end = chance.choice(["COMPLETE"] * 3 + ["FAIL"])
    return job(run, chance.randrange(50), [source], [output], end, producer=SPARK)


def violations(result):
    return [
        (finding.rule, finding.message, finding.label) for finding in result.findings if finding.severity == "violation"
    ]


def land(store, path):
    assert violations(store.ingest(path)) == []


def step(chance, store, other, folder):
    """Gives the assertion that was ended, if one was."""
    action = chance.choice(["events"] * 3 + ["scenario", "confirm", "retract", "tombstone", "undo", "copy"])
    if action == "events":
        land(store, write_events(folder / "events.jsonl", some_events(chance, store)))
    elif action == "scenario":
        land(store, EXAMPLES / chance.choice(["partial-evidence", "retry-and-correction"]))
    elif action == "copy":
        (folder / "copy.ttl").write_text(other.export(), encoding="utf-8")
        land(store, folder / "copy.ttl")
    elif action == "undo":
        if ingests := [
            write.id for write in store.history().writes if write.id.startswith("ingest") and write.documents
        ]:
            store.retract(chance.choice(ingests), **SIGNED)
    elif edges := store.edges().edges:
        edge = chance.choice(edges)
        assert getattr(store, action)(edge.id, **SIGNED).findings == ()
        return None if action == "confirm" else edge.id
    return None


@pytest.mark.parametrize("seed", range(int(os.environ.get("KG_FUZZ", "3"))))
@pytest.mark.slow
def test_any_history_leaves_a_sound_store(tmp_path, seed):
    chance = random.Random(seed)
    stores = [kg.open(tmp_path / name) for name in ("left", "right")]
    ended = {store.path: set() for store in stores}
    for store in stores:
        store.ingest(write_events(tmp_path / "events.jsonl", some_events(chance, store)))
    for _ in range(16):
        store, other = chance.sample(stores, 2)
        ended[store.path].add(step(chance, store, other, tmp_path))
        assert ended[store.path].isdisjoint(edge.id for edge in store.edges().edges)
    for store in stores:
        assert store.verify().findings == ()
        assert violations(store.validate()) == []
