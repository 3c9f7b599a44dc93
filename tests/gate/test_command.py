"""`kg validate`: verdicts, exit codes, places and report formats."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner, Result
from rdflib import SH, Graph, Literal, URIRef

from kg import resources
from kg.cli.app import cli
from kg.rdf.terms import literal, to_ntriples
from tests.gate.support import HEAD, lineage
from tests.support import job, write_events

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/airflow"
NAME = '<b>&"[link](x)\x1b[31m\nviolation forged'
LINE = HEAD.count("\n") + 1
OWNED = HEAD + ":Owned sh:targetClass lin:Run ; sh:property [ sh:path :steward ; sh:minCount 1 ] ."


@pytest.fixture(autouse=True)
def _files(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KG_STORE", raising=False)
    Path("good.nt").write_text(to_ntriples(lineage()))
    Path("bad file.ttl").write_text(f"{HEAD}:d a lin:DatasetReference ; lin:name {literal(NAME)} .")
    Path("foreign.ttl").write_text(f"{HEAD}:a :p :b .")
    Path("team.ttl").write_text(OWNED)


def kg(*arguments: str, stdin: str | None = None) -> Result:
    return CliRunner().invoke(cli, arguments, input=stdin, catch_exceptions=False)


@pytest.mark.parametrize(
    ("arguments", "code", "verdict"),
    [
        (["good.nt"], 0, "conforms, but is incomplete: 1 warning."),
        (["good.nt", "--engine", "pyshacl"], 0, "conforms, but is incomplete: 1 warning."),
        (["good.nt", "--strict"], 1, "incomplete: 1 warning, and --strict allows none."),
        (["good.nt", "--shapes", "team.ttl"], 1, "does not conform: 2 violations, 1 warning."),
        (["good.nt", "bad file.ttl"], 1, "does not conform: 1 violation, 1 warning."),
        (["foreign.ttl"], 0, "nothing checked: no shape found a target."),
        (["absent.ttl"], 2, ""),
        (["good.nt", "--shapes", "foreign.ttl"], 2, ""),
        (["good.nt", "--json", "--format", "sarif"], 2, ""),
    ],
)
def test_verdict_and_exit_code(arguments: list[str], code: int, verdict: str) -> None:
    result = kg("validate", *arguments)
    assert (result.exit_code, result.stdout.partition("\n")[0]) == (code, verdict)


def test_standard_input() -> None:
    assert kg("validate", "-", stdin=Path("bad file.ttl").read_text()).exit_code == 1


def test_files_are_one_graph_and_an_unchecked_one_is_named() -> None:
    Path("rest.ttl").write_text(f"{HEAD}:d lin:namespace 'warehouse' .")
    report = json.loads(kg("validate", "bad file.ttl", "rest.ttl", "foreign.ttl", "--json").stdout)
    assert (report["conforms"], report["complete"], report["findings"]) == (True, True, [])
    assert ["foreign.ttl" in note for note in report["notes"]] == [True]


@pytest.mark.parametrize("form", ["text", "turtle", "sarif", "junit"])
def test_every_report_names_the_profile_and_admits_that_nothing_was_checked(form: str) -> None:
    report = kg("validate", "foreign.ttl", "--format", form).stdout
    assert resources.profile_version() in report
    assert resources.profile_digest() in report
    assert "No shape found a target" in report


def test_text_gives_the_place_and_no_control_code() -> None:
    report = kg("validate", "bad file.ttl").stdout
    assert f"bad file.ttl:{LINE}" in report
    assert "\nviolation forged" not in report


def test_json() -> None:
    (finding,) = json.loads(kg("validate", "good.nt", "bad file.ttl", "--json").stdout)["findings"][:1]
    assert finding == {
        "rule": "external-masters",
        "severity": "violation",
        "message": "A dataset needs exactly one namespace. Name the system that masters it.",
        "focus": "urn:x:d",
        "source": "bad file.ttl",
        "line": LINE,
        "label": NAME,
    }


def test_the_shacl_report_is_standard() -> None:
    report = Graph().parse(data=kg("validate", "bad file.ttl", "--format", "turtle").stdout, format="turtle")
    (result,) = report.objects(None, SH.result)
    assert list(report.objects(None, SH.conforms)) == [Literal(False)]
    assert report.value(result, SH.focusNode) == URIRef("urn:x:d")
    assert report.value(result, SH.resultPath) == URIRef("urn:lineage-kg:ns#namespace")
    assert report.value(result, SH.sourceConstraintComponent) == SH.MinCountConstraintComponent


def test_sarif() -> None:
    (run,) = json.loads(kg("validate", "bad file.ttl", "--format", "sarif").stdout)["runs"]
    (result,) = run["results"]
    assert {"id": result["ruleId"]} in run["tool"]["driver"]["rules"]
    assert result["level"] == "error"
    assert r"\[link\](x)" in result["message"]["text"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "bad%20file.ttl"},
        "region": {"startLine": LINE},
    }


def sarif_places(*arguments: str) -> dict[str, tuple[str, int]]:
    """The file and line of each result, by the name of its focus."""
    (run,) = json.loads(kg("validate", *arguments, "--format", "sarif").stdout)["runs"]
    return {
        place["logicalLocations"][0]["name"]: (
            place["physicalLocation"]["artifactLocation"]["uri"],
            place["physicalLocation"]["region"]["startLine"],
        )
        for result in run["results"]
        for place in result["locations"]
    }


def test_sarif_of_a_store_points_at_the_lines_that_were_ingested() -> None:
    Path("in").mkdir()
    events = write_events(Path("in/all events.jsonl"), job("one", 0, ["a"], ["b"]), job("two", 5, ["c"], ["d"]))
    Path("in/more.yaml").write_text("namespace: db\ndatasets:\n  - first\n  - second\n")
    Path("all.ttl").write_text(OWNED.replace("lin:Run", "lin:Run, lin:DatasetReference"))
    assert kg("ingest", str(events.absolute()), "in/more.yaml").exit_code == 0
    places = sarif_places("--shapes", "all.ttl")
    lines = {"one of one": 1, "a": 2, "b": 2, "two of two": 3, "c": 4, "d": 4}
    assert places == {
        **{name: ("in/all%20events.jsonl", line) for name, line in lines.items()},
        "first": ("in/more.yaml", 3),
        "second": ("in/more.yaml", 4),
    }


def test_sarif_has_a_place_where_no_line_or_no_file_is_known() -> None:
    Path("bad.jsonld").write_text(json.dumps({"@id": "urn:x:d", "@type": "urn:lineage-kg:ns#DatasetReference"}))
    assert sarif_places("bad.jsonld") == {"urn:x:d": ("bad.jsonld", 1)}
    Path("absent.ttl").write_text(OWNED.replace("sh:targetClass lin:Run", "sh:targetNode :absent"))
    assert sarif_places("foreign.ttl", "--shapes", "absent.ttl") == {"urn:x:absent": ("foreign.ttl", 1)}
    assert kg("ingest", "good.nt").exit_code == 0
    places = sarif_places("--shapes", "absent.ttl")
    assert places.pop("urn:x:absent") == ("lineage-graph", 1)
    assert set(places.values()) == {("good.nt", 1)}


@pytest.mark.parametrize(
    ("options", "failed"), [([], ["external-masters"]), (["--strict"], ["boundary-cause", "external-masters"])]
)
def test_junit_fails_the_rules_that_fail_the_command(options: list[str], failed: list[str]) -> None:
    (suite,) = ElementTree.fromstring(kg("validate", "good.nt", "bad file.ttl", "--format", "junit", *options).stdout)
    assert [case.get("name") for case in suite.findall("testcase[failure]")] == failed
    assert suite.get("failures") == str(len(failed))


@pytest.mark.slow
def test_a_real_store_and_its_export_have_the_findings_that_pyshacl_has() -> None:
    assert kg("ingest", str(EXAMPLE)).exit_code == 0
    Path("export.ttl").write_text(kg("export").stdout, encoding="utf-8")
    ways = (["--engine", "pyshacl"], [], ["export.ttl"])
    reports = [json.loads(kg("validate", *way, "--shapes", "team.ttl", "--json").stdout) for way in ways]
    found = [{(f["focus"], f["rule"], f["label"]) for f in report["findings"]} for report in reports]
    assert found[0] == found[1] == found[2] != set()
