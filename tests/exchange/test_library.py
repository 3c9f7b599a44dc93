"""Each query of the library gives its expected rows, and the same ones in every engine."""

import csv
import io
import json
from collections import Counter

import pyoxigraph as ox
import pytest
import rdflib
from ruamel.yaml import YAML

from kg.errors import QueryError
from kg.index import querylib
from kg.model.times import format_time, now
from kg.questions.sparql import query_text
from kg.rdf.terms import LIN
from kg.sparql.lexer import nests_exists
from tests.exchange.support import ESTATE, ODD_NAME, edge_between
from tests.support import EXAMPLES, Command, feed, job

SHARED = "sha256:371f7e4223809d8bce3d52f6a5358e47c4b57aa00cbe0a4d8b47d74f010dffa6"
# A query, its parameters, some of its variables, and their rows.
CASES = [
    ("assertions-as-of", {"time": "2020-01-01"}, "source", []),
    ("below-manual-steps", {"activity": "C1"}, "changedSnapshot dataset snapshot", ["s2|mart.report|r1"]),
    ("boundary-nodes", {"dataset": "vendor.feed"}, "cause id", ["ExternalSupplier|contract-4471"]),
    (
        "changes",
        {"dataset": "mart.report", "since": "2026-08-31"},
        "change detail",
        ["new edge from|mart.balance", "new edge from|vendor.feed", "write|UnknownEffect"],
    ),
    (
        "closed-perimeters",
        {"run": "R1"},
        "granularity component",
        ["DatasetGrain|check-inputs", "DatasetGrain|write-balance"],
    ),
    (
        "column-sources",
        {"dataset": "mart.revenue", "column": "amount"},
        "source sourceColumn",
        ["raw.orders|amount", "raw.rates|rate"],
    ),
    ("columns", {"dataset": "vendor.drop"}, "column", ["amount", "vendor_ref"]),
    ("coverage", {"perimeter": "revenue"}, "revision world covered denominator", ["1|OpenWorld|3|4"]),
    ("current-edges", {"target": "lab.summary"}, "source method", ["lab.samples|Declared"]),
    ("current-edges", {"source": ODD_NAME}, "target mode", ["lab.samples|Indirect"]),
    ("datasets", {"namespace": "nowhere"}, "dataset", []),
    ("declared-only", {"target": "lab.summary"}, "source", ["lab.samples"]),
    ("declared-only", {"target": "lab.samples"}, "source", []),
    ("downstream", {"dataset": "core.ledger"}, "downstream", ["mart.balance", "mart.report"]),
    ("downstream", {"dataset": "lab.intake"}, "downstream", ["lab.samples"]),
    (
        "drift",
        {"run": "L1"},
        "drift subject",
        [
            f"other logic|sha256:{'1' * 64}",
            "output not observed|lab.rejects",
            f"unplanned input|{ODD_NAME}",
            "unplanned output|lab.scratch",
        ],
    ),
    ("drift", {"run": "R1"}, "drift", []),
    ("edges-at", {"target": "mart.report"}, "source", ["mart.balance", "vendor.feed"]),
    ("edges-at", {"target": "lab.summary"}, "source", []),
    ("failed-quality", {"run": "rev-0902"}, "snapshot metric value", ["v8|completeness|0.988"]),
    ("failed-quality", {"run": "rev-0901"}, "metric", []),
    ("failed-writes", {"dataset": "mart.balance"}, "snapshot run sequence state", ["partial|R1|1|Failed"]),
    ("incomplete-runs", {"run": "L1"}, "item reason", ["pinnedRegion|the scheduler does not say"]),
    ("incomplete-runs", {"run": "R1"}, "item", []),
    ("inferred-awaiting-review", {"target": "mart.revenue"}, "source sourceColumn", ["vendor.drop|amount"]),
    ("manual-steps", {"dataset": "mart.balance"}, "snapshot correction evidence", ["s2|C1|FIN-2041"]),
    ("overdue-gaps", {}, "gap dataset", ["late|lab.intake"]),
    ("overdue-gaps", {"time": "2020-08-01"}, "gap", ["late", "mended"]),
    ("overdue-gaps", {"time": "2020-03-01"}, "gap", ["mended"]),
    ("owners", {"owner": "Sales"}, "dataset", ["raw.orders"]),
    ("retries", {"run": "R1"}, "task sequence state", ["write-balance|1|Failed", "write-balance|2|Succeeded"]),
    ("run-inputs", {"run": "R2"}, "dataset snapshot", ["mart.balance|s2", "vendor.feed|s0"]),
    ("shared-logic", {"digest": SHARED}, "pipeline component", ["revenue|sum-revenue", "samples|load"]),
    ("tags", {"dataset": "raw.orders"}, "column tag", ["amount|pii"]),
    ("tombstones", {"target": "lab.summary"}, "source by reason", ["lab.private|Counsel|on request"]),
    ("unexplained-writes", {"dataset": "shop.public.notes"}, "operation account", ["insert|analyst"]),
    ("manual-steps", {"dataset": "shop.public.notes"}, "agent evidence", ["Clerk|T-7"]),
    ("watched", {"name": "shop"}, "namespace", ["postgres://db:5432"]),
    ("unowned", {"namespace": "nowhere"}, "dataset", []),
    ("unpublished", {"dataset": "mart.revenue"}, "snapshot", ["v8", "v9"]),
    ("upstream", {"dataset": "mart.report"}, "upstream", ["core.ledger", "mart.balance", "vendor.feed"]),
    ("upstream", {"dataset": "mart.revenue"}, "upstream", ["raw.orders", "raw.rates"]),
    ("upstream", {"dataset": "lab.summary"}, "upstream", []),
    ("upstream", {"dataset": 'x" } ?s ?p ?o #'}, "upstream", []),
    (
        "why-edge",
        {"source": "mart.balance", "target": "mart.balance"},
        "method evidence producer",
        ["Manual|FIN-2041|C1"],
    ),
    ("withdrawn-edges", {"target": "lab.summary"}, "source state by", ["lab.wrong|Retracted|Auditor"]),
    ("writes", {"dataset": "mart.balance"}, "snapshot effect", ["s1|UnknownEffect", "s2|Update"]),
]
# Each query bound as in its cases, and unbound.
RUNS = [(name, params) for name, params, _, _ in CASES if params] + [(name, {}) for name in querylib.library()]


