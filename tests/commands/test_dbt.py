"""A dbt-duckdb project under `kg run`. `make interop` runs dbt itself, and the other tests replay what it wrote."""

import json
import os
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support import ROOT

BUILT = Path(__file__).parent / "built"
DBT = os.environ.get("KG_TEST_DBT", str(ROOT / ".interop" / "dbt" / "bin" / "dbt"))
REPLAY = 'mkdir -p target; cp ../manifest.json ../run_results.json target; printf "region\\nx\\n" > revenue.parquet'


def artifacts(folder, run_id, edit=lambda text: text):
    invocation = str(uuid.uuid4())
    for name in ("manifest.json", "run_results.json"):
        artifact = json.loads(edit((BUILT / name).read_text()))
        artifact["metadata"] |= {"invocation_id": invocation, "env": {"KG_RUN_ID": run_id}}
        (folder / name).write_text(json.dumps(artifact))


def replay(store, shop, edit=lambda text: text):
    artifacts(Path(".."), run_id := str(uuid.uuid4()), edit)
    Path("replay.sh").write_text(REPLAY)
    return store.run(["sh", "replay.sh"], **shop, run_id=run_id, watch=False)


def reasons(store, done):
    return [missing.reason for missing in store.reproducible(done.run).unknowns]


def check_a_build(store, folder, done):
    [made] = done.outputs
    answer = store.reproducible(dataset=made["dataset"], snapshot=made["snapshot"])
    assert (answer.level, answer.unknowns) == ("reproducible", ())
    assert store.depends(made["dataset"], str(folder / "data" / "rates.csv")).verdict == "yes"
    assert f"{made['dataset']}.euros" in json.dumps(store.tagged("money").to_json()).replace('", "column": "', ".")


def test_a_build_is_one_reproducible_run_however_often_its_artifacts_arrive(store, shop, folder):
    done = replay(store, shop)
    assert store.ingest("target").accepted == 0
    [told] = store.runs().runs
    assert (told.id, len(told.attempts), len(told.external_ids)) == (done.run, 6, 1)
    check_a_build(store, folder, done)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("data/rates.csv", "data/other.csv", "the run read {}/data/other.csv, which its pin leaves out"),
        ("read_csv('data/rates.csv')", "shop.raw.rates", "the run read shop.raw.rates, which its pin leaves out"),
        ('"table"', '"incremental"', "the run may have kept earlier contents of shop.main.priced"),
        ("read_csv('data/rates.csv')", "query_table('rates')", "query_table may read tables"),
        ("* r.rate", "* own_rate(r.rate)", "own_rate is called, whose code is not seen"),
        ("select o.id,", "select (( o.id,", "what model.shop.priced read is not known"),
    ],
)
def test_what_a_model_read_and_the_run_did_not_make_needs_a_pin(store, shop, folder, old, new, reason):
    assert reason.format(folder) in "; ".join(reasons(store, replay(store, shop, lambda text: text.replace(old, new))))


def test_a_star_over_a_pinned_file_hides_no_input(store, shop):
    assert (
        reasons(store, replay(store, shop, lambda text: text.replace("select id, currency, amount", "select *"))) == []
    )


def test_a_retry_outside_follows_the_sealed_run(store, shop, tmp_path):
    failed = replay(store, shop, lambda text: text.replace('"success"', '"error"').replace('"pass"', '"skipped"'))
    (retry := tmp_path / "retry").mkdir()
    later = f'"{datetime.now(UTC) + timedelta(hours=2):%Y-%m-%dT%H}'
    artifacts(retry, "", lambda text: text.replace("dbt build", "dbt retry").replace('"2026-12-25T22', later))
    assert store.ingest(retry).rejected == 0
    assert [told.predecessor for told in store.runs().runs if told.kind] == [failed.run]


@pytest.mark.dbt
def test_real_builds_are_reproducible_and_differ_in_the_input_that_changed(store, shop, folder):
    command = ["sh", "-c", f"{DBT} seed -q && {DBT} run -q"]
    first = store.run(command, **shop)
    Path("data/rates.csv").write_text("currency,rate\nEUR,1.0\nUSD,0.8\n")
    second = store.run(command, **shop)
    for done in (first, second):
        assert (done.exit_code, done.outputs[0]["rows"]) == (0, 2)
        check_a_build(store, folder, done)
    assert [found.part for found in store.diff(first.run, second.run).differences] == [str(folder / "data/rates.csv")]
    partial = store.run([DBT, "run", "-q"], **shop)
    assert reasons(store, partial) == ["the run read shop.main.regions, which its pin leaves out"]
    assert len(store.runs().runs) == 3
