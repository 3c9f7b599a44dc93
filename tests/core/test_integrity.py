"""What is changed by hand or lost in a store is found, and nothing is deleted because of it."""

import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

import kg
from kg.index.embedded import EmbeddedIndex
from kg.journal import clock, tables, verification
from kg.journal.inbox import Inbox
from kg.journal.log import Log
from kg.model.times import now
from kg.storage import session as sessions
from tests.core.test_store import many, tamper
from tests.promises.doors import kept_store
from tests.support import feed, job, pairs, raw_bytes, stored_bytes, write_events

STEWARD = {"agent": "Data steward"}


@pytest.fixture(scope="module")
def lived_in(tmp_path_factory):
    """A store with late evidence, decisions, an erasure and a retracted ingest. Tests must not write to it."""
    store = kg.open(tmp_path_factory.mktemp("lived-in") / "store")
    feed(store, many("a", 3))
    store.retract(feed(store, many("b", 1)).ingest, **STEWARD)
    first, second, _ = store.edges().edges
    store.retract(first.id, **STEWARD)
    store.tombstone(second.id, **STEWARD)
    feed(store, job("late", 9, ["x"], ["y"]))
    with sessions.opened(store.path, write=True) as session, session.log.transaction() as moment:
        session.log.db.execute("INSERT INTO outdated SELECT digest, 2 FROM documents")
        session.log.commit("refused-in-a-migration", moment)
    assert store.verify().ok
    return store


@pytest.fixture
def copy(lived_in, store):
    shutil.copytree(lived_in.path, store.path)
    return store


def edits(db):
    """For every table and column there is: a row deleted, a value changed, and a value's type changed."""
    for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
        key = ", ".join(columns[:2])
        one = f"WHERE {columns[0]} = (SELECT max({columns[0]}) FROM {table})"
        yield table, f"DELETE FROM {table} {one}"
        for column in columns:
            changed = f"iif(typeof({column}) IN ('integer', 'null'), ifnull({column}, 0) - 100000, {column} || 'x')"
            yield table, f"UPDATE {table} SET {column} = {changed} {one}"
            if db.execute(f"SELECT typeof({column}) FROM {table} {one} ORDER BY {key}").fetchone() == ("text",):
                yield table, f"UPDATE {table} SET {column} = CAST({column} AS BLOB) {one}"
    yield "barred", "INSERT INTO barred VALUES ('urn:other')"
    yield "vouchers", "INSERT INTO vouchers SELECT 999, max(added) FROM records"
    yield "keys", "INSERT INTO keys SELECT 'run:other', max(seq) FROM documents"
    yield "removals", "INSERT INTO removals SELECT min(added), max(added) FROM records WHERE removed IS NULL"
    yield "entries", "UPDATE entries SET content = '' WHERE content IS NULL"
    yield "schema", "CREATE TRIGGER lose AFTER INSERT ON vouchers BEGIN DELETE FROM barred; END"
    yield "schema", "DROP INDEX rare_entries"
    yield "schema", "DROP TABLE vouchers"
    yield "schema", "DROP VIEW records"
    yield "schema", "PRAGMA user_version = 1"


def rows(db):
    names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    return {name: set(db.execute(f"SELECT * FROM {name}")) for name in names}


def test_every_edit_of_the_journal_is_found_and_all_but_the_entries_are_derived_again(lived_in):
    with closing(Log(lived_in.path / "journal.sqlite")) as whole:
        tried = list(edits(whole.db))
        assert {table for table, _ in tried} >= {
            "vouchers",
            "families",
            "removals",
            "ingested",
            "outdated",
            "derivation",
            "commits",
        }
        for table, statement in tried:
            with closing(Log()) as log:
                log.copy_from(whole)
                assert log.db.execute(statement).rowcount != 0, statement
                assert verification.check(log), statement
                if table != "entries":
                    tables.mend(log)
                    assert (verification.check(log), rows(log.db)) == ([], rows(whole.db)), statement


