import json
import re
from pathlib import Path

import pytest
import rdflib

from kg import resources
from tests.support import ROOT

HERE = Path(__file__).parent
CASES = json.loads((HERE / "manifest.json").read_text())
LIN, SH = rdflib.Namespace("urn:lineage-kg:ns#"), rdflib.SH


@pytest.fixture(scope="module")
def shapes():
    graph = rdflib.Graph()
    for path in resources.shape_files():
        graph.parse(path)
    return graph


@pytest.mark.parametrize("engine", ["sparql", "pyshacl"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: Path(case["data"][-1]).stem)
def test_a_case_gives_its_findings(store, case, engine):
    found = store.validate([HERE / name for name in case["data"]], engine=engine).findings
    assert {(f.rule, f.severity, f.focus) for f in found} == {tuple(f.values()) for f in case["findings"]}


def test_every_rule_has_its_shape_its_cases_and_its_place_in_the_docs(shapes):
    in_shapes = {str(code) for code in shapes.objects(None, LIN.rule)}
    passing = {case["rule"] for case in CASES if not case["findings"]}
    failing = {case["rule"] for case in CASES if case["rule"] in {finding["rule"] for finding in case["findings"]}}
    table = (ROOT / "docs" / "rules.md").read_text().partition("## Findings that are not rules")[0]
    assert in_shapes == passing == failing == set(re.findall(r"^\| `([a-z-]+)`", table, re.MULTILINE))
    assert {HERE / case["data"][-1] for case in CASES} == set((HERE / "cases").iterdir())


def test_every_message_starts_with_its_rule_and_says_how_to_mend(shapes):
    for shape, code in shapes.subject_objects(LIN.rule):
        own = list(shapes.objects(shape, SH.message))
        nested = [shapes.value(part, SH.message) for part in shapes.objects(shape, SH.property)]
        assert own or nested, shape
        for message in own + nested:
            assert re.fullmatch(rf"{code}: .+[.;] .+\.", str(message)), (shape, message)
