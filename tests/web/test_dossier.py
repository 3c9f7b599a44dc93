"""`kg dossier`: one file that an auditor can keep."""

import json
import re

import pytest

from kg.web.pages.search import search
from kg.web.view import View
from tests.support import EXAMPLES, Command, feed, job, pinned, table
from tests.web.support import Page

pytestmark = pytest.mark.held

SECOND_CORRECTION = """
namespace: demo
corrections:
  - {id: C2, dataset: mart.balance, from_snapshot: s2, to_snapshot: s3, rows: 5120, reason: a late booking,
     digest: "sha256:0d328846aa18b32a335816374511cac1063c704b8c57999e51da9f908290a7a4", step: balance adjustment,
     control: second approval, agent: Night clerk, evidence: FIN-2099, date: 2026-09-03T10:00:00Z}
"""
STEWARD = """
namespace: db
gaps:
  - {id: G1, dataset: raw, cause: uninstrumented-system, owner: Shop team, horizon: 2026-04-01}
perimeters:
  - {id: loads, revision: 1, systems: [db], granularity: [dataset], world: closed,
     closes: {pipelines: [load], from: 2026-03-01}, agent: Data steward, date: 2026-03-01}
"""


@pytest.mark.held(False)
def test_a_snapshots_dossier_has_every_part_and_a_head_that_verifies(showcase, tmp_path):
    run, file = Command(showcase), tmp_path / "dossier.html"
    assert run("dossier", "mart.revenue", "--snapshot", "v9", "-o", file).exit_code == 0
    page = Page(file.read_text(encoding="utf-8"))
    expected = {
        "1. Picture": ["mart.revenue @v8", "raw.orders @s42", "! failed check"],
        "2. What is not known": ["vendor.drop (boundary)", "only possible sources"],
        "3. Manual steps": ["Revenue analyst", "FIN-2107", "second approval"],
        "4. Reproducibility": ["@v9 explainable", "rev-0902 of revenue", "reproducible", "Failed: completeness"],
        "5. Coverage": ["3 of 4", "revision 1"],
        "6. Evidence": ["Blind spots: whatever was not written down", "attempt 2 (succeeded)"],
        "7. Columns": ["vendor.drop.amount", "inferred lowest"],
    }
    for (title, parts), following in zip(expected.items(), [*list(expected)[1:], "\n"], strict=True):
        assert [part for part in parts if part not in page.between(title, following)] == [], title
    head = re.search(r"Journal head (sha256:\w+)", page.text)[1]
    assert run("verify", "--head", head).exit_code == 0
    assert run("verify", "--head", f"sha256:{'0' * 64}").exit_code != 0


def test_it_needs_no_other_file_and_links_only_within_itself(showcase):
    page = Page(Command(showcase)("dossier", "clinic.mart.ward_export").stdout)
    assert not {"script", "link", "img"} & {tag for tag, _ in page.tags}
    assert page.values("href")
    assert set(page.values("href")) <= {f"#{id}" for id in page.values("id")}
    assert "No perimeter counts this dataset" in page.text


def test_every_manual_step_is_listed_though_a_trace_folds_them(store, run, tmp_path):
    (tmp_path / "second.yaml").write_text(SECOND_CORRECTION)
    assert store.ingest(EXAMPLES / "retry-and-correction", tmp_path / "second.yaml").rejected == 0
    page = Page(run("dossier", "mart.balance").stdout)
    assert "2 steps made by hand" in page.text
    assert re.findall(r"FIN-\d+", page.between("3. Manual steps", "4. Repro")) == ["FIN-2099", "FIN-2041"]
    assert page.between("4. Reproducibility", "5. Coverage").count("made it by hand") == 2


def test_a_cut_picture_leaves_the_evidence_whole(showcase, monkeypatch):
    monkeypatch.setattr("kg.web.dossier._TABLES_IN_A_PICTURE", 10)
    page = Page(Command(showcase)("dossier", "wide").stdout)
    assert "This picture is cut: 51 of 61 tables" in page.text
    assert page.between("6. Evidence", "7. Columns").count("→ wide") == 60


