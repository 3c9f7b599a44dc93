"""One more build of a dbt project that has not changed."""

import pickle
import sqlite3
import zlib
from contextlib import closing

import pytest

import kg
from kg.index import embedded, indexing
from kg.model.definitions import ExpectedDerivation
from kg.sources.build import definitions
from kg.sources.registry import derive
from kg.sql import analysis, cache, memory
from kg.sql.catalog import Catalog
from kg.storage.files import INDEX
from kg.write import writer
from tests.costs.support import live_records
from tests.dbt.artifacts import catalog, field_edges, model, source, target
from tests.support import journal_text

PROJECT = (
    source("a"),
    model("b", "select * from dw.s.a where x <> 'hunter2'", "source.p.a", description="A long text. " * 200),
    model("c", "select x as y from dw.s.b", "model.p.b"),
)


def build(store, day, columns=("x",), project=PROJECT):
    """As if by a new process, which remembers no analysis."""
    memory._earlier.cache_clear()
    result = store.ingest(catalog(target(store.path.parent / f"d{day}", *project, day=day), day, a=columns))
    assert not result.rejected
    return result.ingest


@pytest.fixture
def calls(monkeypatch):
    """The names of the costly functions that were called."""
    made = []

    def noted(name, real):
        return lambda *arguments, **more: made.append(name) or real(*arguments, **more)

    for module, name in ((analysis, "analyse"), (memory, "redact_sql"), (definitions, "expected")):
        monkeypatch.setattr(module, name, noted(name, getattr(module, name)))
    return made


def kept_rows(store):
    with closing(sqlite3.connect(store.path / cache.FILE)) as db:
        return [zlib.decompress(content) for (content,) in db.execute("SELECT content FROM answers")]


def test_an_unchanged_build_redacts_analyses_and_defines_nothing_again(store, calls, monkeypatch):
    build(store, 0)
    assert set(calls) == {"analyse", "redact_sql", "expected"}
    calls.clear()
    build(store, 1)
    assert calls == []
    build(store, 2, columns=("x", "z"))
    assert calls.count("analyse") == 2
    assert ("dw.s.a.z", "dw.s.b.z") in field_edges(store)
    calls.clear()
    monkeypatch.setattr(cache, "analyser_version", lambda: b"a later one")
    build(store, 3, columns=("x", "z"))
    assert calls.count("analyse") == 2


def test_an_analysis_notes_every_question_that_a_catalog_can_be_asked():
    asking = {name for name in vars(Catalog) if not name.startswith(("_", "add"))} | {"__contains__"}
    assert asking <= set(vars(memory._Watched))


@pytest.mark.parametrize("damage", ["rows", "file", "code"])
def test_a_damaged_cache_changes_no_answer(store, damage, tmp_path):
    build(store, 0)
    with closing(sqlite3.connect(store.path / cache.FILE)) as db, db:
        for key, content in db.execute("SELECT key, content FROM answers").fetchall():
            edited = zlib.compress(zlib.decompress(content).replace(b"\x01y", b"\x01q").replace(b"as y", b"as q"))
            db.execute("UPDATE answers SET content = ? WHERE key = ?", (edited, key))
            if damage == "code":
                call = zlib.compress(f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode())
                db.execute("REPLACE INTO answers VALUES (?, ?, ?)", (key, call, cache._checksum(key, call)))
    if damage == "file":
        (store.path / cache.FILE).write_bytes(pickle.dumps("no database") * 100)
    build(store, 1)
    assert field_edges(store) == [("dw.s.a.x", "dw.s.b"), ("dw.s.a.x", "dw.s.b.x"), ("dw.s.b.x", "dw.s.c.y")]
    assert not (tmp_path / "ran").exists()


def test_the_cache_holds_no_literal_nothing_of_a_dry_run_and_nothing_after_a_tombstone(store, tmp_path):
    build(store, 0)
    store.ingest(target(tmp_path / "dry", model("tried", "select 1 as only_tried")), dry_run=True)
    kept = b"".join(kept_rows(store))
    assert [text in kept for text in (b"dw.s.a", b"hunter2", b"only_tried")] == [True, False, False]
    store.tombstone(store.edges().edges[0].id, agent="steward")
    assert not (store.path / cache.FILE).exists()


def test_what_builds_share_is_stored_once_and_outlasts_the_build_that_brought_it(store, tmp_path):
    first, second = build(store, 0), build(store, 1)
    with store._session() as session:
        stored = "SELECT count(*) FROM entries WHERE action = 'document' AND plain(name, content) LIKE '%A long text%'"
        assert session.log.db.execute(stored).fetchone() == (1,)
    store.retract(first, agent="steward")
    # A late catalog has the second build derived again, from the nodes that the first one held.
    late = catalog(tmp_path / "late", 1, a=["x"], other=["id"])
    store.ingest(late)
    alone = kg.open(tmp_path / "alone")
    alone.ingest(tmp_path / "d1", late)
    assert live_records(store) == live_records(alone)
    assert store.verify().ok
    store.retract(second, agent="steward")
    with store._graph() as graph:
        assert graph.all(ExpectedDerivation) == []


def test_a_catalog_that_repeats_its_tables_holds_them_once(store, tmp_path):
    tables = {f"table_{number}": [f"a_long_column_{n}" for n in range(10)] for number in range(12)}
    store.ingest([catalog(tmp_path / f"d{day}", day, **tables) for day in (0, 1)])
    assert journal_text(store).count(b"table_11") == 1


def test_a_catalog_has_only_the_builds_that_it_changes_derived_again(store, tmp_path, monkeypatch):
    store.ingest(catalog(tmp_path / "docs", 0, a=["x"]), [target(tmp_path / f"d{n}", *PROJECT, day=n) for n in (1, 9)])
    derived = set()

    def watched(family, context):
        derived.update(document.body["invocation"] for document in family)
        return derive(family, context)

    monkeypatch.setattr("kg.write.writer.derive", watched)
    store.ingest(catalog(tmp_path / "same", 0.5, a=["x"]))
    assert derived == {"same"}
    store.ingest(catalog(tmp_path / "wider", 8, a=["x", "z"]))
    assert derived == {"same", "wider", "d9"}
    assert ("dw.s.a.z", "dw.s.b.z") in field_edges(store)


def test_a_large_build_leaves_the_next_no_files_to_merge(store, monkeypatch, opening_anew):
    monkeypatch.setattr(writer, "_BULK_TRIPLES", 0)
    monkeypatch.setattr(indexing, "_SMALLEST_PART", 1)
    monkeypatch.setattr(embedded, "_SMALL_LOAD", 0)
    build(store, 1)
    before = embedded.table_sizes(store.path / INDEX)
    with closing(embedded.EmbeddedIndex(store.path / INDEX)) as index:
        index.finish_merges()
    assert embedded.table_sizes(store.path / INDEX) == before
    assert not store.verify().findings
