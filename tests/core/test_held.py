"""A thread that has the store open never waits for itself. Other writers wait, and readers do not."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock, Timeout

import kg
from kg.model.times import now
from kg.write import inbox
from tests.support import feed, job, pairs


@pytest.fixture(autouse=True)
def _one_job(store):
    feed(store, job("one", 0, ["a"], ["b"]))


def write(store):
    feed(store, job("two", 1, ["b"], ["c"]))


def is_locked(store):
    def attempt():
        try:
            with FileLock(store.path / "lock", blocking=False):
                return False
        except Timeout:
            return True

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(attempt).result()


def test_every_way_to_the_folder_reads_and_writes_while_it_is_held(store, tmp_path):
    (tmp_path / "link").symlink_to(store.path)
    other, before = kg.open(tmp_path / "link"), now()
    with store.held() as view:
        assert len(store.runs().runs) == 1
        write(other)
        with store.record("script", namespace="python"):
            pass
        assert [len(each.runs().runs) for each in (store, view, other, store.as_of(before))] == [3, 3, 3, 1]
    assert store.verify().ok


def test_the_store_is_released_only_when_the_outer_hold_ends(store):
    with store.held():
        with store.held() as inner:
            write(inner)
        assert (is_locked(store), len(store.runs().runs)) == (True, 2)
    assert not is_locked(store)
    assert len(inner.runs().runs) == 2


def test_an_error_releases_the_store(store):
    with pytest.raises(kg.NotFoundError), store.held():
        store.trace("missing")
    assert not is_locked(store)


def test_other_writers_wait_and_readers_see_each_call_that_has_returned(store):
    script = "import kg, sys; print(len(kg.open(sys.argv[1]).runs().runs))"
    edge = store.edges().edges[0].id
    with ThreadPoolExecutor(2) as pool:
        with store.held():
            writer = pool.submit(store.confirm, edge, agent="Data steward")
            write(store)
            assert len(pool.submit(store.runs).result(60).runs) == 2
            assert subprocess.check_output([sys.executable, "-c", script, store.path], timeout=60).strip() == b"2"
            assert not writer.done()
        assert writer.result().changed


@pytest.mark.parametrize("format", ["ntriples", "turtle", "jsonld"])
def test_a_half_read_export_allows_questions_and_refuses_writes(store, format):
    whole = store.export(format)
    parts = store.export_parts(format)
    first = next(parts)
    assert (len(store.runs().runs), is_locked(store)) == (1, False)
    with pytest.raises(kg.KgError, match="If it is an export, take its last part or close it"):
        write(store)
    assert first + "".join(parts) == whole
    write(store)
    assert (pairs(store.edges().edges), is_locked(store)) == ([("a", "b"), ("b", "c")], False)


def test_an_export_refuses_a_write_by_the_held_view_and_survives_the_end_of_the_hold(store):
    with store.held() as view:
        early = view.export_parts()
        next(early)
        with pytest.raises(kg.KgError, match="in the middle of a call"):
            write(view)
        early.close()
        write(view)
        later = view.export_parts()
        start = next(later)
    assert start + "".join(later) == store.export()
    assert not is_locked(store)


def test_an_export_that_began_by_deriving_received_events_refuses_a_write(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(inbox, "has_waiting", lambda _: True)
        parts = store.export_parts()
        next(parts)
    with pytest.raises(kg.KgError, match="in the middle of a call"):
        write(store)
    parts.close()


def test_an_abandoned_export_releases_the_store(store):
    next(store.export_parts())
    assert not is_locked(store)


def test_a_question_in_the_middle_of_an_ingest_is_refused_with_the_reason(store):
    with pytest.raises(kg.KgError, match="in the middle of a call"):
        feed(store, job("two", 1, ["b"], ["c"]), progress=lambda *_: store.runs())
    assert store.verify().ok
