"""A name is text, wherever it goes."""

import io
import re
from xml.etree import ElementTree

import pygraphviz
import pytest
from rdflib.query import Result

from kg.presentation.pictures import to_svg
from kg.presentation.wording import printable
from tests.support import feed, job
from tests.web.support import HOSTILE, Page, sheet

SHOWN = [printable(name) for name in HOSTILE]
NAMES = "SELECT ?name { ?d a lin:DatasetReference ; lin:name ?name }"


def _download(site, format):
    return site.get("/lineage", name="sink", format=format).raise_for_status().text


@pytest.mark.parametrize("name", HOSTILE)
def test_in_pages(site, name):
    [edge] = site.ask("impact", name=name)["edges"]
    views = [
        ("/", {}),
        ("/runs", {}),
        ("/coverage", {}),
        ("/search", {"q": name}),
        ("/run", {"id": name}),
        ("/writes", {"name": name}),
        ("/writes", {"name": "sink"}),
        ("/edge", {"id": edge["id"]}),
        ("/lineage", {"name": name, "column": name, "direction": "downstream", "edge": edge["id"], name: name}),
        ("/depends", {"target": "sink", "source": name}),
        ("/query", {"query": NAMES}),
        ("/dossier", {"name": "sink"}),
        ("/dossier", {"name": name}),
    ]
    pages = [site.page(path, **given) for path, given in views]
    for page in [*pages, Page(site.get("/lineage", name=f"{name}?").text)]:
        assert printable(name) in page.text
        assert {found.get("src") for tag, found in page.tags if tag in ("script", "img")} <= {
            "/static/explorer.js",
            "/static/icon.svg",
        }
        assert not [key for _, found in page.tags for key in found if key.startswith("on")]


def test_in_svg(site):
    root = ElementTree.fromstring(_download(site, "svg"))
    tags = {element.tag.rpartition("}")[2] for element in root.iter()}
    assert tags <= {"svg", "g", "title", "text", "path", "polygon", "polyline"}
    assert {element.text for element in root.iter()} >= set(SHOWN)


@pytest.mark.parametrize("name", ["nul\x00", "not a character \uffff", "\u202eright to left", "n" * 20_000], ids=len)
def test_an_odd_name_still_gives_a_picture(app, store, name):
    feed(store, job("r", 0, [name], ["b"]))
    assert "b" in {element.text for element in ElementTree.fromstring(to_svg(store.trace("b"))).iter()}
    page = app().get("/lineage?name=b")
    assert (page.status_code, "\u202e" in page.text, "\x00" in page.text) == (200, False, False)


def test_in_dot(site):
    graph = pygraphviz.AGraph(string=_download(site, "dot"))
    assert (len(graph.nodes()), len(graph.edges())) == (2 * len(HOSTILE) + 1, 2 * len(HOSTILE))
    labels = {node.attr["label"].replace("\\\\", "\\").replace("&amp;", "&") for node in graph.nodes()}
    assert labels >= set(SHOWN)


def test_in_mermaid(site):
    _, *lines = _download(site, "mermaid").splitlines()
    text = r'"((?:[\w .,:/@()-]|#\d+;|<br>)*)"'
    statement = re.compile(rf" +[ng]\d+(?:[\[>]{text}\]| (?:-->\|{text}\||-\.-) [ng]\d+)")
    matches = [statement.fullmatch(line) for line in lines]
    assert all(matches)
    assert {re.sub(r"#(\d+);", lambda code: chr(int(code[1])), match[1] or "") for match in matches} >= set(SHOWN)


@pytest.mark.parametrize(
    ("accept", "parser"),
    [("application/json", "json"), ("application/sparql-results+xml", "xml"), ("text/tab-separated-values", "tsv")],
)
def test_in_sparql_results(site, accept, parser):
    rows = Result.parse(io.BytesIO(site.sparql(NAMES, accept).content), format=parser)
    assert {str(row[0]) for row in rows} >= set(HOSTILE)


@pytest.mark.parametrize("name", HOSTILE)
def test_as_a_parameter_of_a_query(site, name):
    rows = sheet(site.get("/query", library="run-inputs", param_run=name, format="csv").text)
    assert [row["run"].removeprefix("'") for row in rows] == [name]


def test_in_csv(site):
    downloads = [site.get(path, format="csv").text for path in ("/", "/runs", "/coverage")]
    for text in [*downloads, _download(site, "csv"), site.sparql(NAMES, "text/csv").text]:
        cells = {cell for row in sheet(text) for cell in row.values()}
        assert cells >= {f"'{name}" if name.startswith("=") else name for name in HOSTILE}
        assert not [cell for cell in cells if cell.startswith("=")]
