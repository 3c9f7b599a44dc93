"""Readers answer from generations of the index, and a tombstone clears those too."""

import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import kg
from kg.index import derived, indexing
from kg.index.embedded import EmbeddedIndex
from kg.journal import inbox
from kg.journal.documents import freeze
from kg.journal.log import Log
from kg.model.documents import Document
from kg.model.times import now
from kg.sources import files, registry
from kg.sources.reading import Options
from kg.storage import generations, purge
from kg.storage.generations import Generations
from kg.storage.session import Session
from kg.write import spool, writer
from kg.write.names import KnownNames
from tests.support import feed, job, pairs, pinned, raw_bytes, stored_bytes, write_events

PATIENCE = 60
SECRET = "private-pin"


def elsewhere(call):
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(call).result(PATIENCE)
    finally:
        pool.shutdown(wait=False)


def receive(store, *events):
    """Put events in the inbox, as the receiver does before it acknowledges them."""
    path = write_events(store.path.parent / "received.jsonl", *events)
    with closing(spool.Spool()) as unused:
        read = list(registry.read(files.find([path]), Options(None, KnownNames(unused, None))))
    with inbox.opened(store.path) as received:
        assert received.add({item.digest: freeze(item) for item in read if isinstance(item, Document)}, 100)


@pytest.fixture(scope="module")
def two_builds(tmp_path_factory):
    """A store, the time and the head between its two ingests, and the edge that has the secret."""
    store = kg.open(tmp_path_factory.mktemp("two-builds") / "store")
    feed(store, job("one", 0, [pinned("a", SECRET)], ["b"]), job("other", 0, ["kept"], ["b"]))
    between, head = now(), store.history().head
    feed(store, job("two", 5, ["b"], ["c"]))
    return store, between, head, next(edge.id for edge in store.edges().edges if edge.source.name == "a")


@pytest.fixture
def copy(two_builds, store):
    shutil.copytree(two_builds[0].path, store.path)
    return store


def test_an_answer_names_its_commit(copy, two_builds):
    _, between, head, _ = two_builds
    assert copy.as_of(between).edges().commit == head
    assert copy.trace("c").commit == copy.history().head != head


def test_readers_go_on_while_a_commit_is_indexed_and_name_the_one_before(copy, monkeypatch, tmp_path):
    head, real, seen = copy.history().head, writer.Writer.update_index, []

    def ask_first(*arguments):
        answer = elsewhere(copy.edges)
        seen.append((len(answer.edges), answer.commit, elsewhere(copy.verify).ok))
        assert elsewhere(lambda: copy.backup(tmp_path / "backup")).head != head
        real(*arguments)

    monkeypatch.setattr(writer.Writer, "update_index", ask_first)
    feed(copy, job("three", 9, ["c"], ["d"]))
    assert (seen, len(copy.edges().edges)) == ([(3, head, True)], 4)


def test_a_reader_keeps_its_generation_and_holds_up_nobody(copy):
    whole, parts = copy.export(), copy.export_parts()
    first = next(parts)
    elsewhere(copy.rebuild)
    assert (len(elsewhere(copy.edges).edges), len(Generations(copy.path).folders())) == (3, 3)
    assert first + "".join(parts) == whole


def test_a_reader_waits_for_received_events_and_a_long_ingest_lets_them_in(copy, monkeypatch):
    monkeypatch.setattr(spool, "_BYTES_PER_BATCH", 1)
    asked = []

    def progress(stage, done, _):
        if stage != "reading" and done == 2:
            receive(copy, job("received", 7, ["x"], ["y"]))
            assert ("x", "y") not in pairs(elsewhere(copy.without_waiting().edges).edges)
            asked.append(pool.submit(copy.edges))
        elif stage != "reading":
            assert ("x", "y") in pairs(asked.pop().result(PATIENCE).edges)

    with ThreadPoolExecutor(1) as pool:
        feed(copy, job("three", 9, ["c"], ["d"]), job("four", 12, ["d"], ["e"]), progress=progress)
    assert (asked, len(copy.edges().edges)) == ([], 6)


@pytest.mark.parametrize("undo", ["whole", "damaged", "lacking a commit"])
def test_the_recent_past_comes_from_the_generation_taken_back(copy, two_builds, monkeypatch, undo):
    feed(copy, job("two", 6, ["b"], ["c"], "FAIL"), job("three", 9, ["c"], ["d"]))
    moment, expected = now(), copy.export("ntriples", compact=True)
    feed(copy, job("four", 12, ["d"], ["e"]))
    copy.retract(two_builds[3], agent="A steward", reason="wrong")
    monkeypatch.setattr(indexing, "fill", None)
    if undo == "whole":
        monkeypatch.setattr(derived.uses, "changed_uses", None)
    else:
        fault = "UPDATE undo SET content = content || 'x'" if undo == "damaged" else "DELETE FROM undo"
        with closing(sqlite3.connect(copy.path / "undo.cache")) as db, db:
            assert db.execute(f"{fault} WHERE seq = (SELECT max(seq) FROM undo)").rowcount
    assert sorted(copy.as_of(moment).export("ntriples", compact=True).splitlines()) == sorted(expected.splitlines())
    assert [len(kept) for kept in (Generations(copy.path).published(), Generations(copy.path).replays())] == [1, 1]


