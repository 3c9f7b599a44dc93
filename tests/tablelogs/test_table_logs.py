"""Each version in the log of a Delta or Iceberg table is a write with its effect."""

import json
import uuid

import pytest

from tests.support import feed, job, stored_bytes, table
from tests.tablelogs.support import commit, file, logged_writes, milliseconds, snapshot

pytestmark = pytest.mark.held


@pytest.fixture
def sales(tmp_path):
    return tmp_path.resolve() / "sales"


def effects(store, name):
    return [(write["target"]["snapshot"], write["effect"]) for write in store.writes(str(name)).to_json()["writes"]]


@pytest.mark.held(False)
def test_a_delta_log_gives_each_effect_and_no_value(store, sales):
    one, part = [file()], [file(day="CANARY-DAY")]
    commit(sales, 0, "CREATE TABLE")
    commit(sales, 1, "WRITE", one, parameters={"mode": "Append"}, userName="ana", userMetadata="CANARY-NOTE")
    commit(sales, 2, "WRITE", one, one, parameters={"mode": "Overwrite"})
    commit(sales, 3, "WRITE", one, one, parameters={"mode": "Overwrite", "predicate": "email = 'CANARY'"})
    commit(sales, 4, "OPTIMIZE", [file(changes=False)], [file(changes=False)])
    commit(sales, 5, "DELETE", (), one, parameters={"predicate": "[\"email = 'CANARY'\"]"})
    commit(sales, 6, "DELETE", (), one, parameters={"predicate": "[]"})
    commit(sales, 7, "RESTORE", one, one)
    commit(sales, 8, "WRITE", part, part, parameters={"mode": "Overwrite"})
    (sales / "_delta_log" / f"{4:020}.{6:020}.compacted.json").write_text(json.dumps({"add": file()}))
    done = store.ingest(sales)
    assert (done.accepted, done.rejected, len(done.skipped)) == (9, 0, 1)
    expected = ["replace", "append", "replace", "update", "update", "update", "replace", "unknown", "replace"]
    assert effects(store, sales) == list(zip("012345678", expected, strict=True))
    assert [write.certain for write in store.writes(str(sales)).writes] == [True] * 8 + [False]
    assert [(write.operation, write.account) for write in logged_writes(store)][:1] == [("write", "ana")]
    assert len(logged_writes(store)) == 7
    assert b"CANARY" not in stored_bytes(store)
    assert store.ingest(sales).accepted == 0


def test_a_commit_that_lost_its_files_is_not_taken_for_upkeep(store, sales):
    store.ingest(commit(sales, 1, "DELETE"))
    assert (effects(store, sales), len(logged_writes(store))) == ([("1", "unknown")], 1)


@pytest.mark.held(False)
def test_an_iceberg_log_gives_the_snapshots_that_the_table_has_had(store, tmp_path):
    big = 2**62 + 1
    snapshots = [
        snapshot(big, None, 1, "append", 1, 1),
        # A delete of one row rewrites the only file, and the other rows stay.
        snapshot(2, big, 2, "overwrite", 1, 1),
        snapshot(3, 2, 3, "replace", 1, 1),
        snapshot(4, 3, 4, "delete", 0, 0),
        snapshot(99, 3, 5, "append", 2, 1),
    ]
    log = [*snapshots[:4], {"snapshot-id": 3, "timestamp-ms": milliseconds(6)}]
    metadata = {"location": "s3a://lake/shop/stock/", "last-column-id": 1, "current-snapshot-id": 3}
    (path := tmp_path / "v6.metadata.json").write_text(
        json.dumps(metadata | {"snapshots": snapshots, "snapshot-log": log})
    )
    assert store.ingest(path).rejected == 0
    told = [(str(big), "append"), ("2", "update"), ("3", "update"), ("4", "replace"), ("3", "unknown")]
    assert effects(store, "shop/stock") == told
    assert [write.operation for write in logged_writes(store)] == ["append", "overwrite", "delete", "rollback"]
    assert logged_writes(store)[0].logged_target.namespace == "s3://lake"
    assert b"CANARY" not in stored_bytes(store)


@pytest.mark.parametrize("log_first", [True, False])
def test_a_version_that_names_its_run_gives_that_attempt_its_snapshot_and_effect(store, sales, log_first):
    run_id, named = str(uuid.uuid4()), table(str(sales), "file")
    commit(sales, 1, "WRITE", [file(5)], [file()], minute=10.5, parameters={"mode": "Overwrite"}, run_id=run_id)
    commit(sales, 2, "WRITE", [file()], minute=10.6)
    steps = [
        lambda: store.ingest(sales),
        lambda: feed(store, job("old", 0, ["a"], [named]), job(run_id, 10, ["b"], [named])),
    ]
    for step in steps if log_first else reversed(steps):
        step()
    [made] = store.runs(run_id).runs[0].detail.outputs
    assert (made.dataset.snapshot, made.row_count) == ("1", 5)
    assert [store.depends(str(sales), source, at="now").verdict for source in "ab"] == ["unknown", "yes"]
    # The second version fell within the attempt, which explains nothing.
    assert [write.join_rule for write in logged_writes(store)] == ["id", None]
    assert len(store.runs().runs) == 2


def test_a_runs_id_explains_no_version_that_was_made_long_after_it(store, sales):
    commit(sales, 1, "DELETE", [], [file()], minute=90, userMetadata=(run_id := str(uuid.uuid4())))
    store.ingest(sales)
    feed(store, job(run_id, 10, ["b"], [table(str(sales), "file")]))
    assert [write.operation for write in store.unexplained().writes] == ["delete"]


def test_kg_run_pins_a_table_by_its_version_and_explains_the_one_that_it_commits(store, sales, tmp_path, monkeypatch):
    commit(sales, 0, "WRITE", [file()])
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    text = commit(work, 1, "WRITE", [file(3)], minute=1).read_text().replace(str(milliseconds(1)), "NOW")
    script = f"""sed "s/NOW/$(date +%s%3N)/" > {sales}/_delta_log/{1:020}.json <<'END'\n{text}END"""
    done = store.run(["sh", "-c", script], pipeline="load", input=sales, output=sales, watch=False)
    assert (done.outputs[0]["snapshot"], done.outputs[0]["rows"]) == ("1", 3)
    assert [read.snapshot for read in store.runs(done.run).runs[0].detail.inputs] == ["0"]
    store.ingest(sales)
    assert [write.join_rule for write in logged_writes(store)] == [None, "version"]
    assert store.reproducible(done.run).unknowns == ()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (f"t/_delta_log/{1:020}.json", '{"commitInfo":{"timestamp":1}}\n{"add":{"pa', "The file may be cut"),
        (f"t/_delta_log/{1:020}.json", '{"commitInfo":{"timestamp":"noon"}}', "commitInfo cannot be read: timestamp"),
        (f"t/_delta_log/{1:020}.json", '{"commitInfo":{"timestamp":1e18}}', "out of range"),
        (f"t/_delta_log/{1:020}.json", "", "empty"),
        ("commit.json", '{"commitInfo":{"timestamp":1}}', "names neither its table nor its version"),
        ("v1.metadata.json", '{"location": "/t", "snap', "not valid JSON"),
        ("v1.metadata.json", '{"last-column-id": 1}', "location is missing"),
        ("v1.metadata.json", '{"location": "/t", "last-column-id": 1, "current-snapshot-id": 2.5e18}', "valid integer"),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(store, tmp_path, name, text, cause):
    (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    [finding] = store.ingest(path).findings
    assert (cause in finding.message, finding.source) == (True, str(path))