def test_rebuild_mends_a_table_and_leaves_a_broken_chain_alone(copy, run):
    tamper(copy, "DELETE FROM vouchers")
    assert {finding.rule for finding in copy.verify().findings} == {"journal-tables"}
    assert (copy.rebuild().mended, copy.verify().ok) == (("vouchers",), True)
    tamper(copy, "UPDATE entries SET content = 'x' WHERE seq = 9")
    before = raw_bytes(copy)
    assert (run("rebuild").exit_code, raw_bytes(copy)) == (2, before)


@pytest.mark.parametrize("edit", ["DROP TABLE ingested", "DROP VIEW documents"])
def test_rebuild_brings_back_the_look_up_of_documents(store, edit):
    feed(store, many("a", 1))
    tamper(store, edit)
    assert (store.verify().ok, store.rebuild().mended, store.verify().ok) == (False, (edit.split()[-1],), True)


def test_a_later_commit_does_not_make_an_edit_good(copy):
    tamper(copy, "DELETE FROM families WHERE name = 'run:late'")
    feed(copy, many("c", 1))
    assert not copy.verify().ok


def test_the_releases_tables_are_what_its_entries_give(tmp_path):
    with closing(Log(kept_store(tmp_path / "kept") / "journal.sqlite")) as log:
        assert (log.format, verification.check(log)) == (1, [])


def test_a_named_graph_in_the_index_is_found(copy):
    with closing(EmbeddedIndex(copy.path / "index.oxigraph")) as index:
        index.oxigraph.update("INSERT DATA { GRAPH <urn:g> { <urn:forged> <urn:p> 1 } }")
    assert [finding.rule for finding in copy.verify().findings] == ["index-matches-journal"]


@pytest.mark.parametrize("harm", ["empty", "missing", "behind its index"])
def test_a_lost_journal_is_refused_and_nothing_is_deleted(store, run, tmp_path, harm):
    journal = store.path / "journal.sqlite"
    feed(store, many("a", 1))
    older = journal.read_bytes()
    feed(store, many("b", 1))
    newest = journal.read_bytes()
    journal.unlink() if harm == "missing" else journal.write_bytes(b"" if harm == "empty" else older)
    before, more = stored_bytes(store), write_events(tmp_path / "more.jsonl", many("c", 1))
    for command in (["edges"], ["history"], ["verify"], ["rebuild"], ["ingest", more], ["backup", tmp_path / "b"]):
        result = run(*command)
        assert result.exit_code != 0, command
        assert f"is {harm}" in result.output
        assert "journal.sqlite back" in result.output
    assert stored_bytes(store) == before

    journal.write_bytes(newest)
    assert len(store.edges().edges) == 2
    journal.write_bytes(older)
    shutil.move(store.path / "index.oxigraph", tmp_path)
    assert pairs(store.edges().edges) == [("a0", "a1")]


@pytest.mark.parametrize("edit", ["UPDATE entries SET content = 'x' WHERE seq = 9", "DELETE FROM barred"])
def test_a_backup_that_does_not_verify_is_not_kept(copy, tmp_path, edit):
    tamper(copy, edit)
    with pytest.raises(kg.KgError, match="does not verify"):
        copy.backup(tmp_path / "backups" / "monday")
    assert list((tmp_path / "backups").iterdir()) == []


