"""Every question gives the same answer on the embedded index and on each real server, `kg serve` included."""

import json
import shlex
from collections import Counter

import pytest

import kg
from kg.cli.app import COMMANDS, cli
from kg.errors import StoreError
from kg.index.remote import marker
from kg.index.remote.address import DEFAULT, GRAPH, Address
from kg.rdf.terms import LIN
from tests.costs.test_repeats import COPY, script
from tests.costs.test_some_runs import HASH, TAGGED, masks
from tests.exchange.support import ODD_NAME, Remote, edge_between, parsed, triples_of
from tests.questions.histories import changed, ran, spark
from tests.support import Command, at, feed, job
from tests.web.support import serving

pytestmark = pytest.mark.slow

QUESTIONS = [
    "datasets",
    "datasets mart",
    "runs",
    "runs R1",
    "runs 01a05a43-fc00-7281-81fb-8b41822d8139",
    "edges",
    "edges --run rev-0902",
    "edges --compact",
    "trace mart.report",
    "trace mart.report --snapshot r1",
    "trace mart.report --intended",
    "trace mart.revenue --column amount --values",
    "trace mart.revenue --latest --evidenced",
    "trace mart.balance --run R1",
    "trace clinic.mart.ward_export",
    "trace lab.summary",
    "impact vendor.feed",
    "impact clinic.raw.visits --depth 2",
    f"impact {shlex.quote(ODD_NAME)}",
    "depends mart.report core.ledger",
    "depends mart.balance core.holidays --run R1",
    "depends mart.revenue vendor.drop",
    "writes clinic.mart.ward_daily",
    "trace clinic.mart.ward_export --at now",
    "tagged pii --at now",
    "explain {edge}",
    "explain {erased}",
    "reproducible R1",
    "reproducible L1",
    "reproducible --dataset mart.revenue --snapshot v9",
    "diff rev-0901 rev-0902",
    "reconcile L1",
    "reconcile rev-0902",
    "coverage revenue",
    "gaps",
    "tagged pii",
    "disagreements",
    "unexplained",
    "review",
    "coverage revenue --trend",
    "validate",
    "query 'ASK { ?edge lin:manual true }'",
    "query 'SELECT ?n { ?w lin:rowCount ?n } ORDER BY DESC(?n) LIMIT 2'",
]
EXPORTS = ["--format turtle", "--format prov", "--format openlineage", "--run R1", "--dataset lab.summary"]


def test_the_list_has_every_command_that_takes_an_endpoint():
    commands = {name: cli.get_command(None, name) for name in COMMANDS}
    asking = {name for name, command in commands.items() if any(p.name == "endpoint" for p in command.params)}
    assert asking == {question.split()[0] for question in QUESTIONS} | {"export"}


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_question_has_one_answer(estate, published, run, question):
    assert_one_answer(estate, run, question, published.options)


@pytest.fixture(scope="module")
def served(estate, tmp_path_factory):
    """The endpoint of `kg serve`, on a copy of the estate. One question can be thousands of requests."""
    copy = tmp_path_factory.mktemp("served") / "store"
    estate.backup(copy)
    with serving(kg.open(copy), program="tests.open_once") as server:
        yield f"{server.url}/sparql"


# It runs the embedded engine, so one question for each command is enough.
@pytest.mark.parametrize("question", {question.split()[0]: question for question in QUESTIONS}.values())
def test_our_own_server_gives_the_same_answer(estate, served, run, question):
    assert_one_answer(estate, run, question, ["--endpoint", served])


def test_our_own_server_exports_the_same_text_and_has_no_other_graph(estate, served, run):
    for graph in ([], ["--graph", "default"]):
        assert run("export", "--endpoint", served, *graph).stdout == Command(estate)("export").stdout
    mistyped = run("edges", "--endpoint", served, "--graph", "urn:test:other")
    assert (mistyped.exit_code, mistyped.stdout, "default graph" in mistyped.stderr) == (2, "", True)


def test_our_own_server_takes_no_publish(estate, served):
    with pytest.raises(StoreError, match="read-only"):
        estate.publish(served)


@pytest.mark.parametrize("graph", [GRAPH, DEFAULT])
def test_our_own_server_answers_no_question_across_a_write(store, graph):
    feed(store, job("one", 0, ["a"], ["b"]))
    with serving(store) as server:
        url = f"{server.url}/sparql"
        with (
            pytest.raises(StoreError, match="took in a write"),
            marker.published(Address(url, graph), for_questions=True),
        ):
            server.send(job("two", 5, ["b"], ["c"]))
        assert store.at_endpoint(url, graph).depends("c", "a").verdict == "yes"


