"""The journal is compressed, and neither the chain nor a search for erased text is fooled by that."""

import sqlite3
from contextlib import closing

import pytest

import kg
from kg.journal import compression, verification
from kg.journal.log import Action, Log
from kg.journal.packing import Packing
from tests.core.test_migration import journal, unpacked
from tests.core.test_store import tamper
from tests.questions.histories import ran
from tests.support import (
    cache_text,
    columns,
    feed,
    field,
    index_text,
    job,
    journal_text,
    pairs,
    raw_bytes,
    stored_bytes,
    table,
)

NOTE = "the ward of Ada Quill, " * 3


def contents(store):
    with closing(sqlite3.connect(store.path / "journal.sqlite")) as db:
        return dict(db.execute("SELECT seq, content FROM entries"))


def test_the_search_for_secrets_sees_what_the_files_hide(store):
    feed(store, job("one", 0, ["a"], ["b"]))
    with journal(store) as log, log.transaction() as moment:
        log.append(Action.SET_ASIDE, "planted", NOTE)
        log.commit("planted", moment)
    assert (NOTE.encode() in raw_bytes(store), NOTE.encode() in stored_bytes(store)) == (False, True)


def test_the_search_for_erased_text_fails_if_the_journal_keeps_it(store, monkeypatch):
    feed(store, job("one", 0, [table("a", version={"datasetVersion": NOTE})], ["b"]))
    monkeypatch.setattr(Packing, "erase", lambda *_: None)
    store.tombstone(store.edges().edges[0].id, agent="Counsel")
    assert (NOTE.encode() in raw_bytes(store), NOTE.encode() in stored_bytes(store)) == (False, True)


def test_erased_text_is_seen_in_every_copy_and_then_in_none(store):
    feed(store, ran("create table t as select x as diagnosis from a"))
    feed(store, job("two", 5, ["c"], ["d"]))
    store.export()
    folders = [store.path / "index.oxigraph", *(store.path / "generations").iterdir()]
    assert sorted(folder.name[:3] for folder in folders) == ["at-", "ful", "ind"]
    places = [journal_text(store), cache_text(store), *map(index_text, folders)]
    assert [b"diagnosis" in text for text in places] == [True] * 5
    store.tombstone([edge.id for edge in store.edges(run="task0").edges], agent="Counsel")
    store.export()
    assert b"diagnosis" not in stored_bytes(store)


def test_an_erased_column_is_in_no_earlier_list_of_its_tables_columns(store):
    def listing(*names):
        return table("a", schema={"fields": [{"name": name} for name in names]})

    copied = table("b", columnLineage=columns(x=[field("a", "diagnosis", "DIRECT/IDENTITY")]))
    feed(store, job("one", 0, [listing("id", "diagnosis")], [copied]), job("two", 5, [listing("id")], ["c"]))
    assert store.tombstone([edge.id for edge in store.edges(run="one").edges], agent="Counsel").kept == ()
    assert (b"diagnosis" in stored_bytes(store), store.verify().ok) == (False, True)


def test_a_tombstone_erases_a_dictionary_and_packs_again_what_rested_on_it(store):
    pins = [NOTE, "second", "third"]
    feed(store, *(job(p[:3], 0, [table("a", version={"datasetVersion": p})], ["b"], job="j") for p in pins))
    before = contents(store)
    store.tombstone(store.edges(run="the").edges[0].id, agent="Counsel")
    after, files = contents(store), raw_bytes(store)
    erased = [before[seq] for seq in before if after[seq] is None]
    assert any(content[0] == 1 for content in erased)
    assert any(after[seq] not in (None, before[seq]) for seq in before)
    assert [content for content in erased if content in files] == []
    assert b"Ada Quill" not in stored_bytes(store)
    assert (len(store.edges().edges), store.verify().ok) == (2, True)


def test_a_repeated_document_takes_a_small_part_of_its_size():
    columns = ",".join(f'{{"name":"column_{n * n}"}}' for n in range(200))
    with closing(Log()) as log, log.transaction():
        first, other, second = (
            log.append(Action.DOCUMENT, "", text) for text in (f"1{columns}", "x" * 99, f"2{columns}")
        )
        size = dict(log.db.execute("SELECT seq, length(content) FROM entries"))
    assert size[second] * 5 < size[first] > size[other]


def test_a_base_that_was_rolled_back_is_not_used_again():
    with closing(Log()) as log:
        for word in ("lost", "kept"):
            with log.transaction() as moment:
                for n in range(2):
                    log.append(Action.SHAPES, "team", f"{n} {word} {NOTE} {word}")
                if word == "kept":
                    log.commit("shapes", moment)
        log.packing.forget()
        assert verification.check(log) == []


def test_a_damaged_entry_is_named_and_stops_a_question_with_the_reason(store):
    feed(store, job("one", 0, ["a"], ["b"]))
    tamper(store, "UPDATE entries SET content = substr(content, 1, 30) WHERE seq = 1")
    assert "cannot be decompressed" in store.verify().findings[0].message
    with pytest.raises(kg.KgError, match="`kg verify` shows which"):
        store.history()


def test_a_migration_that_is_cut_short_while_it_compresses_goes_on_and_keeps_the_head(tmp_path, monkeypatch):
    old = unpacked(tmp_path / "old")
    with journal(old) as log:
        head = log.head.digest
    size, real = (old.path / "journal.sqlite").stat().st_size, Packing.pack

    def cut_short(log):
        calls = []

        def pack(*given):
            calls.append(given)
            if len(calls) > 25:
                raise KeyboardInterrupt
            return real(*given)

        monkeypatch.setattr(Packing, "pack", pack)
        compress(log)

    compress = compression.compress
    monkeypatch.setattr(compression, "_ENTRIES_PER_COMMIT", 10)
    monkeypatch.setattr(compression, "compress", cut_short)
    with pytest.raises(KeyboardInterrupt):
        old.runs()
    monkeypatch.undo()
    assert any(isinstance(content, str) and len(content) > 99 for content in contents(old).values())
    assert ("stage", "report") in pairs(old.edges().edges)
    assert not any(isinstance(content, str) and len(content) > 99 for content in contents(old).values())
    assert (old.path / "journal.sqlite").stat().st_size < size
    assert old.verify(head=head).ok