def test_verify_goes_on_from_the_last_head_that_passed(copy, run):
    head = copy.verify().head
    feed(copy, job("late", 9, ["x"], ["y"], "FAIL"), many("c", 2))
    copy.tombstone(copy.edges(run="c0").edges[0].id, **STEWARD)
    resumed = run.json("verify", "--resume")
    assert (resumed["ok"], resumed["since"], copy.verify(resume=True).since) == (True, head, resumed["head"])

    tamper(copy, "UPDATE entries SET content = content || ' ' WHERE seq = 9")
    assert copy.verify(resume=True, head=head).ok
    assert not copy.verify().ok
    assert not copy.verify(resume=True).ok


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE entries SET content = 'x' WHERE seq = (SELECT max(added) FROM records)",
        "DELETE FROM families WHERE name = 'run:c0'",
        "UPDATE ingested SET ingest = 'x' WHERE seq = (SELECT max(seq) FROM documents)",
        "DELETE WHERE { ?run <urn:lineage-kg:ns#state> ?state }",
    ],
)
def test_a_resumed_check_finds_what_is_wrong_after_its_head(copy, edit):
    feed(copy, many("c", 1))
    if "{" in edit:
        with closing(EmbeddedIndex(copy.path / "index.oxigraph")) as index:
            index.oxigraph.update(edit)
    else:
        tamper(copy, edit)
    result = copy.verify(resume=True)
    assert (result.ok, result.since is None) == (False, False)


def test_a_clock_that_jumps_either_way_is_announced_and_kept_in_the_history(store, run, monkeypatch, capsys):
    feed(store, many("a", 1))
    with monkeypatch.context() as patch:
        patch.setattr(clock, "_earlier", None)
        patch.setattr(clock, "now", lambda: now() + timedelta(days=365))
        feed(store, many("b", 1))
    assert "365 days" in capsys.readouterr().err
    feed(store, many("c", 1))
    assert "before the last commit" in capsys.readouterr().err
    assert "before the last commit" in run("edges", "--as-of", now().isoformat()).stderr
    assert [bool(write.clock_warning) for write in store.history().writes] == [False, True, True]
    assert "jumped forward" in run("history").stdout


def test_within_one_process_a_small_jump_is_told_from_a_pause(monkeypatch):
    clock.note_commit()
    assert clock.read(now() - timedelta(hours=1)).warning is None
    monkeypatch.setattr(clock, "now", lambda: now() + timedelta(hours=1))
    assert "jumped forward" in clock.read(now()).warning


def test_both_files_are_synced_as_sqlite_asks_for_a_power_cut(copy):
    with closing(Log(copy.path / "journal.sqlite")) as log, closing(Inbox(copy.path)) as inbox:
        for db in (log.db, inbox._db):
            assert [db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("synchronous", "fullfsync")] == [3, 1]


def test_one_tombstone_takes_many_ids_in_one_commit_or_none(store, run):
    feed(store, job("one", 0, ["a", "b", "c"], ["out"]))
    ids = [edge.id for edge in store.edges().edges]
    assert run("tombstone", ids[0], "urn:nothing", "--agent", "Data steward").exit_code == 2
    assert len(store.edges().edges) == 3
    assert run.json("tombstone", *ids[:2], "--agent", "Data steward")["ids"] == ids[:2]
    assert ([edge.id for edge in store.edges().edges], len(store.history().writes)) == (ids[2:], 2)
    assert store.retract(ids, **STEWARD).findings
    assert (len(store.edges().edges), store.verify().ok) == (1, True)


def test_all_decides_on_the_edge_in_every_run(store, run):
    feed(store, *(job(f"run{n}", 5 * n, ["a", "b"], ["out"]) for n in range(3)))
    of_a = [edge.id for edge in store.edges().edges if edge.source.name == "a"]
    store.retract(of_a[0], **STEWARD)
    assert store.confirm(of_a[1], all=True, **STEWARD).edges == 2
    assert run.json("tombstone", of_a[1], "--all", "--agent", "Data steward")["edges"] == 3
    assert {store.explain(edge).status for edge in of_a} == {"tombstoned"}
    assert pairs(store.edges().edges) == [("b", "out")] * 3
    assert store.retract(store.edges().edges[0].id, all=True, **STEWARD).edges == 3
    with closing(sqlite3.connect(store.path / "journal.sqlite")) as db:
        assert db.execute("SELECT count(*) FROM commits").fetchone() == (5,)
