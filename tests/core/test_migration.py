"""A store of an earlier release is derived again. `outdated/make_store.py` shows what the store here holds."""

import lzma
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import kg
from kg.journal import derivation, formats, tables
from kg.journal.log import Action, Log
from kg.model.times import now
from kg.rdf.terms import term
from kg.write import migration, rederivation, writer
from tests.promises.doors import kept_ids, kept_store, served
from tests.support import Command, feed, job

TEAM_SHAPE = """@prefix sh: <http://www.w3.org/ns/shacl#> .
<urn:team:no-report> a sh:NodeShape ; sh:targetSubjectsOf <{0}affects> ;
    sh:property [ sh:path ( <{0}affects> <{0}name> ) ; sh:not [ sh:hasValue "report" ] ;
        sh:message "Not the report." ] .
"""


def unpacked(folder):
    folder.mkdir()
    packed = Path(__file__).parent / "outdated" / "journal.sqlite.xz"
    (folder / "journal.sqlite").write_bytes(lzma.decompress(packed.read_bytes()))
    return kg.open(folder)


@pytest.fixture
def old(tmp_path):
    return unpacked(tmp_path / "old")


def journal(store):
    return closing(Log(store.path / "journal.sqlite"))


def written(store):
    rows = store.query("SELECT ?name { ?write lin:affects/lin:name ?name }").rows
    return sorted(row[0].value for row in rows)


def edge_ids(store):
    return {(edge.source.name, edge.target.name): edge.id for edge in store.edges().edges}


def migrations(store):
    return [write for write in store.history().writes if write.id.startswith("migration-")]


def test_it_gains_the_effects_once_and_keeps_its_head(old, capsys):
    with journal(old) as log:
        head, before = log.head.digest, now()
    assert old.depends("report", "old").verdict == "unknown"
    assert old.depends("report", "new").verdict == "yes"
    assert capsys.readouterr().err.count("migrating the store") == 1
    assert old.as_of(before).depends("report", "old").verdict == "yes"
    assert [(write.id, write.set_aside) for write in migrations(old)] == [("migration-2", ())]
    assert old.verify(head=head).ok
    assert old.validate().conforms
    assert old.history().head == old.verify().head != head
    assert capsys.readouterr().err == ""


def test_a_wrong_edge_is_retracted_with_its_cause_and_other_ids_stay(old):
    earlier = edge_ids(old.as_of(now()))
    wrong = old.explain(earlier.pop(("ledger", "balance")))
    assert wrong.status == "retracted"
    assert any("migration" in (step.reason or "") and "conflict" in step.reason for step in wrong.history)
    assert old.depends("balance", "ledger").verdict == "unknown"
    assert "confirmed" in [step.state for step in old.explain(earlier.pop(("rates", "prices"))).history]
    assert earlier.items() <= edge_ids(old).items()
    assert ("stray", "report") not in edge_ids(old)


def test_it_cannot_be_retracted(old):
    with pytest.raises(kg.KgError, match="cannot be taken back"):
        old.retract("migration-2", agent="Data steward", reason="no")


def test_a_new_store_needs_none(store, capsys):
    feed(store, job("load", 0, ["a"], ["b"]))
    assert (migrations(store), capsys.readouterr().err) == ([], "")


@pytest.mark.parametrize("step", ["kg.journal.log.Log.commit", "kg.write.writer.Writer.update_index"])
def test_it_goes_on_after_an_interruption_at_every_commit(old, tmp_path, monkeypatch, step):
    whole = unpacked(tmp_path / "whole")
    expected = written(whole), edge_ids(whole)
    monkeypatch.setattr(rederivation, "_BYTES_PER_BATCH", 1)
    real, calls = Log.commit if step.endswith("commit") else writer.Writer.update_index, []

    def every_other_time(*arguments):
        calls.append(None)
        if len(calls) % 2:
            raise KeyboardInterrupt
        real(*arguments)

    monkeypatch.setattr(step, every_other_time)
    for _ in range(20):
        try:
            old.runs()
            break
        except KeyboardInterrupt:
            continue
    assert len(calls) > 6
    assert (written(old), edge_ids(old)) == expected
    assert len(migrations(old)) == 1
    assert old.verify().ok


def test_a_refused_family_keeps_its_records_until_the_shape_goes(old):
    with journal(old) as log:
        tables.mend(log)
        with log.transaction() as moment:
            log.append(Action.SHAPES, "team.ttl", TEAM_SHAPE.format(term("lin:name")[1:-5]))
            log.commit("shapes", moment)
    result = Command(old)("runs")
    assert (result.exit_code, "Not the report." in result.stderr) == (0, True)
    assert ("stage", "report") in edge_ids(old)
    assert ("stage" in written(old), "report" in written(old)) == (True, False)
    assert [finding.source for finding in migrations(old)[0].set_aside] == ["events.jsonl"]
    assert Command(old)("runs").stderr == ""
    old.shapes(remove="team.ttl")
    assert "report" in written(old)


