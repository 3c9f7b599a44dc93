"""A steward's and an auditor's errands in the explorer, in headless Chromium. All share one store and one server."""

import codecs
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

import kg
from tests.openlineage.test_runs import dag, kind_of, task
from tests.support import EXAMPLES, SPARK, columns, event, feed, field, job, parent, table
from tests.web.support import PHONE, serving, sheet, visiting

pytestmark = pytest.mark.slow

_STEWARDS = """
namespace: db
datasets:
  - {dataset: sales.übersicht, owners: [Zoë], agent: Data steward, date: 2026-03-01}
  - {dataset: raw.people, tags: [{name: secret, column: email}], agent: Data steward, date: 2026-03-01}
perimeters:
  - id: people
    revision: 1
    systems: [db]
    granularity: [dataset, field]
    world: closed
    closes: {pipelines: [stage, report, rooms], from: 2026-01-01, starts_empty: true}
    agent: Head of data
    date: 2026-03-02
  - id: amounts
    revision: 1
    systems: [demo]
    granularity: [field]
    world: open
    denominator:
      - {dataset: mart.balance, namespace: demo, column: amount}
      - {dataset: stg.people, column: email}
    agent: Data steward
    date: 2026-09-03
"""


def _copy(target, source, *names, join=None):
    joined = [field(*join, "INDIRECT/JOIN")] if join else []
    return table(target, columnLineage=columns(**{n: [field(source, n, "DIRECT/IDENTITY"), *joined] for n in names}))


def _events():
    spark = {"job": "app", "producer": SPARK, "job_facets": kind_of("SPARK", "APPLICATION")}
    failing = {"tests": [{"name": "no_negative_totals", "status": "fail"}]}
    empty = {"assertion": "not_null", "column": "id", "success": False}
    report = _copy("sales.übersicht", "stg.people", "email", join=("stg.people", "id"))
    report["facets"]["documentation"] = {"description": "Who booked which beds."}
    return [
        job("stage", 0, ["raw.people"], [_copy("stg.people", "raw.people", "id", "email")]),
        job("report", 5, ["stg.people"], [report], test=failing),
        job(
            "rooms",
            8,
            [{**table("raw.rooms"), "inputFacets": {"dataQualityAssertions": {"assertions": [empty]}}}],
            [_copy("stg.rooms", "raw.rooms", "id")],
        ),
        event("COMPLETE", "gather", 0, [f"part{n:02}" for n in range(70)], ["wide"]),
        [dag("START", 0), dag("COMPLETE", 9, states={"load": "skipped"})],
        task("t1", 1, "FAIL", ends=([], [])),
        task("t2", 4, number=2, ends=([], [])),
        job("app-1", 4, [], [], parent=parent("t2", "dag.load"), **spark),
        [event("COMPLETE", f"tick-{n:03}", n, job="tick") for n in range(103)],
    ]


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("estate")
    workspace = kg.open(folder / "store")
    (folder / "stewards.yaml").write_text(_STEWARDS, encoding="utf-8")
    with workspace.held() as held:
        feed(held, *_events())
        examples = [EXAMPLES / name for name in ("retry-and-correction", "dbt/01-build")]
        assert held.ingest(*examples, folder / "stewards.yaml").rejected == 0
        assert held.ingest(EXAMPLES / "unexplained-write", namespace="postgres://db:5432").rejected == 0
    with serving(workspace) as server:
        yield server


@pytest.fixture(scope="module")
def page(browser, estate):
    with visiting(browser, estate) as opened:
        yield opened


def go(page, path, **parameters):
    page.goto(f"{path}?{urlencode(parameters)}")


def follow(page, name, role="link", within="main"):
    with page.expect_navigation():
        page.locator(within).get_by_role(role, name=name).first.click()


def says(page, selector, *texts):
    for text in texts:
        expect(page.locator(selector).first).to_contain_text(text)


def download(page, name):
    """The file's name and rows. It must be in reach without scrolling, and marked as UTF-8."""
    link = page.get_by_role("link", name=name)
    expect(link).to_be_in_viewport()
    with page.expect_download() as saved:
        link.click()
    content = Path(saved.value.path()).read_bytes()
    assert content.startswith(codecs.BOM_UTF8)
    return saved.value.suggested_filename, sheet(content.decode("utf-8-sig"))


