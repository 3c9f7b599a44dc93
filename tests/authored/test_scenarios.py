"""The two examples give the answers that the model promises."""

import owlrl
import pytest
import rdflib

import kg
from kg.model.references import DatasetReference
from tests.support import EXAMPLES, Command, pairs


def _ingested(tmp_path_factory, name):
    store = kg.open(tmp_path_factory.mktemp(name) / "store")
    result = Command(store)("ingest", EXAMPLES / name)
    assert result.exit_code == 0, result.output
    return store


@pytest.fixture(scope="module")
def retry(tmp_path_factory):
    return _ingested(tmp_path_factory, "retry-and-correction")


@pytest.fixture(scope="module")
def partial(tmp_path_factory):
    return _ingested(tmp_path_factory, "partial-evidence")


def test_a_retried_run_has_both_attempts_and_a_correction_is_no_run(retry):
    runs = {run.id: run for run in retry.runs().runs}
    assert set(runs) == {"R1", "R2"}
    tries = [(a.sequence, a.status) for a in runs["R1"].attempts if a.task == "write-balance"]
    assert tries == [(1, "failed"), (2, "succeeded")]


def test_what_the_failure_left_is_recorded_and_in_no_edge(retry):
    outputs = retry.runs("R1").runs[0].detail.outputs
    assert [(o.dataset.snapshot, o.stage) for o in outputs] == [("partial", "may-have-written"), ("s1", "materialized")]
    ends = {end.snapshot for edge in retry.edges().edges for end in (edge.source, edge.target)}
    assert ends == {"s0", "l1", "s1", "s2", "r1"}


def test_the_report_traces_through_the_correction_to_the_boundary(retry):
    trace = retry.trace("mart.report", snapshot="r1")
    assert pairs(trace.edges) == [
        ("core.ledger @l1", "mart.balance @s1"),
        ("mart.balance @s1", "mart.balance @s2"),
        ("mart.balance @s2", "mart.report @r1"),
        ("vendor.feed @s0", "mart.balance @s1"),
        ("vendor.feed @s0", "mart.report @r1"),
    ]
    assert [gap.at.name for gap in trace.gaps if gap.cause == "boundary"] == ["vendor.feed"]


@pytest.mark.parametrize(
    ("target", "run", "verdict"),
    [("mart.balance", "R1", "no"), ("mart.balance", None, "unknown"), ("mart.report", "R2", "unknown")],
)
def test_no_is_said_only_inside_the_closed_perimeter(retry, target, run, verdict):
    assert retry.depends(target, "core.holidays", run=run).verdict == verdict


def test_only_the_edge_below_the_correction_shows_manual_upstream(retry):
    assert pairs(e for e in retry.edges().edges if e.manual_upstream) == [("mart.balance @s2", "mart.report @r1")]


def test_the_correction_changes_no_record_of_the_run(store):
    folder = EXAMPLES / "retry-and-correction"
    store.ingest([path for path in folder.iterdir() if path.name != "correction.yaml"])

    def seen():
        triples = {t for t in rdflib.Graph().parse(data=store.export(), format="turtle") if ":hop:" not in t[0]}
        return store.runs("R1"), store.edges(run="R1"), triples

    *answers, before = seen()
    assert store.ingest(folder / "correction.yaml").accepted == 1
    *answers_after, after = seen()
    assert answers == answers_after
    assert before < after


@pytest.mark.parametrize(
    ("snapshot", "level", "checks"),
    [("v7", "reproducible", []), ("v8", "reproducible", ["fail"]), ("v9", "explainable", [])],
)
def test_what_runs_wrote_is_reproducible_and_the_fix_is_not(partial, snapshot, level, checks):
    answer = Command(partial).json("reproducible", "--dataset", "mart.revenue", "--snapshot", snapshot)
    assert (answer["level"], [check["outcome"] for check in answer["quality"]]) == (level, checks)


def test_the_first_run_materializes_and_then_publishes(partial):
    outputs = partial.runs("rev-0901").runs[0].detail.outputs
    assert [output.stage for output in outputs] == ["declared", "materialized", "published"]
    assert [a.status for a in partial.runs("rev-0902").runs[0].attempts] == ["timed-out", "succeeded"]


def test_both_runs_have_the_same_kinds_of_edge(partial):
    for run in ("rev-0901", "rev-0902"):
        kinds = {
            (e.granularity, e.capture_method, e.mode, e.subtype, e.confidence) for e in partial.edges(run=run).edges
        }
        assert kinds == {(grain, "observed", "direct", "aggregation", "high") for grain in ("field", "dataset")}


def test_a_name_match_is_a_lead_and_no_answer(partial):
    assert partial.depends("mart.revenue", "raw.orders").verdict == "yes"
    answer = Command(partial).json("depends", "mart.revenue", "vendor.drop")
    assert answer["verdict"] == "unknown"
    assert [lead["kind"] for lead in answer["leads"]] == ["inferred"]


def test_coverage_is_three_of_four_and_names_its_revision(partial):
    figure = partial.coverage("revenue")
    assert (figure.covered, figure.denominator, figure.revision) == (3, 4, 1)


def test_no_reasoner_derives_anything_from_the_opaque_source(partial):
    graph = rdflib.Graph().parse(data=partial.export(), format="turtle")
    for path in (EXAMPLES.parent / "ontology").glob("*.ttl"):
        graph.parse(path)
    # What PROV-O itself entails from the qualified form.
    graph.parse(
        data="""@prefix prov: <http://www.w3.org/ns/prov#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
        prov:wasDerivedFrom owl:propertyChainAxiom ( prov:qualifiedDerivation prov:entity ) ."""
    )
    owlrl.DeductiveClosure(owlrl.OWLRL_Semantics).expand(graph)
    origins = {*graph.objects(None, rdflib.PROV.wasDerivedFrom), *graph.objects(None, rdflib.PROV.wasInfluencedBy)}
    of_dataset = rdflib.URIRef("urn:lineage-kg:ns#dataset")
    datasets = {str(graph.value(origin, of_dataset) or origin) for origin in origins}
    assert DatasetReference("demo", "raw.orders").iri in datasets
    assert DatasetReference("demo", "vendor.drop").iri not in datasets


def test_an_example_is_a_duplicate_the_second_time_and_conforms(retry):
    again = retry.ingest(EXAMPLES / "retry-and-correction")
    assert (again.accepted, again.duplicates, again.rejected) == (0, 8, 0)
    assert retry.validate().conforms