def test_an_unknown_name_or_snapshot_writes_no_file(showcase, tmp_path):
    for arguments in (["mart.revenu"], ["mart.revenue", "--snapshot", "v0"]):
        assert Command(showcase)("dossier", *arguments, "-o", tmp_path / "out.html").exit_code == 2
    assert list(tmp_path.iterdir()) == []


def test_it_comes_as_json_too(showcase):
    dossier = Command(showcase).json("dossier", "mart.revenue", "--snapshot", "v8")
    assert [verdict["level"] for verdict in dossier["reproducibility"]] == ["reproducible"]


def first_page(run, *arguments):
    return Page(run("dossier", *arguments).stdout).text.partition("1. Picture")[0]


def checked(run_id, minute, dataset, success, assertion="not_null"):
    """A job that only checks a table."""
    results = {"assertions": [{"assertion": assertion, "column": "id", "success": success}]}
    return job(run_id, minute, [{**dataset, "inputFacets": {"dataQualityAssertions": results}}], [], job="checks")


def test_the_first_page_stands_alone(showcase):
    text = first_page(Command(showcase), "mart.revenue", "--snapshot", "v9")
    expected = [
        "@v9, 1204 rows written, sha256:45e56db55964c2ea7d66590766543379f642ce975df6db1a730e5d88558ea6fa",
        "raw.orders: @s42",
        "Run rev-0902 of revenue",
        "Reason: fourteen rows without an amount were filled in by hand",
        "Failed: completeness on mart.revenue @v8, value 0.988, threshold 1.0",
        "No database log covers these tables",
    ]
    assert [part for part in expected if part not in text] == []


def test_the_picture_marks_only_the_version_that_failed_its_check(showcase):
    page = Page(Command(showcase)("dossier", "mart.revenue", "--snapshot", "v9").stdout)
    assert re.findall(r"(@v\d) ! failed check", page.between("1. Picture", "2. What")) == ["@v8"]


def test_a_run_that_wrote_it_and_reported_no_input_is_named(store, run):
    feed(store, job("blind-1", 0, [], ["mart"], job="blind"))
    assert "Run blind-1 of blind" in first_page(run, "mart")


def test_kg_explain_gives_a_corrections_reason(showcase):
    edge = next(edge for edge in showcase.trace("mart.revenue").edges if edge.manual)
    assert "fourteen rows without an amount" in Command(showcase)("explain", edge.id).stdout


@pytest.mark.parametrize("where", ["mart", "raw"])
def test_a_check_that_another_job_ran_is_shown(store, run, where):
    others = checked("c2", 20, table("stock"), False, "in_range")
    feed(store, job("build", 0, ["raw"], ["mart"]), checked("c1", 10, table(where), False), others)
    assert f"Failed: not_null on {where}.id" in first_page(run, "mart")
    assert f"failed check not_null on {where}.id" in run("trace", "mart").stdout
    assert "in_range" not in run("dossier", "mart").stdout + run("trace", "mart").stdout


def test_a_later_pass_does_not_hide_a_failure_and_later_contents_do_not_count(store, run):
    feed(store, job("b1", 0, ["raw"], ["mart"]), job("b2", 60, ["raw"], ["mart"]))
    feed(store, checked("c1", 70, table("mart"), False), checked("c2", 80, table("mart"), True))
    assert "It failed 1 of 2 times; its latest outcome is pass" in first_page(run, "mart")
    assert "No check on these tables is on record" in first_page(run, "mart", "--at", "2026-03-01T00:30:00Z")


def test_a_check_of_another_snapshot_does_not_count(store, run):
    feed(store, *(job(f"b{n}", n * 20, ["raw"], [pinned("mart", f"v{n}")]) for n in (1, 2)))
    feed(store, checked("c1", 90, pinned("mart", "v1"), False))
    assert ["Failed: not_null" in first_page(run, "mart", "--snapshot", v) for v in ("v1", "v2")] == [True, False]


