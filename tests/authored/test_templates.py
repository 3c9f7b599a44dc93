"""Starter files ingest as they are, and the JSON Schema agrees with the reader."""

import json

import jsonschema
import pytest
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor

from kg.sources.authored.forms import SECTIONS
from kg.sources.authored.starters import SCHEMA, STARTERS, is_sheet, starter
from tests.support import EXAMPLES

YAML_KINDS = [kind for kind in STARTERS if kind != SCHEMA and not is_sheet(kind)]


class AsAnEditor(SafeConstructor):
    """YAML 1.2 has no dates."""


AsAnEditor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def faults(text):
    loader = YAML(typ="safe", pure=True)
    loader.Constructor = AsAnEditor
    return list(jsonschema.Draft202012Validator(json.loads(starter(SCHEMA))).iter_errors(loader.load(text)))


def test_all_starter_files_ingest_together_and_each_sheet_is_the_same_in_every_form(run, store, tmp_path):
    for suffix in ("csv", "tsv", "xlsx"):
        folder = tmp_path / suffix
        folder.mkdir()
        for kind in [*filter(is_sheet, STARTERS), *(YAML_KINDS if suffix == "csv" else ())]:
            assert run("template", kind, "-o", folder / f"{kind}.{suffix if is_sheet(kind) else 'yaml'}").exit_code == 0
        result = store.ingest(folder)
        assert (result.rejected, result.skipped) == (0, ()), result.findings
        assert (result.accepted, result.duplicates) == ((24, 0) if suffix == "csv" else (0, 11))
    assert store.reproducible("sales-0131").level == "explainable"
    sales = store.datasets("mart.sales").datasets[0]
    assert {alias.name for alias in sales.aliases} == {"MART.SALES", "sales_view"}


def test_the_schema_accepts_the_starter_files_and_the_examples():
    jsonschema.Draft202012Validator.check_schema(json.loads(starter(SCHEMA)))
    examples = [path for name in ("retry-and-correction", "partial-evidence") for path in (EXAMPLES / name).iterdir()]
    for text in [*map(starter, YAML_KINDS), *(path.read_text(encoding="utf-8") for path in examples)]:
        assert faults(text) == []


@pytest.mark.parametrize("text", ["run: []", "boundaries: [{dataset: a, cause: weather}]", "runs: [{id: R}]"])
def test_the_schema_refuses_what_the_reader_would(text):
    assert faults(text)


def test_every_section_is_told_without_a_file_name(run):
    for section in SECTIONS:
        assert "nothing to record" in run("ingest", "-", input=f"{section}: []\n").output


def test_a_template_overwrites_nothing_and_answers_a_typo(run, tmp_path):
    (tmp_path / "mine.yaml").write_text("mine")
    assert run("template", "run", "-o", tmp_path / "mine.yaml").exit_code == 2
    assert (tmp_path / "mine.yaml").read_text() == "mine"
    typo = run("template", "perimiter")
    assert (typo.exit_code, "perimeter" in typo.output) == (2, True)
    assert [listed["kind"] for listed in run.json("template")["templates"]] == list(STARTERS)
