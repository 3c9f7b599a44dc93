import ast
import re
from pathlib import Path

import pytest

from kg.model import findings

ROOT = Path(__file__).parents[2]
BUILT = {
    *("Run", "Task", "Attempt", "Manifest", "Supplement", "InputBinding", "LineageAssertion"),
    *("Materialization", "PossibleWrite", "DeclaredOutput", "Definition", "Component", "ExpectedDerivation"),
}


def test_only_the_builder_makes_the_records_of_runs_edges_and_definitions():
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text(encoding="utf-8"))
        for path in (ROOT / "kg" / "sources").rglob("*.py")
    }
    made = {
        (module.split(".")[2], name)
        for module, tree in modules.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and (name := ast.unparse(node.func).removesuffix(".seal")) in BUILT
    }
    assert made == {("build", name) for name in BUILT}


@pytest.mark.parametrize("name", ["APPEND_ONLY", "ATTEMPT_PRESERVED", "DEFINITION_IMMUTABLE", "RUN_PINS"])
def test_a_rule_code_in_the_code_is_one_that_a_shape_states(name):
    shapes = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "shapes").glob("*.ttl"))
    assert getattr(findings, name) in re.findall(r'lin:rule "([^"]+)"', shapes)