def ask(page, target, source, **more):
    page.goto("/depends")
    for name, value in {"target": target, "source": source, **more}.items():
        page.locator(f"input[name={name}]").fill(value)
    follow(page, "Ask", "button")


def test_a_pasted_column_asks_about_that_column(page):
    ask(page, " stg.people.email ", "raw.people.id\t")
    says(page, "h1", "Does stg.people.email depend on raw.people.id?")
    says(page, ".verdict strong", "unknown")
    expect(page.get_by_label("Source column")).to_have_value("id")
    follow(page, "Ask within it")
    says(page, ".verdict strong", "no")
    says(page, "#grounds", "people, revision 1", "Head of data vouched for it on 2026-03-02", "stage")


@pytest.mark.parametrize("typed", ["stg.peple.email", "stg.people.emial", "people.email"])
def test_did_you_mean_keeps_the_column(page, typed):
    go(page, "/depends", target=typed, source="raw.people.id")
    follow(page, "email", within="#note")
    says(page, "h1", ".people.email depend on raw.people.id?")


def test_a_remedy_leads_to_the_run_that_wrote_the_table(page):
    ask(page, "stg.people", "raw.rooms", run="rooms ")
    assert "close a perimeter" not in page.locator("#settle").inner_text()
    follow(page, "Ask about that run")
    says(page, ".verdict", "no", "Run stage did not use it")
    expect(page.locator("#grounds a[href='/run?id=stage']")).to_be_visible()
    follow(page, "people, revision 1")
    says(page, "main", "Head of data vouched for it", "report, rooms, stage")


def test_what_a_dataset_reaches_downloads_as_a_list(page):
    go(page, "/lineage", name="raw.people.email", direction="downstream")
    name, rows = download(page, "Download what it reaches")
    assert name == "raw.people.email-reaches.csv"
    assert [(row["row"], row["what"], row["depth"], row["owners"]) for row in rows] == [
        ("column", "stg.people.email", "1", ""),
        ("column", "sales.übersicht.email", "2", "Zoë"),
        ("end", "sales.übersicht.email", "", "Zoë"),
    ]
    go(page, "/lineage", name="sales.übersicht")
    assert download(page, "Download sources")[0] == "sales.übersicht-sources.csv"


def test_the_released_download_is_as_it_was(estate):
    reply = estate.get("/lineage", name="stg.people", format="csv")
    assert (reply.content[:11], reply.headers["Content-Disposition"]) == (
        b"row,source_",
        'attachment; filename="lineage.csv"',
    )


def test_filters_that_clash_and_a_time_before_the_store_get_a_note_beside_the_form(page):
    go(page, "/lineage", name="stg.people", intended="true")
    page.get_by_label("Evidenced only").check()
    follow(page, "Apply", "button")
    says(page, "#note", "“Intended” shows what definitions expect, so it cannot go with “Evidenced only”")
    page.get_by_label("Intended").uncheck()
    follow(page, "Apply", "button")
    says(page, "#summary", "1 evidenced source")

    page.get_by_text("As of now").click()
    page.get_by_label("Answer as the store would have").fill("2001-01-01T00:00")
    follow(page, "Show", "button", "header")
    says(page, "main", "Not known at that time", "The store's first commit was at")
    assert "kg " not in page.locator("main").inner_text()
    follow(page, "Ask what it knows now")
    says(page, "#summary", "1 evidenced source")


def test_the_picker_asks_about_the_contents_at_a_time_or_now(page):
    go(page, "/lineage", name="sales.übersicht")
    page.get_by_label("Contents at").fill("2026-03-01T00:03")
    follow(page, "Apply", "button")
    says(page, "#summary", "No other dataset")
    page.get_by_label("Now", exact=True).check()
    follow(page, "Apply", "button")
    says(page, "main", "by its contents now", "2 evidenced sources")


def test_the_evidence_for_a_stewards_edge_names_the_person_and_the_reason_and_closes(page):
    go(page, "/lineage", name="mart.balance")
    page.locator(".picture .a-manual .label").click()
    says(page, "#evidence", "asserted by Financial controller", "one account was booked in the wrong currency")
    page.get_by_role("link", name="Close the evidence").click()
    expect(page.locator("#evidence")).to_be_hidden()
    assert "edge=" not in page.url


def test_an_account_in_a_log_made_an_edge_and_did_not_assert_it(estate):
    edges = estate.ask("edges")["edges"]
    logged = next(e for e in edges if e["capture_method"] == "parsed" and not e["produced_by"]["run"])
    assert "asserted by lineage-kg" in estate.page("/edge", id=logged["id"]).text