def assert_one_answer(estate, run, question, endpoint):
    if "{e" in question:
        erased = estate.query("tombstones").rows[0][-1].value
        question = question.format(edge=edge_between(estate, "core.ledger", "mart.balance"), erased=erased)
    here = Command(estate)(*shlex.split(question), "--json")
    there = run(*shlex.split(question), "--json", *endpoint)
    assert (here.exit_code, there.exit_code) == (0, 0), here.stderr + there.stderr
    # An endpoint has no journal, and so no commit to name.
    assert json.loads(there.stdout) == {key: v for key, v in json.loads(here.stdout).items() if key != "commit"}
    assert not run.workspace.path.exists()


def test_contents_are_followed_alike(store, remote):
    made = "create table t as select x, y from a", "create view v as select x from t", "alter table t rename to o"
    later = (
        "create table t as select x, y from b",
        "create table r as select x from v",
        "update o set x = 0; drop table t",
    )
    feed(store, ran(*made, *later, system="postgres"), spark(0, ["p"], "q"), spark(9, [], changed("s", "RENAME", "q")))
    remote.publish(store)

    def answers(view):
        for time in (None, "now", at(45)):
            yield from (view.depends("r", name, at=time) for name in "ab")
            yield from (view.trace("o", column="x", at=time), view.impact("a", at=time), view.impact("p", at=time))
        yield view.writes("t")

    here = [answer.to_json() for answer in answers(store)]
    assert [answer["verdict"] for answer in here[:2]] == ["yes", "unknown"]
    assert [answer.to_json() for answer in answers(remote.view(store))] == here


def test_failures_bear_on_masks_alike(store, remote):
    passing = "drop table {1}; create table {1} as select x from {0}; drop table {1}"
    feed(store, TAGGED, *(script(name, 0, HASH, "raw", name) for name in ("kept", "spilt")))
    feed(store, script("f1", 10, passing, "raw", "kept", "FAIL"), script("f2", 10, COPY, "raw", "spilt", "FAIL"))
    remote.publish(store)
    here = store.tagged("pii")
    assert (masks(store), len(here.assumptions)) == ({("kept", "x"): True, ("spilt", "x"): False}, 1)
    assert remote.view(store).tagged("pii").to_json() == here.to_json()


@pytest.mark.parametrize("question", [q for q in QUESTIONS if q.startswith(("trace", "impact", "tagged"))])
def test_the_ways_for_large_stores_give_one_answer_too(estate, published, run, question, monkeypatch):
    for name in ("decided.FEW", "walk.hops.FEW", "walk.columns._FEW_COLUMNS"):
        monkeypatch.setattr(f"kg.questions.{name}", 0)
    monkeypatch.setattr("kg.questions.graph.Graph.has_more", lambda *_, than: False)
    assert_one_answer(estate, run, question, published.options)


@pytest.mark.parametrize("options", EXPORTS)
def test_an_export_is_the_same_text(estate, published, run, options):
    here, there = Command(estate)("export", *options.split()), run("export", *options.split(), *published.options)
    assert (here.exit_code, there.exit_code) == (0, 0), there.stderr
    assert there.stdout == here.stdout


def test_the_published_graph_is_the_export(estate, published):
    assert published.triples() == triples_of(estate)


@pytest.mark.parametrize(
    "query",
    [
        "CONSTRUCT { ?d rdfs:label ?name } WHERE { ?d a lin:DatasetReference ; lin:name ?name }",
        "CONSTRUCT WHERE { ?run lin:startedAt ?at }",
        "CONSTRUCT { ?run a ?run } { ?run a lin:Run ; lin:id ?id } ORDER BY DESC(?id) LIMIT 2",
        "DESCRIBE ?run { ?run lin:id 'L1' }",
        "DESCRIBE <urn:lineage-kg:export>",
    ],
)
def test_a_graph_query_has_one_answer(estate, published, query):
    assert set(published.view(estate).query(query).triples) == set(estate.query(query).triples) != set()


def test_validation_finds_in_the_server_what_it_finds_in_a_file(estate, remote, run, tmp_path):
    remote.publish(estate)
    guess = estate.query("inferred-awaiting-review").rows[0][-1]
    remote.change("DELETE", f"{guess} <{LIN}dependencyMode> <{LIN}Indirect>")
    remote.change("INSERT", f"{guess} <{LIN}dependencyMode> <{LIN}Direct> ; <{LIN}granularity> <urn:test:none>")
    retry = estate.query("SELECT ?a { ?a lin:sequence 2 ; lin:ofTask/^lin:ofTask/lin:sequence 1 } ORDER BY ?a").rows[0][
        0
    ]
    remote.change("DELETE", f"{retry} <{LIN}sequence> 2")
    remote.change("INSERT", f"{retry} <{LIN}sequence> 7")
    (tmp_path / "graph.nt").write_text("".join(f"{s} {p} {o} .\n" for s, p, o in remote.triples()), encoding="utf-8")
    results = run("validate", "--json", *remote.options), run("validate", "--json", tmp_path / "graph.nt")
    there, here = ({(f["rule"], f["focus"]) for f in json.loads(r.stdout)["findings"]} for r in results)
    assert results[0].exit_code == 1
    assert there == here
    assert {("inferred-never-direct", guess.value), ("attempt-preserved", retry.value)} <= there


