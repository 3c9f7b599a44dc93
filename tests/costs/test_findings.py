"""The Findings page checks only where the gate has warned. It shows what a whole validation finds."""

import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

import kg
from kg.gate.validator import Validator
from kg.storage import warned
from kg.web.view import View
from tests.core.test_recent import SIGNED, act, some_events
from tests.support import feed, job

OWNED = """@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix lin: <urn:lineage-kg:ns#> .
<urn:team:Owned> a sh:NodeShape ; sh:targetClass lin:DatasetReference ;
    sh:property [ sh:path lin:owner ; sh:minCount 1 ; sh:severity sh:Warning ] ."""


def was_whole(store, moment=None):
    with View.of(store.path, moment) as view:
        found, is_whole = view.findings()
    whole = store.as_of(moment).validate(compact=True)
    assert found.to_json() | {"commit": None} == whole.to_json() | {"commit": None}
    return is_whole


@pytest.fixture
def begun(store):
    feed(store, job("first", 0, [], ["a"]))
    feed(store, job("read", 2, ["x"], ["a"]))
    return store


def test_even_a_first_view_does_not_validate_the_whole_graph(begun, monkeypatch):
    monkeypatch.setattr(Validator, "validate_store", None)

    def rules():
        with View.of(begun.path) as view:
            return {finding.rule for finding in view.findings()[0].findings}

    # A source that nothing writes is a warning, until something does.
    assert rules() == {"run-pins", "boundary-cause"}
    feed(begun, job("load", 4, [], ["x"]))
    assert rules() == {"run-pins"}


SEEDS = [pytest.param(n, marks=[pytest.mark.slow] * (n > 0)) for n in range(int(os.environ.get("KG_FUZZ", "3")))]


@pytest.mark.parametrize("seed", SEEDS)
def test_it_follows_late_events_retractions_and_tombstones(begun, monkeypatch, seed):
    chance, earlier = random.Random(seed), datetime.now(UTC)
    monkeypatch.setattr(warned, "_NODES_OF_A_RULE", 100 if seed % 2 else 3)
    feed(begun, some_events(chance))
    for _ in range(2 + 4 * bool(seed)):
        act(begun, chance)
        was_whole(begun)
        assert not was_whole(begun)
    was_whole(begun, earlier)


def test_commits_that_left_no_note_are_validated_once(begun):
    noted = (begun.path / "warned.cache").read_bytes()
    feed(begun, job("unnoted", 4, ["y"], ["a"]))
    (begun.path / "warned.cache").write_bytes(noted)
    feed(begun, job("noted", 6, ["z"], ["a"]))
    assert was_whole(begun)
    feed(begun, job("later", 8, ["w"], ["a"]))
    assert not was_whole(begun)


def test_verify_leaves_no_note_that_it_has_not_checked(begun):
    assert (was_whole(begun), begun.verify().ok, was_whole(begun)) == (False, True, True)


def test_a_damaged_note_and_that_of_another_store_count_for_nothing(begun, tmp_path):
    other, path = kg.open(tmp_path / "other"), begun.path / "warned.cache"
    feed(other, *(job(f"r{number}", number, [], ["a"]) for number in range(9)))
    whole = path.read_bytes()
    for content in (whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], b"", (other.path / path.name).read_bytes()):
        path.write_bytes(content)
        (begun.path / "validated.cache").unlink(missing_ok=True)
        assert was_whole(begun)
    shutil.copy(begun.path / "validated.cache", other.path)
    assert not was_whole(other)


def test_new_shapes_and_a_tombstone_are_followed_by_one_whole_validation(begun, tmp_path):
    (shapes := tmp_path / "owned.ttl").write_text(OWNED)
    for change in (lambda: begun.shapes(add=shapes), lambda: begun.tombstone(begun.edges().edges[0].id, **SIGNED)):
        change()
        assert was_whole(begun)
        feed(begun, job("more", 8, [], ["b"]))
        assert not was_whole(begun)


def test_a_view_that_a_writer_has_overtaken_still_checks_little(begun):
    with View.of(begun.path) as view, ThreadPoolExecutor() as writer:
        writer.submit(feed, kg.open(begun.path), job("load", 4, [], ["x"])).result()
        found, is_whole = view.findings()
    assert ({finding.rule for finding in found.findings}, is_whole) == ({"run-pins", "boundary-cause"}, False)