def test_the_evidence_for_a_column_shows_its_sql(page):
    go(page, "/lineage", name="shop.main.stg_customers.email_hash")
    page.locator(".picture .label").first.click()
    says(page, "#evidence", "md5(", "stg_customers.sql")


def test_a_run_has_clock_times_and_leads_to_its_children_and_back(page):
    go(page, "/run", id="dag-1")
    says(page, ".timeline", "00:01:00 to 00:02:00", "00:04:00 to 00:05:00", "skipped")
    assert "Conflicts" not in page.locator("main").inner_text()
    follow(page, "app-1")
    says(page, ".title", "started by dag.load in run dag-1")
    follow(page, "dag-1")
    go(page, "/run", id="report")
    says(page, ".verdict.bad", "no_negative_totals")


def test_the_box_names_the_run_that_was_compared_however_old(page):
    chosen = "select[name=against] option:checked"
    go(page, "/run", id="tick-102")
    page.get_by_label("or the run with this id").fill("tick-000")
    follow(page, "Compare", "button")
    says(page, chosen, "2026-03-01 00:00:00, succeeded: tick-000")
    go(page, "/run", id="tick-002")
    says(page, chosen, "tick-001")
    go(page, "/run", id="tick-002", against="tick-0001")
    says(page, "#note", "No run has the id 'tick-0001'")


def test_coverage_downloads_the_figure_and_the_uncovered_members(page):
    page.goto("/coverage")
    name, (figure, uncovered) = download(page, "Download coverage")
    assert (name, figure["perimeter"], figure["covered"], figure["denominator"]) == (
        "coverage.csv",
        "amounts",
        "1",
        "2",
    )
    assert (uncovered["name"], uncovered["column"]) == ("mart.balance", "amount")
    assert uncovered["reason"] == "no evidenced edge leads into it"


def test_a_finding_leads_to_its_subject_and_a_long_group_is_paged(page):
    page.goto("/findings")
    group = "section:has-text('run-pins')"
    first = page.locator(f"{group} li").all_inner_texts()
    follow(page, "Next", within=group)
    label = page.locator(f"{group} li").first.inner_text()
    assert label not in first
    follow(page, label)
    says(page, ".title", f"run {label.partition(' of ')[0]}")
    go(page, "/search", q=label)
    says(page, "main", "Runs 1")


def test_findings_have_sql_disagreements_and_unexplained_writes(page, estate):
    page.goto("/findings")
    says(page, "#disagreements", str(len(disputes := estate.ask("disagreements")["disagreements"])))
    follow(page, "SQL disagreements")
    says(page, "main", disputes[0]["reason"])
    [write, *_] = [write for write in estate.ask("unexplained")["writes"] if write["operation"] == "update"]
    follow(page, "Unexplained writes")
    says(page, "main", write["id"], "What was watched")
    go(page, "/lineage", name=write["reaches"][-1]["name"])
    says(page, ".attention", "unexplained write")
    go(page, "/lineage", name=write["target"]["name"])
    follow(page, "Writes", within=".tabs")
    says(page, "tr:has(.badge.bad)", f"update by {write['account']}", write["id"])
    follow(page, "Trace these contents", within="tr:has(.badge.bad)")
    says(page, "main", "by its contents at", write["id"])