TERMS = [
    "true",
    "false",
    "1",
    "1.5",
    '"true"',
    '"1"',
    '"true"@en',
    "<urn:test:x>",
    '"2026-01-01T00:00:00Z"^^xsd:dateTime',
]


@pytest.mark.parametrize("rule", ["sh:in ( {} )", "sh:not [ sh:in ( {} ) ]", "sh:in ( {} <urn:test:y> 'z' )"])
def test_a_server_tells_terms_apart_as_a_file_does(remote, run, tmp_path, rule):
    head = "@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .\n"
    data = head + "".join(f"<urn:test:{n}> <urn:test:p> {term} .\n" for n, term in enumerate(TERMS))
    shapes = "".join(
        f'<urn:test:s{n}> sh:targetSubjectsOf <urn:test:p> ; sh:path <urn:test:p> ; sh:message "{n}" ; '
        f"{rule.format(term)} .\n"
        for n, term in enumerate(TERMS)
    )
    (tmp_path / "data.ttl").write_text(data)
    (tmp_path / "shapes.ttl").write_text(head + shapes)
    remote.change("INSERT", "".join(f"{s} {p} {o} .\n" for s, p, o in parsed(data)))
    there, here = (
        json.loads(run("validate", "--json", "--shapes", tmp_path / "shapes.ttl", *where).stdout)["findings"]
        for where in (remote.options, [tmp_path / "data.ttl"])
    )
    assert {(f["message"], f["focus"]) for f in there} == {(f["message"], f["focus"]) for f in here} != set()


@pytest.fixture(scope="session")
def wide(tmp_path_factory):
    """More than 10,000 datasets, which is where Virtuoso cuts a result."""
    folder = tmp_path_factory.mktemp("wide")
    names = "".join(f"  - t{number}\n" for number in range(10_050))
    (folder / "wide.yaml").write_text(f"namespace: db\ndatasets:\n{names}")
    workspace = kg.open(folder / "store")
    assert workspace.ingest(folder / "wide.yaml").rejected == 0
    return workspace


@pytest.mark.parametrize("server", ["virtuoso"], indirect=True)
def test_more_than_ten_thousand_rows_arrive_whole(wide, remote):
    """Of the tested servers, only Virtuoso cuts a result there."""
    remote.publish(wide, quick=True)
    there = remote.view(wide)
    assert len(there.datasets().datasets) == 10_050
    assert there.datasets() == wide.datasets()
    for query in (
        "SELECT ?name { ?d lin:name ?name } ORDER BY DESC(?name)",
        "SELECT ?name { ?d lin:name ?name } ORDER BY ?name OFFSET 5",
    ):
        assert there.query(query).rows == wide.query(query).rows
    equal_rows = "SELECT ?namespace { ?d lin:namespace ?namespace }"
    assert Counter(there.query(equal_rows).rows) == Counter(wide.query(equal_rows).rows)
    graph = "CONSTRUCT WHERE { ?d lin:name ?name }"
    assert set(there.query(graph).triples) == set(wide.query(graph).triples)


def test_the_past_is_not_answered_from_the_present(published, run):
    result = run("trace", "mart.report", "--as-of", "2026-01-01", *published.options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "journal" in result.stderr


@pytest.mark.parametrize("question", [("edges",), ("validate",), ("query", "upstream")])
def test_a_mistyped_graph_is_no_empty_answer(published, run, question):
    result = run(*question, *Remote(published.url, "urn:test:estat").options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "is empty" in result.stderr


def test_an_export_that_was_loaded_by_hand_answers_only_while_it_is_whole(estate, remote, run):
    store = remote.store
    store.ask("ASK { ?s ?p ?o }")
    store.connection.insert(triples_of(estate))
    assert remote.view(estate).trace("mart.report").to_json() == estate.trace("mart.report").to_json()
    edge = edge_between(estate, "core.ledger", "mart.balance")
    remote.change("INSERT", f"<urn:test:change> <{LIN}changes> <{edge}> ; <{LIN}state> <{LIN}Retracted>")
    assert "not one whole export" in run("trace", "mart.report", *remote.options).stderr
