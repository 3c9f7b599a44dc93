"""Reading YAML: text stays text, faults come all at once, and other people's files are left alone."""

import copy
import json

import pytest

from kg.redaction.text import clean_text
from kg.sources.authored.dates import DateError, read_moment
from tests.authored.support import (
    PIN,
    SIGNED,
    a_correction,
    a_definition,
    a_run,
    ingest_text,
    offer,
    record,
    violations,
)
from tests.support import feed, job, pairs, stored_bytes

pytestmark = pytest.mark.held


def test_every_scalar_is_text(store):
    ingest_text(
        store,
        """
        namespace: NO
        declarations:
          - {agent: off, evidence: 0x1F, date: 2026-03-02, edges: [{
              source: {dataset: 007, snapshot: 2.10}, target: {dataset: true, snapshot: 12e345}}]}
        """,
    )
    [edge] = store.edges().edges
    assert (edge.source.namespace, str(edge.source), str(edge.target)) == ("NO", "007 @2.10", "true @12e345")
    assert edge.evidence[0].name == "0x1F"


@pytest.mark.held(False)
def test_all_faults_come_at_once_with_line_and_mend(store):
    result = ingest_text(
        store,
        """\
        namespace: db
        datasets: [fine]
        boundaries:
          - dataset: feed
            cuase: other
          - dataset: drop
            cause: external-suplier
            date: 03/04/2026
            reason: one
            reason: two
        perimeters:
          - revision: first
        gap: []
        """,
    )
    expected = {5: "Did you mean 'cause'?", 7: "'external-supplier'", 8: "day-first or month-first", 10: "on line 9"}
    expected |= {12: "whole number", 13: "Did you mean 'gaps'?"}
    found = {finding.line: finding.message for finding in violations(result)}
    assert found.keys() == expected.keys()
    assert all(words in found[line] for line, words in expected.items())
    assert not store.path.exists()


