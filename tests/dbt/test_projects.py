"""Each project's last manifest says which tags, owners and description it gives a table, whatever the others say."""

import json
import random

import pytest

from tests.dbt.artifacts import model, write


def manifest(folder, project, day, tags, owner, words, version=12):
    node = model("m", "select 1 as x", tags=list(tags), meta={"owner": owner} if owner else {}, description=words)
    path = write(folder, "manifest.json", f"manifest/v{version}", folder.name, day, nodes=node) / "manifest.json"
    content = json.loads(path.read_text())
    content["metadata"]["project_name"] = project
    path.write_text(json.dumps(content))
    return path


def expected(manifests):
    """The tags, owners and descriptions, from `(project, day, tags, owner, words)` of each manifest."""
    latest = [m for m in manifests if m[1] == max(other[1] for other in manifests if other[0] == m[0])]
    naming = [m for m in manifests if m[3]]
    owners = {m[3] for m in naming if m in latest and m[1] == max(other[1] for other in naming)}
    giving = [m for m in latest if m[4]]
    words = {m[4] for m in giving if m[1] == max(other[1] for other in giving)}
    return {tag for m in latest for tag in m[2]}, owners, words


@pytest.mark.held
@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 6))])
def test_manifests_in_any_order_and_taken_back(store, tmp_path, seed):
    """Two projects can say the same at one instant, and that is then one record that speaks for both."""
    chance, stored = random.Random(seed), {}
    for step in range(8):
        if len(stored) > 1 and chance.random() < 0.35:
            store.retract(gone := chance.choice(list(stored)), agent="Data steward")
            del stored[gone]
        else:
            project = chance.choice("pq")
            owner, words = (chance.choice(["", f"{kind} of {project}"]) for kind in ("Owner", "Words"))
            said = project, chance.randrange(2), chance.choice([(), ("pii",)]), owner, words
            stored[store.ingest(manifest(tmp_path / f"step{step}", *said)).ingest] = said
        [table] = store.datasets("dw.s.m").datasets
        tags = {tag.name for tag in table.tags} - {"owner"}
        answer = tags, set(table.owners), set(filter(None, (table.description or "").split("\n\n")))
        assert answer == expected(list(stored.values())), stored
    assert store.verify().findings == ()


def test_a_description_that_is_removed_with_an_upgrade_of_dbt_ends(store, tmp_path):
    store.ingest(manifest(tmp_path / "before", "p", 0, (), "", "Holds no personal data", version=11))
    upgrade = store.ingest(manifest(tmp_path / "after", "p", 1, (), "", "")).ingest
    assert [table.description for table in store.datasets("dw.s.m").datasets] == [None]
    store.retract(upgrade, agent="Data steward")
    assert [table.description for table in store.datasets("dw.s.m").datasets] == ["Holds no personal data"]
