"""`kg dossier`: one file that an auditor can keep."""

import re

from tests.support import EXAMPLES, Command
from tests.web.support import Page

SECOND_CORRECTION = """
namespace: demo
corrections:
  - {id: C2, dataset: mart.balance, from_snapshot: s2, to_snapshot: s3, rows: 5120, reason: a late booking,
     digest: "sha256:0d328846aa18b32a335816374511cac1063c704b8c57999e51da9f908290a7a4", step: balance adjustment,
     control: second approval, agent: Night clerk, evidence: FIN-2099, date: 2026-09-03T10:00:00Z}
"""


def test_a_snapshots_dossier_has_every_part_and_a_head_that_verifies(showcase, tmp_path):
    run, file = Command(showcase), tmp_path / "dossier.html"
    assert run("dossier", "mart.revenue", "--snapshot", "v9", "-o", file).exit_code == 0
    page = Page(file.read_text(encoding="utf-8"))
    expected = {
        "1. Picture": ["mart.revenue @v8", "raw.orders @s42", "? unknown"],
        "2. What is not known": ["vendor.drop boundary", "only possible sources"],
        "3. Manual steps": ["Revenue analyst", "FIN-2107", "second approval"],
        "4. Reproducibility": ["@v9 explainable", "rev-0902 reproducible", "1 quality check failed"],
        "5. Coverage": ["3 of 4", "revision 1"],
        "6. Evidence": ["Blind spots whatever was not written down", "attempt 2 (succeeded)"],
        "7. Columns": ["vendor.drop.amount", "inferred lowest"],
    }
    for (title, parts), following in zip(expected.items(), [*list(expected)[1:], "\n"], strict=True):
        assert [part for part in parts if part not in page.between(title, following)] == [], title
    head = re.search(r"Journal head (sha256:\w+)", page.text)[1]
    assert run("verify", "--head", head).exit_code == 0
    assert run("verify", "--head", f"sha256:{'0' * 64}").exit_code != 0


def test_it_needs_no_other_file_and_links_only_within_itself(showcase):
    page = Page(Command(showcase)("dossier", "clinic.mart.ward_export").stdout)
    assert not {"script", "link", "img"} & {tag for tag, _ in page.tags}
    assert page.values("href")
    assert set(page.values("href")) <= {f"#{id}" for id in page.values("id")}
    assert "unknown No perimeter counts this dataset" in page.text


def test_every_manual_step_is_listed_though_a_trace_folds_them(store, run, tmp_path):
    (tmp_path / "second.yaml").write_text(SECOND_CORRECTION)
    assert store.ingest(EXAMPLES / "retry-and-correction", tmp_path / "second.yaml").rejected == 0
    page = Page(run("dossier", "mart.balance").stdout)
    assert "2 edges made by hand" in page.text
    assert re.findall(r"FIN-\d+", page.between("3. Manual steps", "4. Repro")) == ["FIN-2099", "FIN-2041"]
    assert page.between("4. Reproducibility", "5. Coverage").count("made it by hand") == 2


def test_a_cut_picture_leaves_the_evidence_whole(showcase, monkeypatch):
    monkeypatch.setattr("kg.web.dossier._ARROWS_ON_A_PAGE", 10)
    page = Page(Command(showcase)("dossier", "wide").stdout)
    assert "This picture is cut: 50 links" in page.text
    assert page.values("class").count("evidence") == 60


def test_an_unknown_name_or_snapshot_writes_no_file(showcase, tmp_path):
    for arguments in (["mart.revenu"], ["mart.revenue", "--snapshot", "v0"]):
        assert Command(showcase)("dossier", *arguments, "-o", tmp_path / "out.html").exit_code == 2
    assert list(tmp_path.iterdir()) == []


def test_it_comes_as_json_too(showcase):
    dossier = Command(showcase).json("dossier", "mart.revenue", "--snapshot", "v8")
    assert [verdict["level"] for verdict in dossier["reproducibility"]] == ["reproducible"]