def test_a_syntax_error_is_shown_at_its_line(page):
    lines = ["", "SELECT * WHERE {", *["  ?s ?p ?o ."] * 30, "  FILTER(?s = )", "", "  ?a ?b ?c", "}"]
    page.goto("/query")
    page.locator("#query").fill("\n".join(lines))
    follow(page, "Run", "button")
    says(page, ".verdict", "malformed at line 33", "33:   FILTER(?s = )")
    expect(page.locator(".gutter mark")).to_have_text("33")
    for part in (".verdict", ".gutter mark"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(page.locator("#query")).to_have_value("\n".join(lines))


def test_a_tag_leads_to_its_flows_and_a_perimeter_rules_tables_out(page):
    page.goto("/tags")
    follow(page, "secret")
    says(page, "#summary", "2 places, of which 2 not shown to be masked")
    page.get_by_label("Within the perimeter").select_option("people")
    page.get_by_label("Must not reach").fill("stg.rooms ")
    follow(page, "Apply", "button")
    says(page, ".verdict strong", "no")
    says(page, "main", "Zoë", "within perimeter people")


def test_search_finds_several_words_descriptions_and_exposures_and_has_a_pager(page):
    go(page, "/search", q="email  STG people")
    assert page.locator("main td a").all_inner_texts() == ["stg.people.email"]
    go(page, "/search", q="beds zoë")
    says(page, "main", "Datasets 1", "sales.übersicht")
    go(page, "/search", q="dashboard sales")
    follow(page, "sales_dashboard")
    says(page, "main", "Dashboard, owned by", "shop.main.customer_ltv")
    go(page, "/search", q="address e-mail")
    page.locator("main td a").click()
    says(page, "main", "customers.email", "Customer e-mail address")
    go(page, "/search", q="dropped long ago")
    says(page, "main", "main.customers.phone (only documented)")
    go(page, "/search", q="part")
    follow(page, "Next")
    says(page, "main", "Page 2 of 3", "part25")


def test_a_datasets_page_shows_the_failed_checks_behind_it(page):
    go(page, "/lineage", name="stg.rooms")
    follow(page, "1 check failed")
    says(page, "main", "Failed checks on it or its sources", "not_null", "raw.rooms.id")


def test_columns_are_drawn_inside_their_tables_and_values_come_first(page):
    def rows(table):
        head = page.locator(".b-table", has_text=table).bounding_box()
        placed = ((row.locator("text").first.text_content(), row.bounding_box()) for row in page.locator(".row").all())
        return sorted(name for name, box in placed if abs(box["x"] - head["x"]) < 2 and box["y"] > head["y"])

    go(page, "/lineage", name="sales.übersicht", column="email")
    assert rows("stg.people") == ["email"]
    says(page, "#cut", "without 2 edges of joins and filters")
    follow(page, "Draw them")
    assert rows("stg.people") == rows("raw.people") == ["email", "id"]


def test_a_box_opens_in_place_and_back_keeps_the_view(page):
    def view():
        return page.evaluate(
            "[canvas = document.querySelector('.canvas')].map(c => [c.scrollLeft, c.scrollTop, c.scrollHeight])"
        )

    labels, start = page.locator(".picture .label"), page.locator(".picture .start")
    go(page, "/lineage", name="wide")
    page.get_by_role("button", name="Zoom in").click()
    page.evaluate("window.stayed = true")
    before, place = view(), start.bounding_box()
    page.locator(".picture .b-cut").click()
    expect(labels).to_have_count(60)
    assert start.bounding_box()["y"] == pytest.approx(place["y"], abs=2)
    page.go_back()
    expect(labels).to_have_count(40)
    assert (view(), page.evaluate("window.stayed")) == (before, True)

    follow(page, "Writes", within=".tabs")
    page.go_back()
    assert view() == before


def test_a_table_shows_its_columns_in_place(page):
    go(page, "/lineage", name="sales.übersicht")
    opener = page.get_by_role("link", name="Columns of stg.people")
    opener.click()
    expect(page.locator(".b-column text")).to_have_text(["email", "id"])
    expect(opener).to_be_focused()
    with page.expect_navigation():
        page.locator(".b-column").last.click()
    says(page, "h1", "stg.people.id")


def test_on_a_phone_the_picture_is_on_the_first_screen_and_pinches(browser, estate):
    with visiting(browser, estate, viewport=PHONE, has_touch=True, is_mobile=True) as phone:
        for path in (
            "/tag?tag=secret",
            "/unexplained",
            "/writes?name=mart.balance",
            "/perimeter?id=people",
            "/exposures",
        ):
            phone.goto(path)
            assert phone.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
        go(phone, "/lineage", name="shop.main.customer_ltv")
        start = phone.locator(".picture .start")
        expect(start).to_be_in_viewport(ratio=0.9)
        assert start.locator("text").first.bounding_box()["height"] >= 10
        before, frame = start.bounding_box()["width"], phone.locator(".canvas").bounding_box()
        touch = phone.context.new_cdp_session(phone)
        for kind, apart in (("touchStart", 30), ("touchMove", 50), ("touchMove", 60)):
            points = [{"x": 180 + side * apart, "y": frame["y"] + 60} for side in (-1, 1)]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        phone.wait_for_function(
            "([box, width]) => box.getBoundingClientRect().width > 1.9 * width", arg=[start.element_handle(), before]
        )
        assert phone.evaluate("visualViewport.scale") == 1
