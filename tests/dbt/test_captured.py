"""Output of real dbt and Airflow runs, against model-labelled edges."""

import gzip
import json
import random

import pytest

import kg
from benchmarks.column_lineage import TRUTH, ours, truth
from kg.model.references import THIS_PROGRAM
from kg.model.runs import QualityResult
from kg.sources.registry import derive
from tests.dbt.artifacts import FLEET, LIBRARY, SAAS, SHOP, documents
from tests.support import Command, pairs, public, stored_bytes

pytestmark = pytest.mark.held


def names(workspace):
    return {dataset.name for dataset in workspace.datasets().datasets}


def test_the_dbt_example_has_every_true_edge_and_no_other(shop):
    true = truth(TRUTH / "dbt.txt")
    assert ours(shop) == true
    assert {(edge.capture_method, edge.confidence) for edge in shop.edges().edges} == {("parsed", "medium")}
    assert sorted(d.name for d in shop.datasets().datasets) == sorted({name for edge in true.tables for name in edge})


def test_the_airflow_example_has_every_true_edge_once_an_attempt(airflow):
    assert ours(airflow) == truth(TRUTH / "airflow.txt")
    edges = [(e.produced_by.id, e.source, e.target, e.subtype) for e in airflow.edges().edges]
    assert len(edges) == len(set(edges))


def test_snapshots_contracts_files_and_macro_hooks(store):
    store.ingest(FLEET)
    assert ours(store) == truth(TRUTH / "fleet.txt")
    assert store.validate().conforms


def test_pivots_recursion_lambdas_and_laterals(store):
    store.ingest(SAAS)
    assert ours(store) == truth(TRUTH / "saas.txt")


def test_without_a_catalog_no_edge_is_guessed(store):
    store.ingest(SAAS / "1-build")
    found, true = ours(store), truth(TRUTH / "saas.txt")
    assert found.tables == true.tables
    assert found.typed < true.typed
    blind = {gap.at.name for gap in store.trace("saas.main.account_health").gaps if gap.cause == "unparsed-code"}
    assert blind == {"saas.main.events", "saas.main.stg_subscriptions"}


def test_an_incremental_model_that_reads_itself_has_not_drifted(shop):
    assert shop.query("drift").rows == ()


@pytest.mark.parametrize("files", [["events.jsonl"], ["manifest.json", "run_results.json"]])
def test_one_build_is_enough_without_a_catalog(store, files):
    store.ingest([SHOP / "03-build" / name for name in files])
    true = truth(TRUTH / "dbt.txt")
    assert ours(store) == true
    assert names(store) == {name for edge in true.tables for name in edge}


def test_builds_are_runs_and_docs_are_not(shop):
    first, _, failed, retry = shop.runs().runs
    assert (retry.predecessor, first.predecessor) == (failed.id, None)
    assert {a.task: a.status for a in retry.attempts if a.task.startswith("model.")} == {
        "model.shop.daily_revenue": "succeeded",
        "model.shop.revenue_export": "succeeded",
    }
    assert "model.shop.revenue_export" not in {attempt.task for attempt in failed.attempts}
    assert shop.runs("e2e66763-2252-4595-b7cc-5f8527680b63").runs[0].id == retry.id


def test_docs_alone_give_intent_and_say_why_there_is_no_run(store):
    assert "dbt-no-run" in {finding.rule for finding in store.ingest(SHOP / "02-docs").findings}
    assert not store.runs().runs
    assert not store.edges().edges
    reached = store.trace("shop.main.customer_ltv", column="email_hash", intended=True, values=True).nodes
    assert ("shop.raw.customers", "email") in {(node.name, node.column) for node in reached}


def test_each_test_is_one_quality_result():
    records = derive(documents(SHOP / "01-build")).records
    assert sorted((r.metric, r.checks.field_name, r.outcome) for r in records if isinstance(r, QualityResult)) == [
        ("not_null", "customer_id", "pass"),
        ("not_null", "lifetime_value", "fail"),
        ("unique", "customer_id", "pass"),
        ("unique", "order_id", "pass"),
    ]


@pytest.mark.parametrize("files", ["events.jsonl.gz", "."])
def test_structured_logs_make_one_run_without_dbts_own_tables(store, files):
    store.ingest(LIBRARY / "2-structured" / files)
    [run] = store.runs().runs
    assert {attempt.status for attempt in run.attempts} == {"succeeded"}
    assert not [name for name in names(store) if "dbt_" in name or name.endswith((".eph", ".members"))]
    assert {
        ("lib.main.loans_wide.days", "lib.main.audit.d", "identity"),
        ("lib.main.loans_wide", "lib.main.run_log", "unspecified"),
        ("lib.main.stg_loans.days", "lib.main.fees_v2.fee", "transformation"),
        ("lib.raw.Members_V3.id", "lib.main.stg_members.member_id", "identity"),
    } <= set(pairs(store.edges().edges, "subtype"))


