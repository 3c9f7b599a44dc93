"""Events as people save them, and input that is broken."""

import gzip
import json

import pytest

from kg.sources import jsonstream
from tests.support import event, job, pairs, stored_bytes, table, write_events

pytestmark = pytest.mark.held

EVENTS = [*job("one", 0, ["ä"], ["b"]), *job("two", 5, ["b"], ["c"])]
LINES = [json.dumps(item, ensure_ascii=False) for item in EVENTS]
CLEAN = "\n".join(LINES) + "\n"
SAVED = {
    "lines": CLEAN.encode(),
    "no final newline": CLEAN.strip().encode(),
    "blank lines and CRLF": CLEAN.replace("\n", "\r\n\r\n").encode(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "files with a BOM, joined": b"".join(f"{line}\n".encode("utf-8-sig") for line in LINES),
    "UTF-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "array": json.dumps(EVENTS).encode(),
    "indented array": json.dumps(EVENTS, indent=2).encode(),
    "an array on each line": f"[{LINES[0]},{LINES[1]}]\n[{LINES[2]},{LINES[3]}]\n".encode(),
    "indented objects": "\n".join(json.dumps(item, indent=2) for item in EVENTS).encode(),
    "console log": "".join(
        f'[2026-03-01 10:00] {{task.py:7}} INFO - config {{"a": 1}}\n[2026-03-01] {{console.py:44}} INFO - {line}\n'
        for line in LINES
    ).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_events(store, tmp_path, form):
    (tmp_path / "saved").write_bytes(SAVED[form])
    result = store.ingest(tmp_path / "saved")
    assert (result.accepted, result.rejected) == (4, 0)
    assert store.ingest(write_events(tmp_path / "clean.jsonl", EVENTS)).duplicates == 4


def test_events_that_straddle_the_readers_buffer_are_whole(store, tmp_path, monkeypatch):
    monkeypatch.setattr(jsonstream, "_CHUNK", 1)
    monkeypatch.setattr(jsonstream, "_LOOKAHEAD", 61)
    for number, form in enumerate(["lines", "indented array", "console log"]):
        (tmp_path / "saved").write_bytes(SAVED[form])
        result = store.ingest(tmp_path / "saved")
        assert (result.duplicates if number else result.accepted, result.rejected) == (4, 0)


def test_standard_input_may_be_gzipped(run):
    assert json.loads(run("ingest", "-", "--json", input=SAVED["gzip"]).stdout)["accepted"] == 4


def test_a_folder_is_read_recursively_and_strangers_are_counted(store, tmp_path):
    folder = tmp_path / "in" / "deeper"
    folder.mkdir(parents=True)
    for number, line in enumerate(LINES):
        (folder / f"{number}.json").write_text(line, encoding="utf-8")
    strangers = {"a.png": b"\x89PNG\0\0", "empty": b"", "package.json": b'{"name": "x"}', "notes.txt": b"hello"}
    for name, content in {**strangers, "README.md": json.dumps(event("START", "example", 0)).encode()}.items():
        (folder.parent / name).write_bytes(content)
    result = store.ingest(folder.parent)
    assert (result.accepted, result.rejected, len(result.skipped)) == (4, 0, 5)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (LINES[0][:100], "cut short"),
        (LINES[0][: LINES[0].index('"run"') + 6], "cut short"),
        (LINES[0].replace('"producer"', "producer"), "malformed at line 2"),
        ("not json", "not JSON"),
        ('{"hello": 1}', "no OpenLineage event"),
        (json.dumps({**EVENTS[0], "run": {}}), "run.runId is missing"),
        (json.dumps({**EVENTS[0], "eventTime": "yesterday"}), "eventTime is not"),
        (json.dumps({**EVENTS[0], "eventTime": 5}), "eventTime is not"),
        (json.dumps({**EVENTS[0], "eventType": "DONE"}), "eventType is none of"),
        (json.dumps({**EVENTS[0], "inputs": [{"name": "a"}]}), "inputs[0].namespace is missing"),
        (json.dumps({**EVENTS[0], "outputs": "b"}), "outputs is not a list"),
        (json.dumps({**EVENTS[0], "job": 3}), "job is not an object"),
        (LINES[0][:-1] + ', "x": ' + "[" * 200 + "]" * 200 + "}", "nested deeper"),
        (LINES[0][:-1] + ', "x": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested deeper"),
        (LINES[1].encode("cp1252").decode(errors="surrogateescape"), "not UTF-8"),
    ],
    ids=range(15),
)
def test_a_bad_line_is_set_aside_and_the_good_ones_land(store, run, tmp_path, bad, cause):
    path = tmp_path / "events.jsonl"
    path.write_bytes("\n".join([LINES[0], bad, *LINES[1:]]).encode(errors="surrogateescape"))
    result = run("ingest", path, "--json")
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["accepted"], answer["rejected"]) == (1, 4, 1)
    [refusal] = [finding for finding in answer["findings"] if finding["severity"] == "violation"]
    assert (refusal["source"], refusal["line"]) == (str(path), 2)
    assert cause in refusal["message"]
    assert [finding.line for finding in store.history().writes[0].set_aside] == [2]