def picked(result, variables):
    places = [result.variables.index(name) for name in variables.split()]
    return sorted("|".join(row[place].value.removeprefix(LIN) for place in places) for row in result.rows)


def test_every_query_has_a_case():
    assert {case[0] for case in CASES} == set(querylib.library())
    assert len(querylib.library()) >= 20


@pytest.mark.parametrize("name", querylib.library())
def test_a_query_states_its_summary_world_and_parameters(name):
    text = querylib.text(name)
    header = YAML(typ="safe").load("\n".join(line[3:] for line in text.splitlines() if line.startswith("#+")))
    assert header["summary"].endswith(".")
    assert header["world"].startswith(("open", "closed", "as each perimeter"))
    assert [key for item in header["parameters"] for key in item] == querylib.parameters(text)


@pytest.mark.parametrize(("name", "params", "variables", "expected"), CASES)
def test_a_query_gives_its_rows(estate, name, params, variables, expected):
    assert picked(estate.query(name, params), variables) == expected


@pytest.mark.parametrize(("name", "params"), RUNS)
def test_a_server_gives_the_same_rows(estate, server, published, name, params):
    if (server.name, name, params) == ("virtuoso", "changes", {}):
        pytest.skip("Virtuoso can stop answering on this query without parameters, as docs/stores.md says")
    if server.name == "blazegraph" and nests_exists(querylib.text(name)):
        with pytest.raises(QueryError, match="evaluates wrongly"):
            published.view(estate).query(name, params)
        return
    here = estate.query(name, params).rows
    assert Counter(published.view(estate).query(name, params).rows) == Counter(here)
    assert params or here


@pytest.fixture(scope="module")
def in_rdflib(estate):
    return rdflib.Graph().parse(data=estate.export())


