"""A store that shares its edges says what one that keeps each assertion apart would say.

`KG_FUZZ=200 pytest tests/core/test_edge_sets.py` tries that many histories.
"""

import os
import random
import re
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

import kg
from kg import resources
from kg.errors import KgError
from kg.index import indexing, querylib
from kg.index.embedded import EmbeddedIndex
from kg.journal import clock
from kg.journal.log import Log
from kg.model.edgesets import Form
from kg.questions.forms import form_for
from kg.rdf.terms import from_ntriples, term
from kg.sources.build import groups
from kg.storage import past, undo
from tests.promises.doors import kept_store
from tests.support import SPARK, Command, columns, event, feed, field, job, pinned, stored_bytes, table, write_events

SIGNED = {"agent": "Data steward", "evidence": "T-1"}
START = datetime.now(UTC) - timedelta(hours=1)
TEAM = """
@prefix lin: <urn:lineage-kg:ns#> . @prefix sh: <http://www.w3.org/ns/shacl#> .
<urn:team:NoSecretAtV1> a sh:NodeShape ; sh:targetClass lin:LineageAssertion ; lin:rule "no-secret" ;
    sh:not [ sh:property [ sh:path ( lin:source lin:fieldName ) ; sh:hasValue "z" ] ,
                         [ sh:path ( lin:target lin:snapshot ) ; sh:hasValue "v1" ] ] .
"""
BOUNDARY = "namespace: db\nboundaries: [{dataset: d, cause: external-supplier, agent: Steward, date: 2026-01-01}]\n"


def count(store, kind, **options):
    return int(store.query(f"SELECT (COUNT(*) AS ?n) {{ ?node a lin:{kind} }}", **options).rows[0][0].value)


def copying(run, minute, names="xyz", version=None):
    facets = {"columnLineage": columns(**{name: [field("a", name, "DIRECT/IDENTITY")] for name in names})}
    ends = (pinned("a", version), pinned("b", version, **facets)) if version else ("a", table("b", **facets))
    return job(run, minute, [ends[0]], [ends[1]], producer=SPARK, job="copy")


def some_event(chance):
    """Few runs and few kinds of lineage, so that sets repeat, and later events change what earlier ones gave."""
    source, target = chance.choice(["ab", "ab", "bc", "cd"])
    masking = chance.choice([{}, {}, {}, {"masking": True}])
    fields = {name: [field(source, name, "DIRECT/IDENTITY", **masking)] for name in chance.choice(["xy", "xy", "xyz"])}
    facets = {"columnLineage": columns([field(source, "x", "INDIRECT/FILTER")], **fields)}
    version = chance.choice([None, None, "v1", "v2"])
    ends = [pinned(source, version) if version else source], [table(target, **facets)]
    ends = (ends[0], [pinned(target, version, **facets)]) if version else ends
    if chance.random() < 0.15:
        ends = [source, "e"], [target, "f"]
    kind = chance.choice(["COMPLETE"] * 5 + ["START", "OTHER", "FAIL"])
    return event(kind, f"R{chance.randrange(6)}", chance.randrange(4), *ends, producer=SPARK, job="task")


def full_form(store):
    """Without the endpoints that only a hop names: a shared edge has a record of its ends, and a hop has none."""
    triples = from_ntriples(store.export("ntriples"))
    used = {o for _, p, o in triples if p not in (term("lin:hopFrom"), term("lin:hopTo"))}
    unpinned = {s for s, p, o in triples if (p, o) == (term("lin:snapshot"), term("lin:Unreported"))}
    late = {(s, p, o) for s, p, o in triples if s in unpinned and (s not in used or p == term("lin:recordedAt"))}
    return set(triples) - late


