"""Jena's SHACL engine, given only an export and `shapes/*.ttl`, finds what `kg validate` finds."""

import subprocess

import pytest
from rdflib import SH, Graph

from kg import resources
from kg.rdf.terms import LIN, to_ntriples
from tests.exchange import servers
from tests.exchange.support import triples_of
from tests.support import ROOT

pytestmark = pytest.mark.fuseki


def jena_report(data):
    """Jena's `sh:conforms`, and the severity and focus node of each result."""
    shapes = data.with_name("shapes.ttl")
    shapes.write_text("".join(path.read_text(encoding="utf-8") for path in resources.shape_files()), encoding="utf-8")
    command = servers.jena("shacl.shacl", "validate", "--shapes", shapes, "--data", data)
    report = Graph().parse(data=subprocess.run(command, capture_output=True, check=True).stdout, format="turtle")
    [conforms] = report.objects(None, SH.conforms)
    return conforms.value, {
        (report.value(result, SH.resultSeverity).fragment.lower(), str(report.value(result, SH.focusNode)))
        for result in report.objects(None, SH.result)
    }


def exported(workspace, folder):
    path = folder / "export.ttl"
    path.write_text(workspace.export("turtle"), encoding="utf-8")
    return path


def found_by(validation):
    return {(finding.severity.value, finding.focus) for finding in validation.findings}


def test_the_export_of_a_complete_store_conforms(store, tmp_path):
    assert store.ingest(ROOT / "tests" / "conformance" / "base.ttl").rejected == 0
    assert jena_report(exported(store, tmp_path)) == (True, set())


def test_the_export_of_an_incomplete_store_has_our_warnings_and_no_violation(estate, tmp_path):
    _, found = jena_report(exported(estate, tmp_path))
    assert {severity for severity, _ in found} == {"warning"}
    assert found == found_by(estate.validate())


def test_a_broken_export_does_not_conform(estate, tmp_path):
    guess = estate.query("inferred-awaiting-review").rows[0][-1]
    [(dataset,)] = estate.query("SELECT ?d { ?d a lin:DatasetReference ; lin:name 'core.ledger' }").rows
    dropped = {(str(guess), f"<{LIN}dependencyMode>"), (str(dataset), f"<{LIN}namespace>")}
    triples = {triple for triple in triples_of(estate) if triple[:2] not in dropped}
    triples.add((str(guess), f"<{LIN}dependencyMode>", f"<{LIN}Direct>"))
    broken = tmp_path / "broken.nt"
    broken.write_text(to_ntriples(triples), encoding="utf-8")
    conforms, found = jena_report(broken)
    assert not conforms
    assert {("violation", guess.value), ("violation", dataset.value)} <= found
    assert found == found_by(estate.validate(broken))