LAUGHS = "datasets:\n - &a0 [x, x]\n" + "".join(f" - &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
CHAIN = "datasets:\n - &a0 x\n" + "".join(f" - &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("datasets:\n\t- a\n", "not YAML"),
        ("datasets: [a\nruns: b: c", "not YAML"),
        ("datasets:\n  - dataset:\u00a0a\n    columns: b\n", "Line 2 has a no-break space"),
        ("datasets: [a\x01]", "control character"),
        ("datasets: *nowhere", "no earlier anchor"),
        ("datasets: &self [*self]", "no earlier anchor"),
        ("datasets: [!include other.yaml]", "tag"),
        ("%YAML 1.7\n---\ndatasets: [a]", "not YAML"),
        ('datasets: ["\\UFFFFFFFF"]', "not YAML"),
        ("datasets: " + "[" * 500, "nested deeper"),
        (CHAIN, "nested deeper"),
        (LAUGHS, "aliases expand"),
        ("datasets: [a]", "--namespace"),
        ("runs: []", "nothing to record"),
        ("# only a note", "empty"),
        ("name: shop\nprofile: shop", "no lineage file"),
        ("datasets: [売上、原価]".encode("shift_jis"), "Save it as UTF-8"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_broken_file_is_refused_with_its_cause(store, text, words):
    assert any(words in finding.message for finding in violations(ingest_text(store, text)))


def _mutants(value):
    """Copies with one part replaced by something of another shape."""
    for key in value.keys() if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for other in (None, "none", ["x"], {"x": "y"}, *_mutants(value[key])):
            changed = copy.copy(value)
            changed[key] = other
            yield changed


def test_no_value_of_the_wrong_shape_breaks_the_reader_or_the_importer():
    from kg.model.documents import Document
    from kg.rdf.encoding import encode
    from kg.sources.authored.documents import read_documents
    from kg.sources.authored.nodes import Context, Node
    from kg.sources.reading import Options
    from kg.sources.registry import derive

    class Nothing:
        namespaces = run_ids = edge_ids = staticmethod(lambda _: [])

    sections = {"runs": a_run(), "definitions": a_definition(), "corrections": a_correction()}
    outcomes = set()
    for section, item in sections.items():
        for mutant in _mutants({section: [item]}):
            read = list(read_documents([Node.of(mutant)], Context("f", Options("db", Nothing()))))
            documents = [found for found in read if isinstance(found, Document)]
            outcomes.add(bool(encode(derive(documents, []).records)))
    assert outcomes == {True, False}


def test_a_file_saved_another_way_is_a_duplicate(store):
    ingest_text(store, "namespace: db\nboundaries:\n  - {dataset: café, cause: other, date: 2026-03-02}\n")
    again = "# moved\r\nboundaries:\r\n- date: 2 March 2026\r\n  cause: Other\r\n  dataset: 'café'\r\nnamespace: db\r\n"
    for encoding in ("utf-16", "utf-8-sig", "cp1252"):
        result = ingest_text(store, again.encode(encoding), "other.yml")
        assert (result.accepted, result.duplicates, result.rejected) == (0, 1, 0)


def test_in_a_folder_other_peoples_files_are_skipped_and_our_broken_ones_are_not(store, tmp_path):
    foreign = {
        "dbt_project.yml": "name: shop\nversion: 1\nmodels:\n  shop: {+materialized: table}\n",
        "action.yml": "name: build\ndescription: it builds\nruns:\n  using: node20\n",
        "chart.yaml": "{{- if .Values.x }}\nkind: Service\n",
        "kustomization.yaml": "namespace: prod\nresources: [a.yaml]\n",
        "flights.csv": "source,target,date,price\nAMS,OSL,2026-01-01,90\n",
        "README.md": "source,target,agent,evidence,date\na,b,Steward,T-1,2026-03-02\n",
    }
    folder = tmp_path / "project"
    folder.mkdir()
    ours = {
        "good.yaml": "namespace: db\ndatasets: [a]",
        "typo.yaml": "namespace: db\nboundries: [b]",
        "cut.yaml": "runs: [",
    }
    for name, text in (foreign | ours).items():
        (folder / name).write_text(text)
    result = store.ingest(folder)
    assert (result.accepted, len(result.skipped)) == (1, len(foreign))
    assert {finding.source.rpartition("/")[2] for finding in violations(result)} == {"typo.yaml", "cut.yaml"}


def test_standard_input_is_told_by_its_content(run, store):
    assert run("ingest", "-", input="# a note\nnamespace: db\ndatasets: [a]\n").exit_code == 0
    sheet = "source;target;agent;evidence;date\na;a;Steward;T-1;2026-03-02\n"
    assert run("ingest", "-", input=sheet).exit_code == 0
    assert pairs(store.edges().edges) == [("a", "a")]


def test_a_file_can_name_the_datasets_and_runs_of_events(store):
    feed(store, job("job-1", 0, ["a"], ["b"], dbt_run={"invocation_id": "other-id"}))
    sections = {
        "declarations": [{**SIGNED, "edges": [{"source": "b", "target": "a"}]}],
        "supplements": [{"run": "other-id", **SIGNED, "pin": {"region": "eu"}}],
    }
    assert ingest_text(store, json.dumps(sections)).accepted == 2
    assert {(d.namespace, d.name) for d in store.datasets().datasets} == {("db", "a"), ("db", "b")}
    [region] = [item for item in store.runs("job-1").runs[0].detail.pin if item.item == "region"]
    assert [said.value for said in region.attested] == ["eu"]


def test_a_name_in_two_namespaces_is_not_guessed(store):
    record(store, datasets=["a", {"dataset": "a", "namespace": "lake"}])
    [finding] = violations(ingest_text(store, "boundaries: [{dataset: a, cause: other}]"))
    assert "several namespaces (db, lake)" in finding.message


def test_names_that_look_alike_stay_apart_with_a_warning(store):
    result = record(store, datasets=["mart.sales", "Mart.Sales"])
    assert [finding.rule for finding in result.findings] == ["look-alike"]
    assert len(store.datasets().datasets) == 2


@pytest.mark.held(False)
def test_no_secret_is_stored_or_shown(store):
    pin = PIN | {
        "parameters": {"db": {"password": "CANARY-1"}, "url": "https://u:CANARY-2@host/x", "day": "monday"},
        "dependencies": {"tokenizers": "0.21"},
        "secrets": ["API_TOKEN=CANARY-3"],
        "logic": [{"component": "load", "digest": "sha256:c", "locator": "https://CANARY-4@git/x?token=CANARY-5"}],
    }
    fix = a_correction(reason="reset with password: CANARY-6", evidence="https://wiki/p?sig=CANARY-7")
    record(
        store, runs=[a_run(pin=pin)], corrections=[fix], datasets=[{"dataset": "t", "namespace": "pg://u:CANARY-8@h"}]
    )
    refused = offer(store, boundaries=[{"dataset": "x", "cause": "token=CANARY-9"}])
    assert "CANARY" not in str(violations(refused)[0])
    assert b"CANARY" not in stored_bytes(store)
    pinned = {item.item: item.pinned for item in store.runs("R").runs[0].detail.pin}
    assert ("day = monday" in pinned["parameters"], pinned["dependencies"]) == (True, ("tokenizers = 0.21",))
    assert "db.password (a secret)" in pinned["secrets"]


@pytest.mark.parametrize("text", ["basic reconciliation of the ledger", "see FIN-12: approved", "sha256:" + "ab" * 32])
def test_ordinary_words_are_no_secret(text):
    assert clean_text(text) == text


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-15", "2026/3/15", "20260315", "15.03.2026", "15/3/26", "03/15/2026", "15-Mar-26", "15MAR2026"),
        *("March 15th, 2026", "Sunday, 15 March 2026", "2026年3月15日"),
    ],
)
def test_a_date_is_read_however_it_is_spelled(text):
    assert read_moment(text).text == "2026-03-15"


@pytest.mark.parametrize(
    ("text", "assumed"),
    [
        ("2026-03-15T15:30:00+01:00", False),
        ("20260315T143000Z", False),
        ("3/15/2026 2:30 PM", True),
        ("15 Mar 2026 14:30 UTC", False),
    ],
)
def test_a_time_comes_out_in_utc(text, assumed):
    assert read_moment(text) == ("2026-03-15T14:30:00Z", assumed)


@pytest.mark.parametrize(
    "text", ["03/04/2026", "3.4.26", "2026-02-30", "March 2026", "46096", "2026-03-15 14:30 CET", "soon"]
)
def test_a_doubtful_date_is_not_guessed(text):
    with pytest.raises(DateError):
        read_moment(text)


def test_an_escaped_emoji_is_one_character_and_half_of_one_is_refused(store):
    record(store, boundaries=[{"dataset": "drop 😀", "cause": "other"}])
    assert [dataset.name for dataset in store.datasets().datasets] == ["drop 😀"]
    [fault] = violations(offer(store, boundaries=[{"dataset": "drop \ud83d", "cause": "other"}]))
    assert (fault.line, "half a character" in fault.message) == (5, True)
