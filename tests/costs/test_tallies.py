"""The index's tallies count what a reading of all quality results would count."""

import pytest

from benchmarks.dbt_project import Troubled, table
from kg.index.recent import Recent
from kg.write import writer
from tests.core.test_recent import SIGNED
from tests.support import AIRFLOW, event, feed, job, parent

BOTH = "test.big.both"


class WithATestOfTwoTables(Troubled):
    def _manifest_on(self, day):
        manifest = super()._manifest_on(day)
        test = manifest["nodes"]["test.big.not_null_m0"] | {"name": "both", "attached_node": None, "column_name": None}
        manifest["nodes"][BOTH] = test | {"depends_on": {"nodes": ["model.big.m0", "model.big.m1"]}}
        return manifest


@pytest.mark.slow
def test_tallies_follow_late_builds_late_manifests_and_retractions(store, tmp_path, monkeypatch):
    project = WithATestOfTwoTables(4, width=5, layers=2)

    def counts():
        assert store.verify().ok
        tallied = store.trace(table(2)).failed_checks, store.impact(table(1)).failed_checks
        with monkeypatch.context() as patched:
            patched.setattr(Recent, "_lists", None)
            assert (store.trace(table(2)).failed_checks, store.impact(table(1)).failed_checks) == tallied
        return {check.latest.name: (check.times, check.failures) for check in tallied[1]}

    ingests = [store.ingest(project.write(tmp_path / "target", day)).ingest for day in (1, 3, 0)]
    assert counts() == {"both": (3, 2), "not_null_m1": (3, 2)}
    store.retract(ingests[1], **SIGNED)
    assert counts() == {"both": (2, 1), "not_null_m1": (2, 1)}
    store.ingest(project.write(tmp_path / "target", 6) / "run_results.json")
    counts()
    store.ingest(tmp_path / "target")
    assert counts() == {"both": (3, 2), "not_null_m1": (3, 2)}


@pytest.mark.parametrize("bulk", [0, 10**6])
def test_a_tally_follows_a_task_that_a_late_event_ties_to_its_component(store, monkeypatch, bulk):
    tests = {"tests": [{"name": "fresh", "status": "fail"}]}
    feed(store, job("try", 1, ["a"], [], job="dag.check", producer=AIRFLOW, parent=parent("day"), test=tests))
    monkeypatch.setattr(writer, "_BULK_TRIPLES", bulk)
    listed = {"airflow": {"tasks": {"check": {"operator": "SQLCheck"}}}}
    late = feed(store, event("START", "day", 0, job="dag", producer=AIRFLOW, job_facets=listed))
    assert store.query("ASK { ?result lin:outcome lin:Fail ; lin:producedBy/lin:ofTask/lin:ofComponent ?c }").boolean
    assert store.verify().ok
    store.retract(late.ingest, **SIGNED)
    assert store.verify().ok