def test_the_formula_on_the_first_page_is_the_latest_and_says_if_a_write_followed(store, run):
    def build(number, value, inputs=("raw",)):
        query = " from ".join([f"create or replace table mart as select {value} as total", *inputs])
        sql = {"sql": {"query": query}}
        feed(store, job(f"b{number}", 10 * number, inputs, ["mart"], job_facets=sql))
        return first_page(run, "mart", "--column", "total")

    build(1, "a + a")
    text = build(2, "b * b")
    assert ("b * b as total" in text, "a + a" in text, "written since" in text) == (True, False, False)
    assert "Its table has been written since" in build(3, "0", inputs=())


def test_a_table_that_was_restored_from_its_copy_is_still_a_source(store):
    feed(store, job("save", 0, ["raw"], ["copy"]), job("restore", 10, ["copy"], ["raw"]))
    feed(store, job("stage", 20, ["raw"], ["stg"]), job("build", 30, ["stg"], ["mart"]))
    assert [source.dataset.name for source in store.dossier("mart").sources] == ["copy", "raw"]


def test_an_empty_record_does_not_reassure(store, run):
    feed(store, job("build", 0, ["raw"], ["mart"]))
    text = first_page(run, "mart")
    assert "That is no proof that there was none" in text
    assert "their quality is unknown" in text
    assert "Nothing is on record of where it came from" in first_page(run, "raw")


def test_overdue_gaps_and_closed_perimeters_are_named(store, run, tmp_path):
    feed(store, job("load-1", 0, ["raw"], ["mart"], job="load"))
    (tmp_path / "steward.yaml").write_text(STEWARD)
    assert not store.ingest(tmp_path / "steward.yaml").rejected
    text = first_page(run, "mart")
    assert "1 gap needs action, 1 overdue" in text
    assert "Overdue since 2026-04-01" in text
    assert "Data steward vouches that the runs of load" in Page(run("dossier", "mart").stdout).text


def test_one_figure_has_its_unexplained_write_and_the_sql_of_each_hop(store, run):
    store.ingest(EXAMPLES / "unexplained-write", namespace="postgres://db:5432")
    [write] = store.unexplained(account="analyst").writes
    column = next(n.column for n in store.impact(write.target.name, column="exposure").nodes if "report" in n.name)
    dossier = store.dossier("bank.risk.capital_report", column=column)
    assert write.id in dossier.still_in_it
    assert all(dossier.formulas[edge.id].expressions for edge in dossier.values.edges)
    text = first_page(run, "bank.risk.capital_report", "--column", column)
    assert re.search(
        r"Unexplained: analyst, .{20} update on bank.risk.exposures \(exposure\). Can still be in it", text
    )


@pytest.mark.held(False)
def test_a_dbt_test_of_two_tables_counts_for_each_and_an_exposure_is_found_by_its_description(store, tmp_path):
    folder = EXAMPLES / "dbt" / "01-build"
    manifest, results = (json.loads((folder / f"{name}.json").read_text()) for name in ("manifest", "run_results"))
    ran = next(result for result in results["results"] if result["unique_id"].startswith("test."))
    ran["status"], test = "fail", manifest["nodes"][ran["unique_id"]]
    models = ["model.shop.fct_orders", "model.shop.stg_customers"]
    test |= {"name": "totals_agree", "attached_node": None, "column_name": None, "depends_on": {"nodes": models}}
    manifest["exposures"]["exposure.shop.sales_dashboard"]["description"] = "For the Monday meeting."
    for name, artifact in (("manifest", manifest), ("run_results", results)):
        (tmp_path / f"{name}.json").write_text(json.dumps(artifact))
    store.ingest(tmp_path / "manifest.json", tmp_path / "run_results.json")
    for model in models:
        checks = store.impact(manifest["nodes"][model]["relation_name"].replace('"', "")).failed_checks
        assert "totals_agree" in {check.latest.name for check in checks}
    with View.of(store.path) as view:
        assert [found.name for found in search(view, {"q": "monday"}).values["exposures"].rows] == ["sales_dashboard"]
