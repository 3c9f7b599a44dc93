"""Who waits for whom, in a publish and with a remote index."""

import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from kg.errors import StoreError
from kg.storage.leases import Leases
from kg.write import writer
from tests.core.test_readers import PATIENCE, elsewhere, receive
from tests.exchange.support import parsed, triples_of
from tests.support import feed, job

LATER = job("two", 5, ["b"], ["c"])
A_WHILE = 0.2


@pytest.fixture
def small(store):
    feed(store, job("one", 0, ["a"], ["b"]))
    return store


@pytest.fixture
def indexed(small, proxied):
    small.index(proxied.url, graph=proxied.graph)
    return small


@pytest.fixture
def pool():
    made = ThreadPoolExecutor(2)
    yield made
    made.shutdown(wait=False)


def before(monkeypatch, owner, name, call):
    real = getattr(owner, name)

    def wrapped(*arguments):
        monkeypatch.setattr(owner, name, real)
        call()
        return real(*arguments)

    monkeypatch.setattr(owner, name, wrapped)


def test_a_publish_does_not_wait_for_an_ingest(small, proxied, monkeypatch):
    done = []
    before(monkeypatch, writer.Writer, "update_index", lambda: done.append(elsewhere(lambda: proxied.publish(small))))
    feed(small, LATER)
    assert (done[0].head, proxied.triples()) == (small.history().head, triples_of(small))


def test_a_publish_holds_up_no_ingest_and_the_next_publish_comes_after_it(small, proxied, pool):
    head, second = small.history().head, []

    def meanwhile(_):
        if not second:
            elsewhere(lambda: feed(small, LATER))
            second.append(pool.submit(proxied.publish, small))
            assert not wait(second, A_WHILE).done

    assert proxied.publish(small, progress=meanwhile).head == head
    after = second[0].result(PATIENCE)
    assert (after.head, after.resumed, proxied.triples()) == (small.history().head, False, triples_of(small))


def test_a_publish_that_waits_for_received_events_does_not_block_the_holder_of_the_lock(small, proxied, pool):
    with small.held() as held:
        receive(small, LATER)
        other = pool.submit(proxied.publish, small)
        assert not wait([other], A_WHILE).done
        proxied.publish(held)
    assert other.result(PATIENCE).head == small.history().head


def test_readers_of_a_remote_index_wait_neither_for_each_other_nor_for_a_writer_that_derives(indexed, monkeypatch):
    head, parts, seen = indexed.history().head, indexed.export_parts(), []
    next(parts)
    seen.append(elsewhere(indexed.edges))
    parts.close()
    before(monkeypatch, writer.Change, "commit", lambda: seen.append(elsewhere(indexed.edges)))
    feed(indexed, LATER)
    assert [(len(answer.edges), answer.commit) for answer in seen] == [(1, head)] * 2


def test_a_commit_waits_for_earlier_readers_of_a_remote_index_and_later_ones_see_all_of_it(indexed, proxied, pool):
    held, head, parts = proxied.triples(), indexed.history().head, indexed.export_parts("ntriples")
    first, writing = next(parts), pool.submit(feed, indexed, LATER)
    while Leases(indexed.path).current() and not writing.done():
        time.sleep(0.01)
    later = pool.submit(indexed.edges)
    assert not wait([writing, later], A_WHILE).done
    # The writer waits for this thread, so a second question of this thread must not wait for the writer.
    assert indexed.edges().commit == head
    assert parsed(first + "".join(parts), "ntriples") == held
    answer = later.result(PATIENCE)
    assert (len(answer.edges), answer.commit) == (2, indexed.history().head)


def test_a_remote_index_that_something_else_emptied_is_mended_and_gives_no_empty_answer(indexed, proxied):
    held = proxied.triples()
    proxied.store.connection.update(f"CLEAR GRAPH <{proxied.graph}>")
    with indexed.held(), pytest.raises(StoreError, match="changed by something else"):
        elsewhere(indexed.edges)
    assert (len(indexed.edges().edges), proxied.triples()) == (1, held)
    proxied.store.connection.update(f"CLEAR GRAPH <{proxied.graph}>")
    assert (len(indexed.edges().edges), proxied.triples()) == (1, held)


def test_no_answer_comes_from_a_remote_index_that_another_store_took_meanwhile(indexed, proxied, estate):
    parts = indexed.export_parts()
    next(parts)
    proxied.publish(estate, replace=True)
    with pytest.raises(StoreError, match="changed by something else"):
        list(parts)


def test_what_needs_only_the_journal_does_not_ask_the_server(indexed, mock, tmp_path):
    mock.asked.clear()
    assert indexed.backup(tmp_path / "backup").head == indexed.history().head
    assert (indexed.index().index, mock.asked) == ("remote", [])


def test_an_index_that_was_given_the_compact_form_answers_nothing_until_it_is_replaced(indexed, proxied):
    held = triples_of(indexed)
    proxied.publish(indexed, compact=True, replace=True)
    with pytest.raises(StoreError, match="holds the compact form"):
        indexed.export()
    indexed.index(proxied.url, graph=proxied.graph, replace=True)
    assert triples_of(indexed) == held


def test_an_export_that_another_thread_finishes_holds_up_no_tombstone(small):
    whole, parts = small.export("ntriples"), small.export_parts("ntriples")
    assert next(parts) + elsewhere(lambda: "".join(parts)) == whole
    assert elsewhere(lambda: small.tombstone(small.edges().edges[0].id, agent="Counsel", evidence="T-1")).changed
