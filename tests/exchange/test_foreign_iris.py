"""An export whose datasets and endpoints have foreign IRIs gives the same answers, and never a false no."""

import re

import pytest

import kg
from kg.rdf.terms import LIN
from kg.write import copies
from tests.exchange.support import triples_of
from tests.questions import test_standing as within

AGENT = f'<urn:other:clerk> a <{LIN}Agent> ; <{LIN}name> "Clerk" .'


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    store, load = kg.open(tmp_path_factory.mktemp("original") / "store"), within.fill(10, "s", "a")
    load[-1]["inputs"][0]["facets"]["tags"] = {"tags": [{"key": "pii", "value": "yes", "field": "x"}]}
    within.closed(store, load, within.fill(20, "t", "s"))
    return store


def copy_in(store, text, kinds):
    (path := store.path.parent / "copy.ttl").write_text(re.sub(f"urn:lineage-kg:({kinds}):", r"urn:other:\1:", text))
    assert store.ingest(path).accepted == 1


def verdicts(store):
    asked = [("s", {"run": "run20"}), ("a", {"perimeter": "risk"}), ("c", {"perimeter": "risk"})]
    return [store.depends("t", source, **options).verdict for source, options in asked]


@pytest.mark.parametrize("kinds", ["dataset|endpoint|field", "endpoint"])
def test_they_are_found_by_name(original, store, kinds):
    copy_in(store, original.export("ntriples"), kinds)
    assert verdicts(store) == ["yes", "yes", "no"]
    assert (store.tagged("pii"), store.trace("t", column="x")) == (
        original.tagged("pii"),
        original.trace("t", column="x"),
    )
    added = triples_of(store) ^ triples_of(original)
    assert {(p, o[:10]) for _, p, o in added} == {("<http://www.w3.org/2002/07/owl#sameAs>", "<urn:other")}


def test_a_column_keeps_the_id_that_its_schema_master_gave(original, store):
    lines = original.export("ntriples").splitlines(keepends=True)
    copy_in(store, "".join(line for line in lines if "#fieldIdDerived>" not in line), "dataset|endpoint|field")
    assert store.depends("t", "a", source_column="x", target_column="x").verdict == "yes"
    assert (store.tagged("pii"), "urn:other:field:" in store.export()) == (original.tagged("pii"), True)


def test_where_an_earlier_release_kept_them_no_answer_is_a_no_or_silent(original, store, tmp_path, monkeypatch):
    with monkeypatch.context() as as_released:
        as_released.setattr(copies, "misnamed", lambda *_: {})
        copy_in(store, original.export("ntriples"), "dataset|endpoint")
    copy_in(store, original.export("ntriples") + AGENT, "dataset|endpoint")
    assert verdicts(store) == ["unknown"] * 3
    for answer in (store.tagged("pii"), store.trace("t"), store.impact("a")):
        assert any("foreign IRIs" in note for note in answer.assumptions)
    mended = kg.open(tmp_path / "mended")
    copy_in(mended, store.export("ntriples"), "none")
    assert (verdicts(mended), mended.trace("t")) == (["yes", "yes", "no"], original.trace("t"))
