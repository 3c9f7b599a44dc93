"""The explorer in headless Chromium, as a steward uses it."""

from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from kg.presentation.wording import printable
from tests.exchange.mocks import Answer, Mock
from tests.support import Command, event
from tests.web.support import HOSTILE, LAPTOP, LINEAGE, PHONE, visiting

pytestmark = pytest.mark.slow


@pytest.fixture
def page(browser, site):
    with visiting(browser, site) as opened:
        yield opened


def _tab_to(page, selector):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"the Tab key does not reach {selector}")


@pytest.mark.parametrize("options", [{"viewport": PHONE}, {"viewport": LAPTOP}, {"java_script_enabled": False}])
def test_from_search_to_picture_to_evidence_by_mouse(browser, site, options):
    with browser.new_context(base_url=site.url, **options) as context:
        page = context.new_page()
        page.goto("/")
        page.get_by_role("searchbox").fill("revenue")
        page.get_by_role("searchbox").press("Enter")
        page.wait_for_url("**/search?*")
        page.get_by_role("link", name="mart.revenue", exact=True).click()
        page.locator(".picture .a-manual .label").click()
        for words in ("FIN-2107", "whatever was not written down", "asserted by"):
            expect(page.locator("#evidence")).to_contain_text(words)
        expect(page.locator("#evidence .hop")).to_be_in_viewport()

        shared = context.new_page()
        shared.goto(page.url)
        expect(shared.locator("#evidence")).to_contain_text("FIN-2107")


def test_from_search_to_picture_to_evidence_by_keyboard(page):
    page.goto("/")
    page.keyboard.press("/")
    page.keyboard.type("patients.email")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    for link in ("main a.name", ".tabs a:not([aria-current])"):
        _tab_to(page, link)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    _tab_to(page, ".picture .label")
    page.keyboard.press("Enter")
    expect(page.locator("#evidence")).to_be_focused()
    expect(page.locator("#evidence")).to_contain_text("clinic.stg.visits.patient_key")
    expect(page.locator("#evidence")).to_contain_text("dynamic SQL")
    page.keyboard.press("Escape")
    expect(page.locator("#evidence")).to_be_hidden()
    expect(page.locator(".picture .label").first).to_be_focused()


def test_the_picture_pans_and_zooms(page):
    def place():
        return page.locator(".picture").bounding_box()

    page.goto("/lineage?name=clinic.mart.ward_export")
    opened = place()
    for _ in range(3):
        page.get_by_role("button", name="Zoom in").click()
    page.locator(".canvas").press("+")
    zoomed = place()
    assert zoomed["height"] == pytest.approx(opened["height"] * 1.25**4, rel=0.01)

    label = page.locator(".picture .label").first
    label.hover()
    before, held = place(), label.bounding_box()
    page.mouse.down()
    page.mouse.move(held["x"] + held["width"] / 2, held["y"] + held["height"] / 2 + 40, steps=4)
    page.mouse.up()
    assert place()["y"] > before["y"]
    assert "edge=" not in page.url

    page.get_by_role("button", name="Fit").click()
    assert place()["height"] <= page.locator(".canvas").bounding_box()["height"]


def test_kinds_differ_by_more_than_colour(page):
    look = """group => [...group.querySelectorAll(".stroke, .shape, .inner")].map(part => {
        const style = getComputedStyle(part);
        return [style.strokeDasharray, style.strokeWidth, style.fill.startsWith("url")];
    }).join()"""
    pictures = {
        "name=mart.report": ["a-evidenced", "a-manual", "a-declared", "b-possible", "b-boundary", "b-gap"],
        "name=mart.revenue&column=amount": ["a-inferred", "b-evidenced:not(.start)"],
    }
    looks = []
    for question, kinds in pictures.items():
        page.goto(f"/lineage?{question}")
        looks += [page.locator(f".picture g.{kind}, .picture a.{kind}").first.evaluate(look) for kind in kinds]
    assert len(set(looks)) == len(looks)


def test_the_forms_ask_a_question_travel_in_time_and_download(page):
    page.goto("/depends")
    page.get_by_label("Does this dataset").fill("mart.balance")
    page.get_by_label("depend on this one").fill("core.holidays")
    page.get_by_label("in this run").fill("R1")
    page.get_by_role("button", name="Ask").click()
    expect(page.locator(".verdict strong")).to_have_text("no")

    page.get_by_role("link", name="SPARQL").click()
    page.get_by_role("link", name="boundary-nodes").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert "vendor.feed" in Path(download.value.path()).read_text()

    page.get_by_role("link", name="Datasets", exact=True).click()
    page.get_by_text("As of now").click()
    page.get_by_label("Answer as the store would have").fill("2001-01-01T00:00")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("main")).to_contain_text("knew of no dataset at that time")


def test_hostile_names_are_drawn_as_text_and_survive_a_link(page):
    for name in HOSTILE:
        page.goto("/lineage?name=sink")
        page.locator(".picture a.box[href]", has_text=printable(name)).click()
        expect(page.locator("h1")).to_have_text(printable(name))
        assert page.title() == f"{printable(name)} · lineage-kg"


def test_no_page_is_wider_than_a_phone(page, site, showcase, tmp_path):
    Command(showcase)("dossier", "clinic.mart.ward_export", "-o", tmp_path / "dossier.html")
    run = next(run["id"] for run in site.ask("runs")["runs"] if run["conflicts"])
    addresses = ["/", "/runs", f"/run?id={run}", "/lineage?name=wide", "/coverage", "/findings", "/depends"]
    addresses += ["/query?library=current-edges", f"/search?{urlencode({'q': HOSTILE[1]})}"]
    page.set_viewport_size(PHONE)
    for address in [*addresses, (tmp_path / "dossier.html").as_uri()]:
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], address
    assert page.locator("li .name").first.bounding_box()["height"] < 30


def test_a_dossier_keeps_its_style_with_no_server_and_prints(page, showcase, tmp_path):
    Command(showcase)("dossier", "mart.report", "--snapshot", "r1", "-o", tmp_path / "dossier.html")
    page.goto((tmp_path / "dossier.html").as_uri())
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 673, "height": 1000})
    expect(page.locator(".summary")).to_have_css("break-after", "page")
    assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")
    assert page.locator(".summary").bounding_box()["height"] < 1000
    assert page.locator(".name").evaluate_all("all => all.every(name => name.offsetHeight < 30)")
    assert 2 <= page.pdf(prefer_css_page_size=True).count(b"/Type /Page\n") <= 6


def test_a_page_from_another_origin_can_neither_read_nor_write(browser, site):
    attempt = """async ([url, route, event]) => {
        const body = JSON.stringify(event), type = {"Content-Type": "application/json"};
        const tries = [
            fetch(`${url}/api/v1/datasets`),
            fetch(url + route, {method: "POST", body, headers: type}),
            fetch(url + route, {method: "POST", body: new Blob([body]), mode: "no-cors"}),
        ];
        return (await Promise.allSettled(tries)).map(outcome => outcome.value?.ok ?? false);
    }"""
    with Mock() as other, browser.new_context() as context:
        other.answer = lambda _: Answer(body=b"<p>Elsewhere", headers={"Content-Type": "text/html"})
        page = context.new_page()
        page.goto(other.url)
        assert page.evaluate(attempt, [site.url, LINEAGE, event("START", "smuggled", 0)]) == [False] * 3
    assert site.get("/api/v1/runs", run="smuggled").status_code == 404
