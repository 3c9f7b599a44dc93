"""The write path, and what the store survives."""

import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

import kg
from kg.index.embedded import EmbeddedIndex
from kg.write import spool, writer
from tests.support import feed, job, pairs, stored_bytes, table, write_events

NO_SANDBOX = """
@prefix lin: <urn:lineage-kg:ns#> . @prefix sh: <http://www.w3.org/ns/shacl#> .
<urn:team:NoSandbox> a sh:NodeShape ; lin:rule "no-sandbox" ; sh:targetClass lin:DatasetReference ;
    sh:property [ sh:path lin:namespace ; sh:not [ sh:hasValue "sandbox" ] ; sh:message "Not from the sandbox." ] .
"""
# Commits of a few events each, so that a short ingest has many moments at which to die.
INGEST = """
import sys, kg
from kg.write import spool
from kg.write import writer
spool._BYTES_PER_BATCH, writer._BULK_TRIPLES = 1500, 300
print(flush=True)
kg.open(sys.argv[1]).ingest(sys.argv[2])
"""
ON_A_SMALL_DISK = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
from kg.cli import main
main()
"""


def many(prefix, number):
    return [
        event for n in range(number) for event in job(f"{prefix}{n}", 2 * n, [f"{prefix}{n}"], [f"{prefix}{n + 1}"])
    ]


def ingesting(store, path):
    process = subprocess.Popen([sys.executable, "-c", INGEST, store.path, path], stdout=subprocess.PIPE)
    with process.stdout:
        process.stdout.readline()
    return process


def tamper(store, *statements):
    with closing(sqlite3.connect(store.path / "journal.sqlite")) as db, db:
        for statement in statements:
            db.execute(statement)


def test_a_dry_run_counts_and_writes_nothing(store):
    assert (feed(store, many("a", 2), dry_run=True).accepted, store.path.exists()) == (4, False)
    feed(store, many("a", 1))
    before = store.history()
    result = feed(store, many("a", 2), dry_run=True)
    assert (result.accepted, result.duplicates, result.ingest, store.history()) == (2, 2, None, before)


def test_repeating_an_ingest_writes_nothing(store):
    feed(store, many("a", 2))
    before = store.history()
    assert (feed(store, many("a", 2)).duplicates, store.history()) == (4, before)


def test_strict_refuses_on_warnings(store, run, tmp_path):
    result = run("ingest", write_events(tmp_path / "events.jsonl", many("a", 1)), "--strict", "--json")
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["accepted"], answer["rejected"]) == (1, 0, 2)
    assert store.runs().runs == ()


def test_a_warning_that_a_later_commit_of_the_same_ingest_lifts_is_not_reported(store, monkeypatch):
    monkeypatch.setattr(spool, "_BYTES_PER_BATCH", 1)
    result = feed(store, job("reads", 5, ["b"], ["c"]), job("writes", 0, ["a"], ["b"]))
    assert [finding.label for finding in result.findings if finding.rule == "boundary-cause"] == ["a"]


def test_the_gate_refuses_only_the_run_that_breaks_a_teams_shapes(store, run, tmp_path):
    (tmp_path / "team.ttl").write_text(NO_SANDBOX)
    assert run.json("shapes", "--add", tmp_path / "team.ttl")["shapes"] == ["team.ttl"]
    bad = job("bad", 0, [table("t", "sandbox")], ["b"])
    result = store.ingest(write_events(tmp_path / "events.jsonl", many("a", 2), bad, many("z", 1)))
    assert (result.accepted, result.rejected) == (6, 2)
    assert [finding.rule for finding in result.findings if finding.severity == "violation"] == ["no-sandbox"]

    store.shapes(remove="team.ttl")
    feed(store, bad)
    refused = run("shapes", "--add", tmp_path / "team.ttl")
    assert (refused.exit_code, store.shapes().shapes) == (1, ())


@pytest.mark.parametrize("harm", ["removed", "emptied", "garbled", "behind"])
def test_a_lost_or_damaged_index_is_rebuilt_by_itself(store, tmp_path, harm):
    index = store.path / "index.oxigraph"
    feed(store, many("a", 2))
    shutil.copytree(index, tmp_path / "old")
    feed(store, many("b", 2))
    store.retract(store.edges().edges[0].id, agent="data steward")
    expected = store.export()
    if harm in ("removed", "behind"):
        shutil.rmtree(index)
    if harm == "behind":
        shutil.copytree(tmp_path / "old", index)
    for path in index.glob({"emptied": "*", "garbled": "*.sst"}.get(harm, "none")):
        path.write_bytes(b"" if harm == "emptied" else path.read_bytes()[::-1])
    assert store.export() == expected


@pytest.mark.parametrize(
    ("statements", "named"),
    [
        (["UPDATE entries SET content = replace(content, 'lineage-kg', 'other') WHERE seq = 9"], "entry 9"),
        (["DELETE FROM entries WHERE seq = 9"], "entry 9"),
        (["UPDATE entries SET content = NULL WHERE seq = 9"], "entry 9"),
        (
            [
                "UPDATE entries SET seq = -1 WHERE seq = 9",
                "UPDATE entries SET seq = 9 WHERE seq = 10",
                "UPDATE entries SET seq = 10 WHERE seq = -1",
            ],
            "entry 9",
        ),
        (["INSERT INTO removals VALUES (9, 10)"], "entry 10"),
        (["DELETE FROM ingested WHERE seq = 2"], "entry 2"),
        (["UPDATE commits SET recorded_at = '2001-01-01T00:00:00.000000+00:00'"], "commits table"),
        (["DELETE FROM entries WHERE seq > (SELECT min(seq) FROM commits)"], "is missing"),
    ],
)
def test_a_changed_removed_or_reordered_entry_is_named(store, run, statements, named):
    feed(store, many("a", 2))
    feed(store, many("b", 1))
    assert run("verify").exit_code == 0
    tamper(store, *statements)
    result = run("verify")
    assert result.exit_code == 1
    assert named in result.stdout


def test_a_head_kept_elsewhere_shows_a_journal_that_was_rolled_back(store, tmp_path):
    feed(store, many("a", 1))
    early = store.backup(tmp_path / "backup").head
    feed(store, many("b", 1))
    assert store.verify(head=early).ok
    restored = kg.open(tmp_path / "backup")
    assert (restored.verify().ok, pairs(restored.edges().edges)) == (True, [("a0", "a1")])
    assert [finding.rule for finding in restored.verify(head=store.history().head).findings] == ["journal-head"]
    with pytest.raises(kg.KgError, match="exists"):
        store.backup(tmp_path / "backup")


def test_an_edited_index_fails_verification_until_it_is_rebuilt(store, run):
    feed(store, many("a", 1))
    with closing(EmbeddedIndex(store.path / "index.oxigraph")) as index:
        index.oxigraph.update("INSERT DATA { <urn:forged> <urn:p> 1 }")
    assert [(f.rule, f.focus) for f in store.verify().findings] == [("index-matches-journal", "urn:forged")]
    assert (run("rebuild").exit_code, run("verify").exit_code) == (0, 0)


def test_a_store_of_a_newer_format_is_refused_untouched(store, run, tmp_path):
    feed(store, many("a", 1))
    tamper(store, "PRAGMA user_version = 3")
    before = stored_bytes(store)
    for arguments in (["runs"], ["rebuild"], ["ingest", write_events(tmp_path / "new.jsonl", many("b", 1))]):
        result = run(*arguments)
        assert (result.exit_code, "has format 3" in result.stderr) == (2, True)
    assert stored_bytes(store) == before


@pytest.mark.parametrize("seed", range(3))
def test_an_ingest_that_is_killed_leaves_a_store_that_opens_and_can_be_finished(store, tmp_path, seed):
    path = write_events(tmp_path / "events.jsonl", many("a", 12))
    process = ingesting(store, path)
    while process.poll() is None and not (store.path / "index.oxigraph").exists():
        time.sleep(0.005)
    time.sleep(random.Random(seed).uniform(0, 0.6))
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert store.verify().ok
    assert store.ingest(path).rejected == 0
    undisturbed = kg.open(tmp_path / "undisturbed")
    undisturbed.ingest(path)
    assert (store.edges(), store.runs()) == (undisturbed.edges(), undisturbed.runs())


def test_a_crash_between_a_bulk_load_and_its_position_counts_nothing_twice(store, monkeypatch):
    feed(store, job("one", 0, ["a"], ["b"]), job("two", 5, ["a"], ["b"]))
    with monkeypatch.context() as patch:
        patch.setattr(writer, "_BULK_TRIPLES", 0)
        patch.setattr(EmbeddedIndex, "apply", lambda *_, **__: sys.exit())
        with pytest.raises(SystemExit):
            feed(store, job("three", 9, ["a"], ["b"]), job("two", 7, ["a"], ["b"], "FAIL"))
    assert ([edge.seen for edge in store.trace("b").edges], store.verify().ok) == ([2], True)


def test_two_ingests_at_once_both_land_and_a_question_sees_whole_commits(store, tmp_path):
    feed(store, many("z", 1))
    processes = [ingesting(store, write_events(tmp_path / f"{name}.jsonl", many(name, 6))) for name in "ab"]
    while any(process.poll() is None for process in processes):
        [(runs, edges)] = store.query(
            "SELECT (COUNT(?r) AS ?runs) (COUNT(?e) AS ?edges) { { ?r a lin:Run } UNION { ?e lin:hop ?h } }"
        ).rows
        assert runs == edges
        time.sleep(0.05)
    assert ([process.returncode for process in processes], len(store.edges().edges)) == ([0, 0], 13)


@pytest.mark.skipif(os.name != "posix", reason="it needs a limit on file size")
def test_a_full_disk_gives_a_clear_error_and_loses_nothing(store):
    feed(store, many("a", 1))
    events = write_events(store.path.parent / "large.jsonl", many("b", 80))
    command = [sys.executable, "-c", ON_A_SMALL_DISK, "ingest", events, "--store", store.path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert "cannot be used" in result.stderr
    assert (store.verify().ok, pairs(store.edges().edges)) == (True, [("a0", "a1")])


def test_a_folder_that_cannot_be_written_refuses_a_write_and_still_answers(store, run, tmp_path, monkeypatch):
    feed(store, many("a", 1))
    before = stored_bytes(store)

    # Permissions do not hold for root, so the refusals are those that the system would give.
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("filelock.FileLock.acquire", refuse)
    monkeypatch.setattr(os, "access", lambda path, mode: path != store.path)
    result = run("ingest", write_events(tmp_path / "new.jsonl", many("b", 1)))
    assert (result.exit_code, "Permission denied" in result.stderr) == (2, True)
    assert (store.depends("a1", "a0").verdict, stored_bytes(store)) == ("yes", before)
