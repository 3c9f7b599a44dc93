"""The index's tallies count what a reading of all quality results would count."""

import pytest

from benchmarks.dbt_project import Troubled, table
from kg.index.recent import Recent
from tests.core.test_recent import SIGNED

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
