"""What the pages and the JSON routes say. No browser is needed, since each page is whole without a script."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest

from kg.model.times import format_time, now
from kg.questions.sparql import library
from tests.exchange.support import harvest
from tests.support import EXAMPLES, Command, event, feed, job
from tests.web.support import Page, sheet

QUESTIONS = [
    (["datasets", "mart"], {"text": "mart"}),
    (["runs", "R1"], {"run": "R1"}),
    (
        ["trace", "mart.report", "--snapshot", "r1", "--depth", "2"],
        {"name": "mart.report", "snapshot": "r1", "depth": 2},
    ),
    (["impact", "vendor.feed", "--evidenced"], {"name": "vendor.feed", "evidenced": "true"}),
    (
        ["depends", "mart.revenue", "vendor.drop", "--target-column", "amount"],
        {"target": "mart.revenue", "source": "vendor.drop", "target-column": "amount"},
    ),
    (["reproducible", "R1"], {"run": "R1"}),
    (["diff", "rev-0901", "rev-0902"], {"left": "rev-0901", "right": "rev-0902"}),
    (["reconcile", "R1"], {"run": "R1"}),
    (["coverage", "revenue"], {"perimeter": "revenue"}),
    (["tagged", "pii"], {"tag": "pii"}),
    *(([name], {}) for name in ("edges", "gaps", "disagreements", "validate", "history", "refused")),
]


@pytest.mark.parametrize(("arguments", "parameters"), QUESTIONS, ids=[words[0] for words, _ in QUESTIONS])
def test_a_route_gives_the_json_of_its_command(site, showcase, arguments, parameters):
    assert site.ask(arguments[0], **parameters) == Command(showcase).json(*arguments)


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/api/v1/ingest", 404),
        ("/api/v1/trace", 400),
        ("/api/v1/trace?name=wide&evidensed=true", 400),
        ("/api/v1/trace?name=wide&depth=-1", 400),
        ("/api/v1/trace?name=wide&values=perhaps", 400),
        ("/api/v1/trace?name=wide&name=sink", 400),
        ("/api/v1/depends?target=sink&source=wide&run=", 400),
        ("/api/v1/trace?name=wide&as_of=", 400),
        ("/api/v1/validate?files=pyproject.toml", 400),
        ("/api/v1/explain?id=a%20b%3E", 404),
        ("/lineage", 400),
        ("/lineage?name=wide&format=pdf", 400),
        ("/lineage?name=wide&direction=sideways", 400),
        ("/lineage?name=wide&as_of=lately", 400),
        ("/lineage?name=wide&edge=nothing", 404),
        ("/lineage?name=wide&intended=on&evidenced=on", 400),
        ("/lineage?name=wid&self=wid", 404),
        ("/run?id=nothing", 404),
        ("/query?library=nothing", 404),
        ("/query?query=nonsense", 400),
        ("/static/%2e%2e/app.py", 404),
    ],
)
def test_a_faulty_address_gets_an_error_and_not_the_answer_to_another_question(site, address, status):
    assert site.get(address).status_code == status


def test_a_near_miss_links_to_what_was_meant(site):
    assert "mart.revenue" in site.get("/api/v1/trace", name="mart.revenu").json()["suggestions"]
    assert "/lineage?name=mart.revenue" in Page(site.get("/lineage", name="mart.revenu").text).values("href")


def test_no_link_on_an_error_page_leads_off_the_server(site):
    page = Page(site.http.get(f"{site.url}//other.example?as_of=2026-01-01").text)
    assert "Back to now" in page.text
    assert not [address for address in page.values("href") + page.values("action") if urlsplit(address).netloc]


def test_every_kind_of_link_leads_to_a_page_of_this_server(site):
    pending, seen = ["/", "/search?q=revenue", "/lineage?name=mart.revenue", "/lineage?name=wide"], set()
    while pending:
        reply = site.get(pending.pop()).raise_for_status()
        page = Page(reply.text if reply.headers["Content-Type"].startswith("text/html") else "")
        for address in map(urlsplit, page.values("href") + page.values("src")):
            assert (address.scheme, address.netloc) == ("", "")
            given = parse_qs(address.query)
            kind = (address.path, *given.get("format", ()), max(given, key=address.query.rindex, default=None))
            if address.path and kind not in seen:
                seen.add(kind)
                pending.append(address.geturl())
    assert {kind[0] for kind in seen} >= {"/runs", "/run", "/edge", "/dossier", "/findings", "/coverage", "/query"}


def test_search_finds_datasets_columns_and_runs(site):
    assert "Datasets 1" in site.page("/search", q="WARD_EXPORT").text
    assert "clinic.raw.patients.email" in site.page("/search", q="patients.ema").text
    assert "Runs 2" in site.page("/search", q="rev-09").text
    assert "may exist and not have been reported" in site.page("/search", q="zzz").text


def test_a_large_picture_is_cut_with_a_notice_and_can_be_expanded(site):
    cut = site.page("/lineage", name="wide")
    assert "This picture is cut: 20 links" in cut.text
    assert "60 evidenced sources" in cut.text
    whole = site.page(next(address for address in cut.values("href") if "limit=" in address))
    assert [page.values("class").count("label") for page in (cut, whole)] == [40, 60]
    assert "is cut" not in whole.text
    assert "stops at depth 1" in site.page("/lineage", name="clinic.mart.ward_export", depth=1).text


def test_an_empty_picture_says_whether_a_filter_or_the_grain_may_be_why(site):
    narrowed = site.page("/lineage", name="queue.sheet", direction="downstream", evidenced="true").text
    assert "No other dataset downstream fits these filters" in narrowed
    assert "is on record at this grain" in site.page("/lineage", name="vendor.drop", direction="downstream").text


def test_going_on_from_a_box_keeps_the_filters(site):
    page = site.page("/lineage", name="mart.revenue", intended="true")
    boxes = [found["href"] for _, found in page.tags if "b-intended" in found.get("class", "")]
    assert [parse_qs(urlsplit(address).query)["intended"] for address in boxes] == [["true"], ["true"]]


def test_a_runs_page_has_its_attempts_manifest_reproducibility_quality_and_drift(site):
    page = site.page("/run", id="rev-0902")
    assert re.search("try 1 .* timed-out 30 min sum-revenue try 2 .* succeeded 10 min", page.text)
    first, second = (found for tag, found in page.tags if tag == "rect")
    assert float(first["x"][:-1]) + float(first["width"][:-1]) < float(second["x"][:-1])
    for words in ("reproducible It was pinned", "1 quality check failed", "as designed", "revision pinned 41be9a7"):
        assert words in page.text
    assert "raw.orders @s41" in page.between("Drift from another run", "Times are UTC")


def test_an_imported_run_shows_its_unknowns_and_conflicts(site):
    [disputed] = [run for run in site.ask("runs")["runs"] if run["conflicts"]]
    text = site.page("/run", id=disputed["id"]).text
    for words in ("explainable", "drift unknown", "revision conflict", "region unknown", "logic attested"):
        assert words in text


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"target": "mart.revenue", "source": "raw.orders"}, ["? yes", "The path"]),
        ({"target": "mart.balance", "source": "core.holidays", "run": "R1"}, ["? no", "nothing of other runs"]),
        ({"target": "mart.balance", "source": "core.holidays", "run": ""}, ["? unknown"]),
        ({"target": "mart.revenue", "source": "vendor.drop"}, ["? unknown", "by name-match indirect", "To settle"]),
    ],
)
def test_the_depends_form_gives_the_verdict_and_why(site, parameters, words):
    text = site.page("/depends", **parameters).text
    assert [part for part in words if part not in text] == []


def test_coverage_gaps_and_findings_are_shown_and_can_be_downloaded(site):
    assert "3 of 4 75% of perimeter revenue, revision 1" in site.page("/coverage").text
    assert "warning run-pins" in site.page("/findings").text
    gaps = site.ask("gaps")
    expected = {
        "/": len(site.ask("datasets")["datasets"]),
        "/runs": len(site.ask("runs")["runs"]),
        "/coverage": len(gaps["gaps"]) + len(gaps["unplaced"]),
        "/findings": len(site.ask("validate")["findings"]),
    }
    assert {path: len(sheet(site.get(path, format="csv").text)) for path in expected} == expected


def test_the_sparql_page_offers_the_library_and_binds_parameters(site):
    offered = site.page("/query").values("href")
    assert [query.name for query in library() if f"/query?library={query.name}" not in offered] == []
    asked = {"library": "upstream", "param_dataset": "mart.revenue"}
    assert "2 rows" in site.page("/query", **asked).text
    rows = sheet(site.get("/query", format="csv", **asked).text)
    assert [row["upstream"] for row in rows] == ["raw.orders", "raw.rates"]
    assert "of which the first 200 are shown" in site.page("/query", query="SELECT * { ?s ?p ?o } LIMIT 300").text


@pytest.mark.parametrize("form", ["SELECT *", "ASK", "CONSTRUCT WHERE"])
def test_the_sparql_page_warns_of_a_term_that_does_not_exist(site, form):
    assert "Did you mean lin:owner?" in site.page("/query", query=form + " { ?d lin:owners ?o }").text
    assert "not in the vocabulary" not in site.page("/query", query=form + " { ?d lin:owner ?o }").text


def test_an_as_of_time_holds_on_each_page_and_link(app, store):
    feed(store, job("early", 0, ["a"], ["b"]))
    moment = format_time(now())
    feed(store, job("late", 5, ["newcomer"], ["b"]))
    client = app()
    for path, given in (("/", {}), ("/lineage", {"name": "b"}), ("/dossier", {"name": "b"}), ("/coverage", {})):
        assert "newcomer" in client.get(path, params=given).text
        assert "newcomer" not in client.get(path, params={**given, "as_of": moment}).text
    page = Page(client.get("/lineage", params={"name": "b", "as_of": moment}).text)
    forgetful = [a for a in page.values("href") if a.startswith("/") and "as_of" not in a and "static" not in a]
    assert forgetful == ["/lineage?name=b"]


def test_an_edges_page_tells_its_history_and_no_more_than_a_tombstone_holds(app, store):
    store.ingest(EXAMPLES / "retry-and-correction")
    kept, wrong, erased = (edge.id for edge in store.edges().edges[:3])
    store.confirm(kept, agent="Auditor")
    store.retract(wrong, agent="Auditor", reason="a mix-up")
    store.tombstone(erased, agent="Counsel", reason="on request")
    client = app()
    texts = [Page(client.get("/edge", params={"id": id}).text).text for id in (kept, wrong, erased)]
    assert "confirmed by Auditor" in texts[0]
    assert ("No answer rests on this edge" in texts[1], "a mix-up" in texts[1]) == (True, True)
    assert ("was erased" in texts[2], "Blind spots" in texts[2]) == (True, False)


def test_an_empty_store_says_how_to_fill_it_and_claims_nothing(app):
    client = app()
    assert "OPENLINEAGE_URL" in client.get("/").text
    assert "no coverage figure" in client.get("/coverage").text
    assert "No run is on record" in client.get("/runs").text


def test_a_long_list_is_paged(app, store):
    feed(store, event("COMPLETE", "r", 0, [f"t{n:03}" for n in range(120)], ["u"]))
    text = Page(app().get("/?page=2").text).text
    assert ("Page 2 of 2, 121 in all" in text, "t099" in text, "t100" in text) == (True, False, True)


def test_titles_and_descriptions_are_found_and_shown_as_text(store, app):
    harvest(store, ":a a dcat:Dataset ; dct:title '<b>Tides</b>' ; dct:description '<script>ebb</script>' .")
    client = app()
    for path in ("/", "/search?q=tides", "/search?q=EBB", "/lineage?name=urn:x:a"):
        page = client.get(path).text
        assert "&lt;b&gt;Tides&lt;/b&gt;" in page
        assert "&lt;script&gt;ebb&lt;/script&gt;" in page