@pytest.mark.held(False)
def test_no_secret_or_template_is_stored(store):
    sent = b"".join(gzip.decompress(path.read_bytes()) for path in (LIBRARY / "1-build").iterdir())
    store.ingest(LIBRARY / "1-build")
    for text in (b"CANARY-var", b"CANARY-salt", b"CANARY-python", b"{{ ref(", b"{% macro"):
        assert text in sent
        assert text not in stored_bytes(store)


def test_reconcile_shows_an_unread_dependency_and_a_hard_coded_table(store):
    store.ingest(LIBRARY / "1-build")
    answer = store.reconcile(store.runs().runs[0].id)

    def tables(items):
        return {str(item) for item in items if item.kind == "edge" and not item.source.column}

    assert tables(answer.not_observed) == {"lib.raw.unused -> lib.main.loans_wide", "lib.main.overdue -> lib.main.py"}
    assert tables(answer.unplanned) == {"lib.raw.hard -> lib.main.loans_wide"}
    assert not [item for item in answer.not_observed if item.kind == "component"]
    assert ("unplanned input", "lib.raw.hard") in {(row[2].value, row[3].value) for row in store.query("drift").rows}


def test_the_false_edge_of_each_producer_is_listed(shop, airflow):
    [found] = Command(shop).json("disagreements")["disagreements"]
    assert (found["source"], found["source_name"], found["seen"]) == (None, "totals.order_count", 3)
    disputes = airflow.disagreements("clinic.mart.ward_daily").disagreements
    assert {(d.target.column, d.claimed_by) for d in disputes} == {("_1", "producer"), ("total_cost", "sql")}
    assert "ward_daily._1" in Command(airflow)("disagreements").stdout


def test_an_edge_names_us_as_its_capturer():
    edges = [record for record in derive(documents(SHOP / "05-retry")).records if hasattr(record, "captured_by")]
    assert {edge.captured_by for edge in edges} == {THIS_PROGRAM}


def _answers(workspace):
    edges = [{**edge, "id": None, "evidence": None} for edge in workspace.edges().to_json()["edges"]]
    verbs = (workspace.runs, workspace.datasets, workspace.disagreements, lambda: workspace.tagged("pii"))
    return sorted(map(str, edges)), [verb().to_json() for verb in verbs]


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    """The failed build, its retry and the docs, with the events in several files; and the answers of one ingest."""
    folder, chance = tmp_path_factory.mktemp("pieces"), random.Random(0)
    paths = sorted(SHOP.glob("0[456]*/*.json"))
    lines = [line for path in sorted(SHOP.glob("0[45]*/events.jsonl")) for line in path.read_text().splitlines(True)]
    chance.shuffle(lines)
    for number in range(3):
        paths.append(folder / f"{number}.jsonl")
        paths[-1].write_text("".join(lines[number::3]))
    whole = kg.open(folder / "store")
    whole.ingest(paths)
    return paths, _answers(whole)


@pytest.mark.parametrize("seed", range(3))
def test_order_split_and_repetition_change_no_answer(store, pieces, seed):
    paths, answers = pieces
    chance = random.Random(seed)
    pending = chance.sample(paths, len(paths)) + chance.sample(paths, 2)
    while pending:
        size = chance.randint(1, 3)
        assert store.ingest(pending[:size]).rejected == 0
        del pending[:size]
    assert _answers(store) == answers


@pytest.mark.parametrize("version", ["v4", "v9", "v11", "v12"])
def test_public_manifests_trace_to_where_they_begin(store, version):
    result = store.ingest(public("dbt-artifacts-parser") / version)
    assert result.rejected == 0
    built = version == "v11"
    assert len(store.runs().runs) == built
    [orders] = [name for name in names(store) if name.endswith(".orders")]
    nodes = store.trace(orders, intended=not built).nodes
    assert {node.basis for node in nodes if node.name.endswith(".raw_orders")} == {"evidenced" if built else "intended"}


def test_events_without_unique_ids_still_join_their_results(store, tmp_path):
    events = [json.loads(line) for line in (SHOP / "05-retry" / "events.jsonl").read_text().splitlines()]
    for event in events:
        event["job"]["facets"].pop("dbt_node", None)
    (tmp_path / "old.json").write_text(json.dumps(events))
    store.ingest(tmp_path / "old.json", *SHOP.glob("05-retry/*.json"))
    [run] = store.runs().runs
    assert [attempt.task.partition(".")[0] for attempt in run.attempts].count("model") == len(run.attempts) - 1 == 2
