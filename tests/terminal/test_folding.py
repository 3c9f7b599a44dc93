"""Large answers fit a screen or two, and count whatever they leave out."""

import re

import click
import pytest

import kg
from kg.cli.folding import Fold
from kg.model.codes import Cause
from kg.presentation.gaps import split
from kg.questions.answers import Gap, Ref
from tests.support import EXAMPLES, Command, columns, feed, field, job, table

WIDE = 90


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    """`raw.x` feeds 90 tables, and those feed `total.x`. Each is filtered by a column of its own. Twelve jobs fail."""
    store = kg.open(tmp_path_factory.mktemp("estate") / "store")
    names = [f"m{n:02}" for n in range(WIDE)]
    tagged = table("raw", tags={"tags": [{"key": "pii", "value": "true", "field": "x"}]})

    def made(name):
        lineage = columns([field("raw", f"by_{name}", "INDIRECT/FILTER")], x=[field("raw", "x", "DIRECT/IDENTITY")])
        return table(name, columnLineage=lineage)

    total = table("total", columnLineage=columns(x=[field(name, "x", "DIRECT/AGGREGATION") for name in names]))
    failures = [job(f"f{n}", 30 + n, [], names[n : n + 1], "FAIL") for n in range(-12, -1)]
    feed(store, job("wide", 0, [tagged], map(made, names)), job("sum", 5, names, [total]), *failures)
    return Command(store)


@pytest.mark.parametrize("question", [("trace", "total"), ("impact", "raw")])
def test_a_wide_trace_fits_and_counts_every_place_that_it_leaves_out(estate, question):
    text, whole = estate(*question, "--column", "x").stdout, estate(*question, "--column", "x", "--full").stdout
    assert len(text.splitlines()) <= 80 < len(whole.splitlines())
    drawn = set(re.findall(r"[├└]─ (\S+)", text))
    beyond = int(re.search(r"lead to (\d+) more places; --full", text)[1])
    steering = sum(map(int, re.findall(r"and (\d+) places and \d+ ends that only those lead to; --full", text)))
    nodes = estate.json(*question, "--column", "x")["nodes"]
    assert len(drawn) + beyond + steering == len(nodes)
    assert all(f"{node['name']}.{node['column']}" in whole for node in nodes if node["column"])
    assert "--full" not in whole


def test_gaps_that_need_action_are_counted_though_their_places_are_folded(estate):
    text = estate("trace", "total", "--column", "x").stdout
    assert "11 gaps need action" in text.splitlines()[0]
    assert f"{WIDE} indirect edges ({WIDE} filter)" in text
    attention = text.partition("Needs attention\n")[2].partition("\n\n")[0].splitlines()
    assert attention[0].startswith("  failed-attempt (11 gaps). Find out what they left")
    assert attention[1].startswith("    m78, m79 and 9 more (--full): an attempt that did not succeed")
    assert "nothing is recorded upstream" not in "".join(attention)


def test_every_cause_keeps_its_line_and_its_count():
    gaps = [Gap(Ref("db", f"t{n}"), cause, f"reason {n}") for cause in Cause for n in range(30)]
    lines = list(Fold(full=False).gaps(gaps))
    assert [line.split()[0] for line in map(click.unstyle, lines)] == list(Cause)
    assert all("(30 gaps, 30 of them only with --full)" in line for line in lines)
    assert len(list(Fold(full=True).gaps(gaps))) == len(Cause) * 31


def test_only_a_plain_beginning_or_end_needs_no_action(store):
    store.ingest(EXAMPLES / "dbt", EXAMPLES / "partial-evidence")
    feed(store, job("blind", 0, [], ["unfed"]))
    needing_action, ends = split(store.gaps().gaps)
    assert {"raw.orders", "shop.raw.customers"} <= {gap.at.name for gap in ends}
    assert any("seed file" in gap.reason for gap in ends)
    assert "unfed" in {gap.at.name for gap in needing_action}
    doubted = "nothing is recorded upstream of it; it may share its files with s3://b /x"
    assert not split([Gap(Ref("s3://b", "x"), Cause.NO_LINEAGE_RECORDED, doubted)]).ends


def test_tagged_counts_the_unmasked_places_that_it_folds(estate):
    text = estate("tagged", "pii").stdout
    assert len(text.splitlines()) <= 80
    assert "and 67 more in 67 datasets, 67 of them not shown to be masked; --full lists them" in text
    assert estate("tagged", "pii", "--full").stdout.count("not shown to be masked  ") == WIDE + 1


@pytest.mark.parametrize("question", [("runs", "wide"), ("reproducible", "wide"), ("depends", "total", "m00")])
def test_other_large_answers_fit(estate, question):
    lines = estate(*question).stdout.splitlines()
    assert len(lines) <= 80
    assert max(map(len, lines)) < 250


def test_a_long_history_keeps_its_latest_writes_and_those_that_no_run_made(store, run, tmp_path):
    feed(store, *(job(f"r{n:02}", 10 * n, ["a"], ["b"]) for n in range(30)))
    (tmp_path / "fix.yaml").write_text(
        "namespace: db\ncorrections:\n"
        "  - {id: fix-1, dataset: b, from_snapshot: v1, to_snapshot: v2, reason: a typo, step: fix, control: none,\n"
        "     agent: Analyst, evidence: T-1, date: 2026-03-01T00:05:00Z}\n"
    )
    assert not store.ingest(tmp_path / "fix.yaml").rejected
    text = run("writes", "b").stdout
    assert ("fix-1" in text, "r29" in text, "r09" in text) == (True, True, False)
    assert "and 10 earlier writes from 2026-03-01 00:01:00 on (10 unknown); --full" in text


def test_the_warnings_of_every_ordinary_run_take_one_line(run):
    lines = run("ingest", EXAMPLES / "airflow").stderr.splitlines()
    assert lines[-1].startswith("warning, as is usual: 2 sources have no known writer (boundary-cause); 4 runs are not")
    assert any("Reports conflict on the run's revision" in line for line in lines)