def test_a_document_that_breaks_the_derivation_does_not_lock_the_store(old, monkeypatch):
    real = writer.derive
    monkeypatch.setattr(
        writer, "derive", lambda docs, more: 1 / 0 if "run:report" in docs[0].keys else real(docs, more)
    )
    assert [finding.rule for finding in migrations(old)[0].set_aside] == ["internal-error"]
    assert ("stage", "report") in edge_ids(old)


def test_a_read_only_folder_answers_with_the_effects_and_its_own_head(old, monkeypatch):
    stored = (old.path / "journal.sqlite").read_bytes()
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert "stage" in written(old)
    with journal(old) as log:
        assert old.verify().head == log.head.digest
    assert [path.read_bytes() for path in old.path.iterdir()] == [stored]


def test_the_old_table_of_records_is_verified_where_it_cannot_be_replaced(old, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert old.verify().ok
    with closing(sqlite3.connect(old.path / "journal.sqlite")) as db, db:
        db.execute("UPDATE records SET removed = added + 1 WHERE added = (SELECT min(added) FROM records)")
    assert [finding.rule for finding in old.verify().findings] == ["journal-tables"]


def test_a_journal_that_was_tampered_with_is_left_as_it_is(old):
    with closing(sqlite3.connect(old.path / "journal.sqlite")) as db, db:
        db.execute("UPDATE entries SET content = '{' WHERE seq = 1")
    stored = (old.path / "journal.sqlite").read_bytes()
    assert not old.verify().ok
    with pytest.raises(kg.KgError, match="until it is migrated"):
        feed(old, job("more", 0, ["a"], ["b"]))
    assert (old.path / "journal.sqlite").read_bytes() == stored


@pytest.mark.parametrize("lost", ["claims", "records"])
def test_a_table_that_was_lost_does_not_stop_it(old, lost):
    with closing(sqlite3.connect(old.path / "journal.sqlite")) as db:
        db.execute(f"DROP TABLE {lost}")
    assert (old.depends("report", "new").verdict, old.verify().ok) == ("yes", True)


def edit(store, script):
    with closing(sqlite3.connect(store.path / "journal.sqlite")) as db:
        db.executescript(script)
        return list(db.iterdump())


def test_a_stray_table_with_a_name_of_format_2_is_named_and_nothing_is_lost(old):
    made = re.compile(r"^CREATE (?:TABLE|VIEW|INDEX) (\w+)", re.MULTILINE)
    names = set(made.findall(formats.SCHEMA)) - set(made.findall("\n".join(edit(old, ""))))
    assert len(names) > 3
    for name in sorted(names):
        before = edit(old, f"CREATE TABLE {name} (a); INSERT INTO {name} VALUES ('mine')")
        with pytest.raises(kg.StoreError, match=f"cannot be migrated: .*{name}.* Move it out"):
            old.edges()
        assert edit(old, "") == before
        edit(old, f"DROP TABLE {name}")
    assert old.verify().ok


def test_any_other_stray_table_stays_and_is_not_said_to_be_mended(old, capsys):
    edit(old, "CREATE TABLE notes (a); INSERT INTO notes VALUES ('mine')")
    assert (old.depends("report", "new").verdict, old.rebuild().mended) == ("yes", ())
    assert "Mended" not in capsys.readouterr().err
    assert ["notes is a stray one" in finding.message for finding in old.verify().findings] == [True]
    with journal(old) as log:
        assert log.db.execute("SELECT a FROM notes").fetchall() == [("mine",)]


def test_a_view_that_someone_added_is_dropped_and_named(old, capsys):
    edit(old, "CREATE VIEW mine AS SELECT iri FROM records; CREATE VIEW broken AS SELECT * FROM nowhere")
    assert (old.depends("report", "new").verdict, old.verify().ok) == ("yes", True)
    assert "broken, mine. Mended" in capsys.readouterr().err


def test_later_rules_migrate_again_and_earlier_ones_are_refused(old, monkeypatch):
    expected = edge_ids(old)
    with journal(old) as log:
        assert log.db.execute("PRAGMA user_version").fetchone() == (2,)
    with monkeypatch.context() as patch:
        for module in (derivation, migration, rederivation):
            patch.setattr(module, "DERIVATION", 3)
        assert [write.id for write in migrations(old)] == ["migration-2", "migration-3"]
        assert edge_ids(old) == expected
    with pytest.raises(kg.KgError, match="derived by a later release"):
        old.runs()


def test_the_server_migrates_the_kept_store_before_it_listens(tmp_path):
    store = kg.open(kept_store(tmp_path / "store"))
    with served(store.path), journal(store) as log:
        assert not derivation.Derivation(log.db).is_due
    assert migrations(store)[0].set_aside == ()
    assert written(store)
    assert kept_ids()["current"].keys() <= {edge.id for edge in store.edges().edges}