@pytest.mark.parametrize(("name", "params"), RUNS)
def test_the_file_gives_the_same_rows_in_rdflib_on_an_export(estate, in_rdflib, name, params):
    def as_rdflib(node):
        is_time = isinstance(node, ox.Literal) and node.datatype.value.endswith("dateTime")
        return node and (str(rdflib.Literal(node.value, datatype=rdflib.XSD.dateTime)) if is_time else node.value)

    found = (
        tuple(None if node is None else str(node) for node in row) for row in in_rdflib.query(query_text(name, params))
    )
    assert Counter(found) == Counter(tuple(map(as_rdflib, row)) for row in estate.query(name, params).rows)


def test_assertions_as_of_a_time_include_what_was_retracted_later(store, remote):
    feed(store, job("one", 0, ["a"], ["b"]))
    then = format_time(now())
    store.retract(edge_between(store, "a", "b"), agent="Auditor")
    feed(store, job("two", 5, ["b"], ["c"]))
    remote.publish(store)
    for view in (store, remote.view(store)):
        assert picked(view.query("assertions-as-of", {"time": then}), "source target") == ["a|b"]
        assert picked(view.query("assertions-as-of"), "source target") == ["b|c"]


def test_chains_leave_out_what_is_retracted_and_end_in_a_cycle(store, remote):
    feed(store, job("one", 0, ["a"], ["b"]), job("two", 5, ["b"], ["c"]), job("three", 9, ["c"], ["b"]))
    feed(store, job("zero", -9, ["z"], ["a"]))
    store.retract(edge_between(store, "z", "a"), agent="Auditor")
    remote.publish(store)
    for view in (store, remote.view(store)):
        assert picked(view.query("upstream", {"dataset": "c"}), "upstream") == ["a", "b"]


def test_a_confirmed_guess_no_longer_awaits_review(store):
    store.ingest(EXAMPLES / "partial-evidence")
    store.confirm(edge_between(store, "vendor.drop", "mart.revenue"), agent="Steward")
    assert store.query("inferred-awaiting-review").rows == ()
    assert picked(store.query("coverage"), "covered") == [str(store.coverage("revenue").covered)]


@pytest.mark.parametrize("form", ["json", "xml", "tsv"])
def test_a_w3c_format_reads_back_as_the_same_terms(estate, form):
    text = Command(estate)("query", "current-edges", "--format", form).stdout
    rows = ox.parse_query_results(text, ox.QueryResultsFormat.from_extension(form))
    assert tuple(map(tuple, rows)) == estate.query("current-edges").rows


def test_csv_keeps_text_from_becoming_a_formula(estate):
    query = "SELECT ?name (-5 AS ?n) { ?d lin:name ?name FILTER (STRSTARTS(?name, '=')) }"
    text = Command(estate)("query", query, "--format", "csv").stdout
    assert list(csv.reader(io.StringIO(text))) == [["name", "n"], [f"'{ODD_NAME}", "-5"]]


def test_a_table_ends_with_the_world_assumption(estate):
    lines = Command(estate)("query", "upstream", "--param", "dataset=lab.summary").stdout.splitlines()
    assert lines == [
        "0 rows",
        "World: open. A dataset that is not listed may still be upstream, and one that is listed may not be; "
        "time, replacements, drops, renames and views are not checked.",
    ]


def test_the_list_and_the_text_need_no_store(run):
    assert [
        entry["name"] for entry in json.loads(run("query", "--list", "--json").stdout)["queries"]
    ] == querylib.library()
    assert 'VALUES ?run { "R\\"1" }' in run("query", "retries", "--show", "--param", 'run=R"1').stdout


def test_a_parameter_may_be_spelt_as_in_grlc(store):
    store.ingest(ESTATE)
    query = "SELECT ?_rows_integer { VALUES ?_rows_integer { UNDEF } ?write lin:rowCount ?_rows_integer }"
    assert [len(store.query(query, {"rows": rows}).rows) for rows in ("9007199254740", "1")] == [1, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["upstrem"], "upstream"),
        (["upstream", "--param", "name=x"], "It has: dataset"),
        (["overdue-gaps", "--param", "time=soon"], "dateTime"),
        (["SELECT ?x {"], "malformed"),
        (["SELECT * FROM <urn:lineage-kg:graph> { ?s ?p ?o }"], "FROM is refused"),
    ],
)
def test_a_faulty_query_is_named(estate, arguments, message):
    result = Command(estate)("query", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