def test_an_event_past_the_size_limit_costs_only_itself(store, tmp_path, monkeypatch):
    monkeypatch.setattr(jsonstream, "MAX_SIZE", 300_000)
    result = store.ingest(write_events(tmp_path / "events.jsonl", {**EVENTS[0], "x": "y" * 2_000_000}, EVENTS))
    assert (result.accepted, result.rejected) == (4, 1)
    assert "larger than the limit" in result.findings[0].message


@pytest.mark.held(False)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(EVENTS[1], indent=2)[:300].encode(), "cut short"),
        (b'{"even', "cut short"),
        (b"", "empty"),
        (b" \n", "empty"),
        (bytes(range(256)) * 4, "binary"),
        (b"hello\nworld\n", "no OpenLineage event"),
        (SAVED["gzip"][:40], "cannot be read"),
    ],
)
def test_an_unreadable_file_gets_one_message_and_changes_nothing(store, run, tmp_path, content, cause):
    (tmp_path / "bad").write_bytes(content)
    assert run("ingest", tmp_path / "bad").exit_code == 1
    assert not store.path.exists()
    store.ingest(write_events(tmp_path / "good.jsonl", EVENTS))
    before = stored_bytes(store)
    result = run("ingest", tmp_path / "bad")
    assert result.exit_code == 1
    assert result.stderr.count(cause) == result.stderr.count(str(tmp_path / "bad")) == 1
    assert stored_bytes(store) == before


@pytest.mark.held(False)
def test_a_missing_path_stops_the_command_before_anything_lands(store, run, tmp_path):
    result = run("ingest", write_events(tmp_path / "good.jsonl", EVENTS), tmp_path / "absent")
    assert (result.exit_code, result.stderr) == (2, f"Error: {tmp_path / 'absent'}: no such file or folder\n")
    assert not store.path.exists()


def test_a_namespace_is_supplied_only_where_none_is_named(store, tmp_path):
    path = write_events(tmp_path / "events.jsonl", job("j", 0, [{"name": "a"}], [table("b")]))
    assert store.ingest(path, namespace="given").rejected == 0
    assert [(dataset.namespace, dataset.name) for dataset in store.datasets().datasets] == [("given", "a"), ("db", "b")]


def test_odd_numbers_and_broken_surrogates_in_unread_places_cost_nothing(store, tmp_path):
    odd = {**EVENTS[1], "extra": [2**70, float("nan"), "\ud83d"]}
    assert store.ingest(write_events(tmp_path / "events.jsonl", odd)).rejected == 0
    assert pairs(store.edges().edges) == [("ä", "b")]
