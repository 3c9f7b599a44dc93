"""Literals are judged as they are written, and alike in Python and in SPARQL."""

from pathlib import Path

import pytest

from kg.gate.validator import Validator
from kg.rdf.terms import term
from kg.shacl.literals import datatype_expression, is_well_formed, where_true
from tests.gate.support import HEAD

# Each datatype with texts that are sound, and texts that are not.
CASES = {
    "integer": (["0", "-7", "9" * 30], ["", "1.0", "1 ", "1_0", "1\\n"]),
    "decimal": (["1.5", "-3"], ["1e3", "."]),
    "double": (["1e3", "-INF", "NaN"], ["1e", "one"]),
    "boolean": (["true", "0"], ["True", "yes"]),
    "date": (["2024-02-29", "2000-02-29Z"], ["2025-02-29", "1900-02-29", "2025-04-31", "2025-1-1"]),
    "dateTime": (
        ["2025-12-31T23:59:59.5+14:00", "2025-01-01T00:00:00"],
        ["2025-01-01", "2025-01-01 00:00:00Z", "2025-13-01T00:00:00Z", "2025-01-01T25:00:00Z"],
    ),
    "duration": (["P1Y2M3DT4H5M6.7S", "-PT5M"], ["P", "1D"]),
    "hexBinary": (["", "0aF1"], ["abc"]),
}


@pytest.mark.parametrize("name", CASES)
def test_python_and_sparql_agree_on_what_is_well_formed(name: str) -> None:
    (sound, unsound), datatype = CASES[name], term(f"xsd:{name}")
    nodes = [f'"{text}"^^{datatype}' for text in sound + unsound]
    expected = set(range(len(sound)))
    assert {index for index, node in enumerate(nodes) if is_well_formed(node)} == expected
    assert where_true(datatype_expression(datatype, "?a"), "?a", [(node,) for node in nodes]) == expected


AS_WRITTEN = [
    ("sh:datatype xsd:int", '"1"^^xsd:int', True),
    ("sh:datatype xsd:integer", '"1"^^xsd:int', False),
    ("sh:datatype xsd:byte", '"-128"^^xsd:byte', True),
    ("sh:minCount 1", '"128"^^xsd:byte', False),
    ("sh:minCount 1", '"-1"^^xsd:nonNegativeInteger', False),
    ("sh:minCount 1", '"P1DT"^^xsd:duration', False),
    ("sh:maxCount 1", "1 , 01", False),
    ("sh:in ( 1.5 )", "1.50", False),
    ("sh:pattern '0$'", "1.50", True),
    ("sh:maxLength 3", "1.50", False),
    ("sh:pattern '.'", "[]", False),
    ("sh:lessThanOrEquals :p", ":b", False),
]


@pytest.mark.parametrize(("constraint", "value", "conforms"), AS_WRITTEN)
def test_files_are_judged_as_written(constraint: str, value: str, conforms: bool, tmp_path: Path) -> None:
    (path := tmp_path / "data.ttl").write_text(f"{HEAD} :a :p {value} .")
    shapes = f"{HEAD} :S sh:targetNode :a ; sh:property [ sh:path :p ; {constraint} ] ."
    assert Validator([shapes]).validate_files([path]).conforms == conforms
