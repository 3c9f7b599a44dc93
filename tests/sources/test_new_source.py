"""The source that docs/sources.md shows, which only adds to an attempt that another source reports."""

import json
import re
from pathlib import Path

import pytest

from kg.model.assertions import LineageAssertion
from kg.model.codes import CaptureMethod
from kg.model.runs import Attempt, Materialization, PossibleWrite, attempt_iri
from kg.sources import files, registry
from kg.sources.reading import Options

PAGE = Path(__file__).parents[2] / "docs" / "sources.md"
LOG = "r1 2026-03-01T10:00:30Z raw.orders mart.orders\n"


@pytest.fixture
def derived(monkeypatch, tmp_path):
    module = {}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1], module)
    monkeypatch.setattr(registry, "IMPORTERS", [module["IMPORTER"], *registry.IMPORTERS])

    def derive(kind, **texts):
        for suffix, text in texts.items():
            (tmp_path / f"input.{suffix}").write_text(text, encoding="utf-8")
        documents = list(registry.read(files.find([tmp_path]), Options("db", Unnamed())))
        assert len(documents) == len(texts)
        return [record for record in registry.derive(documents).records if isinstance(record, kind)]

    return derive


class Unnamed:
    namespaces = run_ids = edge_ids = staticmethod(lambda _: [])


def event(kind, run="r1"):
    job = {"namespace": "jobs", "name": "load"}
    return json.dumps({"eventType": kind, "eventTime": "2026-03-01T10:01:00Z", "run": {"runId": run}, "job": job})


def test_a_logged_copy_is_an_edge_of_the_attempt_that_events_report(derived):
    [edge] = derived(LineageAssertion, copylog=LOG, jsonl=event("COMPLETE"))
    assert (edge.source.dataset.name, edge.target.dataset.name) == ("raw.orders", "mart.orders")
    assert (edge.produced_by, edge.capture_method) == (attempt_iri("r1"), CaptureMethod.OBSERVED)
    assert len(edge.cited_digests) == 2
    assert len(derived(Attempt, copylog=LOG, jsonl=event("COMPLETE"))) == 1


def test_a_copy_in_a_failed_attempt_is_only_a_possible_write(derived):
    [write] = derived(LineageAssertion | Materialization | PossibleWrite, copylog=LOG, jsonl=event("FAIL"))
    assert isinstance(write, PossibleWrite)


def test_a_copy_joins_no_other_attempt(derived):
    assert derived(LineageAssertion | Materialization, copylog=LOG, jsonl=event("COMPLETE", run="r2")) == []


def test_a_copy_joins_an_attempt_that_a_steward_wrote(derived):
    attempt = "{id: r1, task: load, state: succeeded, ended: 2026-03-01T10:01:00Z}"
    run = f"runs:\n  - {{id: night, pipeline: load, agent: Steward, attempts: [{attempt}]}}\n"
    [edge] = derived(LineageAssertion, copylog=LOG, yaml=run)
    assert edge.produced_by == attempt_iri("r1")
