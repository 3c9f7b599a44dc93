"""`kg run` makes any command reproducible, and never one that read what its pin leaves out."""

import gzip
import hashlib
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from kg.errors import KgError
from kg.recorder import Table
from kg.recorder.rows import count_rows
from kg.recorder.tracing import tracer
from tests.support import ROOT, feed, job, stored_bytes, table, write_events
from tests.web.support import until


@pytest.fixture
def watched(tmp_path):
    if not tracer(tmp_path / "probe"):
        pytest.skip("strace is not installed, or may not trace")


def shell(store, script, **options):
    return store.run(["sh", "-c", script], **{"pipeline": "copy", "input": "in.csv", "output": "out.csv", **options})


def reasons(store, done):
    return "; ".join(missing.reason for missing in store.reproducible(done.run).unknowns)


@pytest.mark.parametrize("watch", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_command_is_reproducible_and_a_diff_names_the_input_that_changed(store, folder, watch):
    first, same = (shell(store, "cat in.csv > out.csv", watch=watch) for _ in range(2))
    [made] = same.outputs
    assert (made["rows"], made["digest"]) == (2, "sha256:" + hashlib.sha256(b"n\n1\n2\n").hexdigest())
    answer = store.reproducible(dataset=made["dataset"], snapshot=made["snapshot"])
    assert (answer.level, bool(answer.assumptions), answer.late_pins) == ("reproducible", not same.watched, ())
    assert store.diff(first.run, same.run).equal is True
    assert store.depends(str(folder / "out.csv"), str(folder / "in.csv")).verdict == "yes"
    Path("in.csv").write_text("n\n3\n")
    [difference] = store.diff(first.run, shell(store, "cat in.csv > out.csv", watch=watch).run).differences
    assert (difference.item, difference.part) == ("inputs", str(folder / "in.csv"))


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("cat in.csv other.csv > out.csv", "other.csv, which its pin leaves out"),
        ("cat in.csv > out.csv; echo 3 >> in.csv", "in.csv changed during the run"),
        ("echo 3 >> in.csv; cat in.csv > out.csv; printf 'n\\n1\\n2\\n' > in.csv", "in.csv changed during the run"),
        ("echo 'cat in.csv' > step.sh; sh step.sh > out.csv", "step.sh changed during the run"),
        ("cat in.csv >> out.csv", "may have kept earlier contents"),
        ("true", "did not write its output"),
    ],
)
def test_what_the_pin_does_not_cover_shows_without_a_watch(store, script, reason):
    for name in ("other.csv", "out.csv", "step.sh"):
        Path(name).write_text("n\n")
    assert reason in reasons(store, shell(store, script, watch=False))


@pytest.mark.usefixtures("watched")
@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("cat in.csv ../oth*.csv > out.csv", "other.csv, which its pin leaves out"),
        ("cd ..; mv oth*.csv work/out.csv", "other.csv, which its pin leaves out"),
        ("cat out.csv in.csv > next; mv next out.csv", "out.csv, which its pin leaves out"),
        ("mkdir made; cat in.csv > made/a; sort made/a > next; mv next out.csv; rm -r made", None),
    ],
)
def test_the_watch_tells_a_file_that_was_there_from_one_that_the_command_made(store, tmp_path, script, reason):
    (tmp_path / "other.csv").write_text("n\n")
    Path("out.csv").write_text("n\n")
    done = shell(store, script)
    assert (reason in reasons(store, done)) if reason else not reasons(store, done)
    assert store.diff(done.run, done.run).equal is (None if reason else True)


@pytest.mark.slow
@pytest.mark.usefixtures("watched")
def test_a_python_script_is_pinned_with_its_packages_and_a_server_that_it_asks_shows(store):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        Path("job.py").write_text(f"import socket\nsocket.create_connection(('127.0.0.1', {port}))\n")
        done = store.run([sys.executable, "job.py"], pipeline="ask")
    assert reasons(store, done) == f"the command talked to 127.0.0.1 port {port}, and reported nothing that it read"
    [pinned] = [item.pinned for item in store.runs(done.run).runs[0].detail.pin if item.item == "dependencies"]
    assert f"pytest = {pytest.__version__}" in pinned
    assert any(text.startswith("job.py = sha256:") for text in pinned)