def test_the_full_form_is_caught_up_and_one_copy_is_kept(copy, monkeypatch):
    copy.export()
    feed(copy, job("two", 6, ["b"], ["c"], "FAIL"), job("three", 9, [pinned("a", SECRET)], ["d"]))
    with monkeypatch.context() as patch:
        patch.setattr(indexing, "fill", None)
        caught_up = copy.export("ntriples")
    [kept] = Generations(copy.path).full_forms()
    generations.remove(kept.folder)
    assert copy.export("ntriples") == caught_up


def test_the_generation_shares_its_files_with_an_index_that_has_merged_them(copy, monkeypatch):
    monkeypatch.setattr(generations, "_SPARE_BYTES", 0)
    with copy._session(write=True) as session:
        session.index.oxigraph.optimize()
    [generation] = Generations(copy.path).published()
    assert {table.stat().st_nlink for table in generation.folder.glob("*.sst")} == {2}
    assert (len(copy.edges().edges), copy.verify().ok) == (3, True)


def test_an_edited_generation_fails_verification(copy):
    with closing(EmbeddedIndex(Generations(copy.path).published()[0].folder)) as index:
        index.oxigraph.update("INSERT DATA { <urn:forged> <urn:p> 1 }")
    assert {finding.rule for finding in copy.verify().findings} == {"index-matches-journal"}
    assert (copy.rebuild().mended, copy.verify().ok) == ((), True)


def test_a_tombstone_rebuilds_outside_the_lock_and_loses_no_commit_made_meanwhile(copy, two_builds, monkeypatch):
    real = purge._build_draft

    def build_beside_others(folder):
        real(folder)
        assert SECRET not in elsewhere(copy.export)
        elsewhere(lambda: feed(copy, job("three", 9, ["c"], ["d"])))
        assert elsewhere(copy.verify).ok

    monkeypatch.setattr(purge, "_build_draft", build_beside_others)
    assert SECRET.encode() in stored_bytes(copy)
    copy.tombstone(two_builds[3], agent="Counsel")
    assert (SECRET.encode() in stored_bytes(copy), len(Generations(copy.path).folders())) == (False, 1)
    assert (pairs(copy.edges().edges), copy.verify().ok) == ([("b", "c"), ("c", "d"), ("kept", "b")], True)
    assert SECRET not in copy.as_of(two_builds[1]).export()


def test_a_tombstone_returns_only_after_the_readers_that_could_show_the_text(copy, two_builds, monkeypatch):
    waiting = threading.Event()
    monkeypatch.setattr(purge.time, "sleep", lambda _: waiting.set() or threading.Event().wait(0.01))
    with ThreadPoolExecutor(1) as pool, closing(Log(copy.path / "journal.sqlite")) as idle:
        parts = copy.export_parts()
        first = next(parts)
        holding = "SELECT content FROM entries WHERE typeof(content) = 'blob' AND instr(plain(name, content), ?)"
        erased = [content for (content,) in idle.db.execute(holding, (SECRET,)).fetchall()]
        tombstone = pool.submit(copy.tombstone, two_builds[3], agent="Counsel")
        assert (waiting.wait(PATIENCE), tombstone.done()) == (True, False)
        assert SECRET in first + "".join(parts)
        assert tombstone.result(PATIENCE).changed
        # The idle connection keeps SQLite from deleting the write-ahead log by itself.
        assert (copy.path / "journal.sqlite-wal").stat().st_size == 0
        assert (bool(erased), [content for content in erased if content in raw_bytes(copy)]) == (True, [])


@pytest.mark.parametrize(
    ("owner", "step"),
    [(writer.Writer, "update_index"), (Session, "replace_index"), (Session, "forget_earlier"), (Log, "wipe")],
)
def test_the_next_command_finishes_a_tombstone_that_was_cut_short(copy, two_builds, monkeypatch, owner, step):
    def die(*_):
        raise KeyboardInterrupt

    before = set(Generations(copy.path).folders())
    with monkeypatch.context() as patch:
        patch.setattr(owner, step, die)
        with pytest.raises(KeyboardInterrupt):
            copy.tombstone(two_builds[3], agent="Counsel")
    assert (copy.path / "erasing").exists()
    assert SECRET not in copy.export()
    assert (SECRET.encode() in stored_bytes(copy), before & set(Generations(copy.path).folders())) == (False, set())
    assert [name for name in ("erasing", "index.new") if (copy.path / name).exists()] == []
