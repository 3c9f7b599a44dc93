"""A steward settles the review queue in headless Chromium."""

import re

import pytest
from playwright.sync_api import expect

import kg
from tests.support import EXAMPLES, feed, job
from tests.web.support import HOSTILE, PATIENCE, bearer, serving

pytestmark = pytest.mark.slow

PHONE = {"width": 375, "height": 740}
expect.set_options(timeout=1000 * PATIENCE / 4)
_FIX = """
namespace: db
corrections:
  - {id: fix, dataset: x0, from_snapshot: "1", to_snapshot: "2", reason: a typo, control: second look,
     agent: Risk steward, evidence: FIX-1, date: 2026-03-05}
"""
_HEADER = "source,target,agent,evidence,date,namespace\n"


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """A served store. Each test acts on items of its own."""
    store = kg.open(tmp_path_factory.mktemp("office") / "store")
    store.ingest(EXAMPLES / "unexplained-write", namespace="postgres://db:5432")
    outputs = [f"x{number}" for number in range(4)]
    feed(store, *(job(f"guess{n}", 10 * n, ["a", HOSTILE[1]], outputs, job="guess") for n in range(2)))
    (store.path.parent / "fix.yaml").write_text(_FIX)
    assert store.ingest(store.path.parent / "fix.yaml").rejected == 0
    roles = {"Risk steward": "steward", "Leaver": "steward", "Auditor": "reader"}
    tokens = {name: store.token_add(name, role=role).token for name, role in roles.items()}
    with serving(store) as server:
        yield store, server, tokens