def answers(store):
    edges = store.edges().edges
    asked = [store.edges(compact=True), *(store.explain(edge.id[:36]) for edge in edges[:2])]
    for name in sorted({edge.target.name for edge in edges})[:2]:
        asked += [store.trace(name), store.impact(name), store.datasets(name)]
    asked += [store.trace(e.target.name, column=e.target.column) for e in edges if e.target.column][:1]
    asked += [store.edges(run=edge.produced_by.run) for edge in edges[:1]]
    for edge in edges[:: max(len(edges) // 2, 1)]:
        run, ends = edge.produced_by.run, (edge.target.name, edge.source.name)
        asked += [store.runs(run), store.reconcile(run), store.writes(ends[0]), store.trace(ends[0], run=run)]
        asked += [store.depends(*ends, at="now"), store.depends(*ends[::-1]), store.trace(ends[0], latest=True)]
        asked += [store.trace(ends[0], snapshot=edge.target.snapshot), store.impact(ends[1], column=edge.source.column)]
    asked += [store.gaps(), store.disagreements()]
    rows = [store.query(name).rows for name in querylib.library() if form_for(name) is Form.EITHER]
    notes = []
    events = store.export("openlineage", note=notes.append)
    return (
        edges,
        rows,
        events,
        notes,
        [{key: value for key, value in found.to_json().items() if key != "commit"} for found in asked],
    )


class Twins:
    """Two stores that are given the same at the same knowledge times. Only the first shares its edges."""

    def __init__(self, folder, monkeypatch):
        self.folder, self._monkeypatch, self.step = folder, monkeypatch, 0
        self.stores = [kg.open(folder / name) for name in ("shared", "apart")]
        monkeypatch.setattr(clock, "read", lambda _: clock.Reading(self.time(self.step), None))

    def time(self, step):
        return START + timedelta(seconds=step)

    @contextmanager
    def _without_sharing(self):
        with self._monkeypatch.context() as patch:
            patch.setattr(groups, "_factors", lambda _: False)
            yield

    def agree(self, action):
        first = action(self.stores[0])
        with self._without_sharing():
            assert action(self.stores[1]) == first
        return first

    def ingest(self, path):
        def outcome(store):
            done = store.ingest(path)
            return done.accepted, done.rejected, {(finding.rule, finding.severity) for finding in done.findings}

        self.step += 1
        return self.agree(outcome)

    def act(self, chance, erasing=True):
        ending = "tombstone" if erasing else "retract"
        action = chance.choice(["events"] * 6 + ["confirm", "retract", ending, "undo", "copy", "boundary"])
        edges = self.stores[1].edges().edges
        if action == "events" or not edges:
            self.ingest(write_events(self.folder / "events.jsonl", [some_event(chance) for _ in range(2)]))
        elif action == "boundary":
            (self.folder / "boundary.yaml").write_text(BOUNDARY)
            self.ingest(self.folder / "boundary.yaml")
        elif action == "copy":
            (self.folder / "copy.ttl").write_text(
                self.stores[1].as_of(self.time(chance.randint(1, self.step))).export()
            )
            self.ingest(self.folder / "copy.ttl")
        elif action == "undo":
            self.step, place = self.step + 1, chance.random()

            def undo(store):
                ingests = [write.id for write in store.history().writes if write.id.startswith("ingest")]
                done = store.retract(ingests[int(place * len(ingests))], **SIGNED)
                return done.changed, done.edges

            self.agree(undo)
        else:
            self.step, edge, every_run = self.step + 1, chance.choice(edges), chance.random() < 0.3

            def decide(store):
                done = getattr(store, action)(edge.id, all=every_run, **SIGNED)
                return done.changed, sorted(done.ids), done.findings

            self.agree(decide)


@pytest.fixture
def twins(tmp_path, monkeypatch):
    """The second store is only the measure of the first, so it may stay open between calls."""
    made = Twins(tmp_path, monkeypatch)
    with made.stores[1].held():
        yield made


SEEDS = [pytest.param(n, marks=[pytest.mark.slow] * (n > 0)) for n in range(int(os.environ.get("KG_FUZZ", "4")))]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_full_form_the_answers_and_the_gate_are_as_without_sharing(twins, tmp_path, seed):
    chance = random.Random(seed)
    twins.ingest(write_events(tmp_path / "first.jsonl", copying("first", 0), copying("second", 1, version="v0")))
    assert [count(store, "AssertionGroup", compact=True) for store in twins.stores] == [2, 0]
    if seed % 3 == 2:
        (tmp_path / "team.ttl").write_text(TEAM)
        twins.step += 1
        twins.agree(lambda store: store.shapes(add=tmp_path / "team.ttl").shapes)
    for step in range(12):
        twins.act(chance)
        if step % 4 == 3:
            twins.agree(full_form)
    twins.agree(answers)
    earlier = twins.time(chance.randint(1, twins.step))
    twins.agree(lambda store: (full_form(store.as_of(earlier)), store.as_of(earlier).edges().edges))

    shared = twins.stores[0]
    caught_up = shared.export("ntriples")
    assert shared.verify().findings == ()
    assert shared.export("ntriples") == caught_up
    assert shared.validate(compact=True).conforms


def quads(index):
    return {quad for quad in map(str, index.oxigraph) if "index:position" not in quad}


@pytest.mark.parametrize("seed", SEEDS)
def test_an_index_that_is_taken_back_equals_a_replay(twins, tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(undo, "FURTHEST", 1000)
    twins.ingest(write_events(tmp_path / "first.jsonl", *(copying(f"R{n}", n) for n in range(9))))
    for _ in range(8):
        twins.act(chance, erasing=False)
    folder = twins.stores[seed % 2].path
    with closing(Log(folder / "journal.sqlite")) as log:
        commits = [seq for (seq,) in log.db.execute("SELECT seq FROM commits ORDER BY seq DESC")]
        index = indexing.fill(EmbeddedIndex(), log, commits[0])
        for here, there in pairwise([commits[0], *chance.sample(commits, min(len(commits), 4))]):
            past.move(index, log, here, there, chance.choice([None, undo.UndoLog(folder), undo.UndoLog(folder)]))
            assert quads(index) == quads(indexing.fill(EmbeddedIndex(), log, there))


@pytest.fixture(scope="module")
def repeated(tmp_path_factory):
    """Three runs of one job, two of them pinned. Tests must not write to it."""
    store = kg.open(tmp_path_factory.mktemp("repeated") / "store")
    feed(store, copying("R1", 0), copying("R2", 10, version="v2"), copying("R3", 20, version="v3"))
    return store


def test_repeats_share_one_set_and_the_full_form_spells_them_out(repeated):
    kinds = ("AssertionGroup", "EdgeSet", "SharedEdge", "LineageAssertion")
    assert [count(repeated, kind, compact=True) for kind in kinds] == [3, 1, 4, 0]
    assert [count(repeated, kind) for kind in kinds] == [0, 0, 0, 12]
    assert [(edge.seen, edge.produced_by.run) for edge in repeated.edges(compact=True).edges] == [(3, "R3")] * 4


def test_a_compact_export_conforms_and_gives_another_store_the_same_assertions(repeated, store, tmp_path):
    (path := tmp_path / "compact.ttl").write_text(repeated.export(compact=True), encoding="utf-8")
    assert "lin:LineageAssertion" not in path.read_text(encoding="utf-8")
    assert store.validate([path], engine="pyshacl").conforms
    assert store.ingest(path).rejected == 0
    assert store.export("ntriples") == repeated.export("ntriples")


@pytest.mark.parametrize(
    ("kind", "start", "rejected", "said"),
    [("input", "urn:lineage-kg:group:", 1, "Give it another"), ("dataset", "urn:other:", 0, "Questions by name miss")],
)
def test_an_export_with_misleading_iris_does_not_land_in_silence(
    repeated, store, tmp_path, kind, start, rejected, said
):
    (path := tmp_path / "renamed.nt").write_text(repeated.export("ntriples").replace(f"urn:lineage-kg:{kind}:", start))
    result = store.ingest(path)
    assert (result.rejected, sum(said in finding.message for finding in result.findings)) == (rejected, 1)


def test_a_group_without_its_set_is_refused(repeated, store, tmp_path):
    lines = repeated.export("ntriples", compact=True).splitlines(keepends=True)
    (path := tmp_path / "cut.nt").write_text("".join(x for x in lines if not x.startswith("<urn:lineage-kg:edge-set")))
    [finding] = store.ingest(path).findings
    assert "lacks its edge set" in finding.message
    assert {found.rule for found in store.validate([path]).findings} >= {"assertion-complete"}


@pytest.mark.parametrize(
    ("kind", "name", "other"),
    [
        ("group", "reportDigest", f'"sha256:{"0" * 64}"'),
        ("group", "confidence", term("lin:Medium")),
        ("shared-edge", "dependencyMode", term("lin:Indirect")),
    ],
)
def test_a_second_value_in_the_compact_form_is_refused_and_not_dropped(store, tmp_path, kind, name, other):
    feed(source := kg.open(tmp_path / "source"), copying("R1", 0))
    text, link = source.export("ntriples", compact=True), term(f"lin:{name}")
    subjects = re.findall(f"^(<urn:lineage-kg:{kind}:\\w+>) {link}", text, re.MULTILINE)
    (path := tmp_path / "doubled.nt").write_text(text + "".join(f"{s} {link} {other} .\n" for s in subjects))
    [finding] = store.ingest(path).findings
    assert f"has several values of {link}" in finding.message


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ("Observed", "Inferred", "inferred-never-direct"),
        ("High", "Lowest", "confidence-in-range"),
        ("Identity", "Filter", "confidence-in-range"),
        ("FieldGrain", "DatasetGrain", "grain-matches-endpoints"),
        ("Succeeded", "Failed", "observed-needs-success"),
        ("Attempt", "Unknown", "assertion-producer"),
    ],
)
def test_a_rule_on_assertions_holds_in_both_forms(repeated, store, tmp_path, old, new, rule):
    for compact in (True, False):
        text = repeated.export("ntriples", compact=compact).replace(term(f"lin:{old}"), term(f"lin:{new}"))
        (path := tmp_path / "broken.nt").write_text(text)
        about_edges = (f for f in store.validate([path]).findings if f.focus.split(":")[2] != "attempt")
        assert rule in {finding.rule for finding in about_edges}


@pytest.mark.parametrize("compact", [True, False])
def test_a_correlation_among_the_evidence_is_refused_in_both_forms(store, tmp_path, compact):
    feed(store, job("R1", 0, ["a", "b"], ["c", "d"]))
    text = store.export("ntriples", compact=compact).replace(term("lin:Inferred"), term("lin:Observed"))
    (path := tmp_path / "broken.nt").write_text(text)
    assert "correlation-is-inferred" in {finding.rule for finding in store.validate([path]).findings}


def test_a_query_that_needs_the_full_form_says_so(repeated):
    with pytest.raises(KgError, match="full form"):
        repeated.query("upstream", compact=True)
    [warning] = repeated.query("ASK { ?edge lin:source ?end }", compact=True).warnings
    assert "lin:source" in warning


def test_a_teams_shape_on_assertions_is_enforced_on_members(store, tmp_path):
    feed(store, copying("R1", 0))
    (tmp_path / "team.ttl").write_text(TEAM)
    assert store.shapes(add=tmp_path / "team.ttl").findings == ()
    refused = store.ingest(write_events(tmp_path / "events.jsonl", copying("R2", 10, version="v1")))
    assert [finding.label for finding in refused.findings if finding.rule == "no-secret"] == ["a.z@v1 -> b.z@v1"]
    feed(store, copying("R3", 20, version="v2"))
    assert count(store, "EdgeSet", compact=True) == 1

    (tmp_path / "late.ttl").write_text(TEAM.replace("v1", "v2").replace("NoSecretAtV1", "NorAtV2"))
    assert [finding.label for finding in store.shapes(add=tmp_path / "late.ttl").findings] == ["a.z@v2 -> b.z@v2"]


def test_a_set_is_erased_with_its_last_use(store):
    feed(store, copying("R1", 0, ["x", "diagnosis"]), copying("R2", 10, ["x", "diagnosis"], version="v2"))
    before = datetime.now(UTC)
    first, second = (edge.id for edge in store.edges().edges if edge.source.column == "diagnosis")
    store.tombstone(first, **SIGNED)
    assert [count(store, "EdgeSet", compact=True), count(store, "LineageAssertion")] == [2, 5]
    assert b'#fieldName> "diagnosis"' in stored_bytes(store)

    store.tombstone(second.rpartition(":")[2][:8], **SIGNED)
    assert b'#fieldName> "diagnosis"' not in stored_bytes(store)
    assert [count(store, "EdgeSet", compact=True), count(store, "LineageAssertion")] == [1, 4]
    assert store.as_of(before).edges().edges == store.edges().edges
    assert store.as_of(before).explain(second).status == "tombstoned"

    # The events go once no edge rests on them.
    store.tombstone([edge.id for edge in store.edges().edges], **SIGNED)
    assert b"diagnosis" not in stored_bytes(store)
    assert list(store.path.glob("generations/full-*")) == []


def test_columns_of_a_retracted_edge_do_not_hide_a_run_that_gave_none(store):
    feed(store, job("vague", 0, ["a"], ["b"], producer=SPARK, job="copy"), copying("R1", 10), copying("R2", 20))
    store.retract(next(edge.id for edge in store.edges(run="R1").edges if not edge.source.column), **SIGNED)
    assert any("does not say which columns" in gap.reason for gap in store.impact("a", column="x").gaps)


def test_a_store_of_the_release_comes_to_share_its_edges(tmp_path):
    store = kg.open(kept_store(tmp_path / "store"))
    spelled_out = count(store, "LineageAssertion", compact=True)
    assert spelled_out < count(store, "LineageAssertion") / 2


SEEN_OTHERWISE = {
    **dict.fromkeys(("pinned-reads", "unpinned-reads"), "it reads groups too"),
    **dict.fromkeys(("hops-from-column", "hops-from-dataset", "hops-to-column", "hops-to-dataset"), "groups/hops"),
    "all-hops": "groups/shared-edges",
    "hop-of": "Members.rows",
    "id-prefix": "Members.starting_with",
    "withdrawn-pairs": "a member is always current",
    "manual-sources": "no group has a manual edge",
}


def test_each_query_of_a_question_that_reads_assertions_has_one_for_the_members_of_groups():
    """Without it, a question would miss nearly every edge, and say nothing."""
    folder = resources.folder("queries")
    hidden = re.compile(r"lin:(LineageAssertion|source|target|Hop|hop|granularity|seen|latest|earliest)\b|prov:[wq]")
    reading = {path.stem for path in folder.glob("answers/*.rq") if hidden.search(path.read_text(encoding="utf-8"))}
    assert reading - {path.stem for path in folder.glob("groups/*.rq")} == set(SEEN_OTHERWISE)


def test_the_command_line_gives_either_form(repeated):
    run = Command(repeated)
    assert [len(run.json("edges", *flag)["edges"]) for flag in ([], ["--compact"])] == [12, 4]
    asked = "ASK { ?set a lin:EdgeSet }"
    assert [run.json("query", asked, *flag)["boolean"] for flag in ([], ["--compact"])] == [False, True]
    assert ["lin:EdgeSet" in run("export", *flag).stdout for flag in ([], ["--compact"])] == [False, True]
    assert run.json("validate", "--compact")["conforms"]