def test_no_secret_is_stored_and_a_changed_argument_or_variable_still_shows(store, monkeypatch):
    Path("job.sh").write_text('echo "$DB_PASSWORD $COLOUR" > /dev/null\n')

    def ran(number, password):
        monkeypatch.setenv("DB_PASSWORD", f"CANARY-{password}")
        monkeypatch.setenv("COLOUR", f"CANARY-{number}")
        words = [
            f"CANARY{number}",
            "--password",
            f"CANARY-{password}",
            f"postgres://u:CANARY{password}@db/x",
            "-pCANARY",
        ]
        return store.run(["sh", "job.sh", *words], pipeline="job", watch=False).run

    first, rotated, other = ran(1, "a"), ran(1, "b"), ran(2, "a")
    assert store.diff(first, rotated).equal is True
    assert {difference.part for difference in store.diff(first, other).differences} == {"arguments", "COLOUR"}
    assert "CANARY" not in json.dumps(store.runs(first).to_json())
    assert b"CANARY" not in stored_bytes(store)


def test_the_exit_code_is_passed_on_and_a_failure_leaves_no_edge(store, run):
    result = run("run", "--pipeline", "p", "--input", "in.csv", "--output", "o", "sh", "-c", "cp in.csv o; exit 7")
    assert (result.exit_code, result.stdout, store.runs().runs[0].status) == (7, "", "failed")
    assert store.edges().edges == ()
    with pytest.raises(KgError, match="already recorded"):
        shell(store, "touch out.csv", run_id=store.runs().runs[0].id)
    assert run("run", "--pipeline", "p", "--input", "absent", "--", "touch", "out.csv").exit_code == 2
    assert not Path("out.csv").exists()


@pytest.mark.slow
def test_the_pin_is_stored_before_the_command_starts_and_a_signal_reaches_the_command(store):
    command = [sys.executable, "-m", "kg", "--store", store.path, "run", "--pipeline", "wait", "--"]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    with subprocess.Popen([*command, "sh", "-c", "touch begun; exec sleep 100"], env=environment) as process:
        until(Path("begun").exists)
        [started] = store.runs().runs
        process.terminate()
    assert (started.status, process.returncode) == ("started", -signal.SIGTERM)
    assert store.runs().runs[0].status == "cancelled"


def test_events_from_inside_are_the_same_run_and_their_reads_are_held_against_the_pin(store, run, tmp_path):
    def sent(number, version):
        made = table("mid", lifecycleStateChange={"lifecycleStateChange": "TRUNCATE"})
        raw = table("raw", version={"datasetVersion": version})
        first, second = job(f"a{number}", 0, [raw], [made]), job(f"b{number}", 2, ["mid"], [table("mid")])
        write_events(tmp_path / "sent", first, second)
        script = 'cat ../sent >> "$OPENLINEAGE__TRANSPORT__LOG_FILE_PATH"'
        pin = "--input", "../sent", "--namespace", "db", "--table", "raw@1=sha256:aa"
        told = run("run", "--json", "--pipeline", "p", *pin, "--", "sh", "-c", script).stdout
        return store.reproducible(json.loads(told)["run"])

    assert sent(1, "1").unknowns == ()
    assert [missing.reason for missing in sent(2, "2").unknowns] == ["a2 read raw@2, and the pin has @1"]
    assert [[attempt.task for attempt in told.attempts] for told in store.runs().runs] == [
        ["a1", "b1", "p"],
        ["a2", "b2", "p"],
    ]


def test_a_write_from_outside_to_a_pinned_table_during_the_run_shows(store):
    done = store.run(["true"], pipeline="p", namespace="db", table=[Table("raw", "1", "sha256:aa")], watch=False)
    assert reasons(store, done) == ""
    [told] = store.runs().runs
    meanwhile = (told.started_at + (told.ended_at - told.started_at) / 2).isoformat()
    feed(store, [event | {"eventTime": meanwhile} for event in job("load", 0, ["feed"], ["raw"])])
    assert reasons(store, done) == "something outside the run wrote raw while the run went on"


def test_rows_are_counted_as_duckdb_counts_them(folder):
    rows = "SELECT i, 'two' || chr(10) || 'lines' AS t, [i] AS l, i % 2 = 0 AS b FROM range(300) r(i)"
    formats = {"a.csv": "", "a.csv.gz": "", "a.json": "", "b.json": "(ARRAY)", "a.parquet": ""}
    formats |= {"b.csv": "(DELIMITER ';')", "parts": "(FORMAT parquet, PARTITION_BY b)"}
    with duckdb.connect() as database:
        for name, options in formats.items():
            database.execute(f"COPY ({rows}) TO '{name}' {options}")
    assert {name: count_rows(folder / name) for name in formats} == dict.fromkeys(formats, 300)
    Path("cut.parquet").write_bytes(Path("a.parquet").read_bytes()[:-20])
    Path("model.bin").write_bytes(gzip.compress(b"x"))
    assert [count_rows(folder / name) for name in ("cut.parquet", "model.bin")] == [None, None]