@pytest.fixture
def signed_in(browser, office):
    _, server, tokens = office
    contexts, faults = [], []

    def sign_in(name="Risk steward", **options):
        contexts.append(browser.new_context(base_url=server.url, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.goto("/review")
        page.get_by_label("Your token").fill(tokens[name])
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Review")
        return page

    yield sign_in
    for context in contexts:
        context.close()
    assert faults == []


def item(page, words):
    return page.locator(".item").filter(has=page.get_by_role("heading", name=words))


def press(place, button, **fields):
    for label, text in fields.items():
        place.get_by_label(label.title()).fill(text)
    with place.page.expect_navigation():
        place.get_by_role("button", name=button, exact=True).click()


def edges(store, target):
    return [edge for edge in store.edges().edges if (edge.source.name, edge.target.name) == ("a", target)]


def test_a_steward_confirms_an_edge_in_every_run_under_their_own_name(office, signed_in):
    store, page = office[0], signed_in()
    press(item(page, "a -> x0"), "Confirm", ticket="GOV-1")
    expect(page.get_by_role("status")).to_contain_text("2 assertions confirmed")
    expect(item(page, "a -> x0")).to_have_count(0)
    assert [store.explain(edge.id).history[-1].by for edge in edges(store, "x0")] == ["Risk steward"] * 2


def test_a_retraction_on_a_phone_without_scripts_needs_a_reason_and_keeps_what_was_typed(office, signed_in):
    store, page = office[0], signed_in(viewport=PHONE, java_script_enabled=False)
    press(item(page, "a -> x1"), "Retract", ticket=HOSTILE[1])
    expect(item(page, "a -> x1").get_by_role("alert")).to_contain_text("Give the reason")
    expect(item(page, "a -> x1").get_by_role("alert")).to_be_in_viewport()
    expect(item(page, "a -> x1").get_by_label("Ticket")).to_have_value(HOSTILE[1])
    assert (len(edges(store, "x1")), page.evaluate("document.documentElement.scrollWidth")) == (2, PHONE["width"])
    press(item(page, "a -> x1"), "Retract", reason="a coincidence")
    assert edges(store, "x1") == []


def test_the_refusal_to_confirm_ones_own_correction_is_beside_the_form(office, signed_in):
    store, page = office[0], signed_in()
    [edge] = (edge for edge in store.edges().edges if edge.manual)
    page.goto(f"/edge?id={edge.id}")
    page.get_by_role("link", name="Confirm or retract").click()
    press(page.locator("form.acting"), "Confirm")
    expect(page.locator("form.acting").get_by_role("alert")).to_contain_text("another steward must confirm it")
    assert store.explain(edge.id).status == "asserted"


def test_a_steward_explains_a_write_and_vouches_for_a_loader(office, signed_in):
    store, page = office[0], signed_in()
    press(item(page, "by analyst"), "Explain", ticket="RISK-7", reason="a late fix")
    expect(page.get_by_role("status")).to_contain_text("1 write explained")
    press(item(page, "by loader"), "Always expect loader", reason="the nightly load")
    answer = store.unexplained(all=True)
    assert answer.writes == ()
    assert sorted((write.explained.by, write.explained.agent) for write in answer.explained) == [
        ("steward", "Risk steward"),
        ("ticket", "Risk steward"),
    ]


def test_a_sheet_is_refused_by_its_line_then_checked_then_recorded(office, signed_in):
    store, page = office[0], signed_in()
    form = page.locator("aside form")

    def send(button, date):
        content = f"{_HEADER}sheet.in,sheet.out,Analyst,DOC-1,{date},db\n".encode("utf-16")
        form.get_by_label("Sheet").set_input_files({"name": "map.csv", "mimeType": "text/csv", "buffer": content})
        press(form, button)
        return [edge.source.name for edge in store.edges().edges if edge.target.name == "sheet.out"]

    assert send("Upload", "someday") == []
    expect(form.get_by_role("alert")).to_contain_text("map.csv, line 2")
    assert send("Check only", "2026-03-01") == []
    expect(form.get_by_role("status")).to_contain_text("Nothing was written")
    assert send("Upload", "2026-03-01") == ["sheet.in"]
    expect(item(page, "sheet.in -> sheet.out")).to_have_count(1)


def test_a_form_that_is_sent_twice_acts_once(office, signed_in):
    store, page = office[0], signed_in()
    before = len(store.history().writes)
    press(item(page, "a -> x2"), "Confirm")
    with page.expect_request(lambda request: request.method == "POST"):
        page.reload()
    expect(page.get_by_role("status")).to_contain_text("2 assertions confirmed")
    assert len(store.history().writes) == before + 1


def test_a_reader_sees_no_form_and_is_refused_when_sending_one(office, signed_in):
    store, page = office[0], signed_in("Auditor")
    expect(item(page, "a -> x3")).to_have_count(1)
    expect(page.locator("form.acting")).to_have_count(0)
    sent = page.request.post("/review", form={"action": "confirm", "id": edges(store, "x3")[0].id})
    assert (sent.status, "Auditor is a reader" in sent.text()) == (403, True)
    assert {edge.status for edge in edges(store, "x3")} == {"asserted"}


def test_a_token_that_is_revoked_while_its_page_is_open_decides_nothing(office, signed_in):
    store, page = office[0], signed_in("Leaver")
    store.token_revoke("Leaver")
    press(item(page, "a -> x3"), "Confirm")
    expect(page.get_by_role("alert")).to_contain_text("revoked")
    assert {edge.status for edge in edges(store, "x3")} == {"asserted"}


def test_another_origin_neither_reads_the_queue_nor_sends_a_form(office, signed_in):
    (store, server, tokens), page = office, signed_in()
    form = {"action": "confirm", "id": edges(store, "x3")[0].id}
    key = {"key": re.search(r'name="key" value="([^"]+)"', page.content())[1]}
    cookie = {"Cookie": "; ".join(f"{kept['name']}={kept['value']}" for kept in page.context.cookies())}
    foreign = {**cookie, "Origin": "http://127.0.0.1:1"}
    assert server.http.post("/review", data=form | key, headers=foreign).status_code == 403
    assert server.http.post("/review", data=form, headers=cookie).status_code == 403
    assert server.http.get("/review", headers=foreign).status_code == 403
    assert {edge.status for edge in edges(store, "x3")} == {"asserted"}
    listed = server.http.get("/api/v1/review", params={"kind": "inferred"}, headers=bearer(tokens["Auditor"])).json()
    assert listed["items"] == store.review(kind="inferred").to_json()["items"] != []
