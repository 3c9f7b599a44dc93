"""Facets that do not mean what they seem to: versions, inlets, column lineage and symlinks."""

import pytest

from tests.support import AIRFLOW, DBT, SPARK, columns, event, feed, field, job, pairs, pinned, table

pytestmark = pytest.mark.held

BIG = 2**63 - 25


def versions(store):
    return sorted((edge.source.snapshot, edge.target.snapshot) for edge in store.edges().edges)


def rules(result):
    return {finding.rule for finding in result.findings}


@pytest.mark.parametrize(("producer", "read"), [(SPARK, "1"), ("urn:test", "2")])
def test_sparks_first_version_of_an_input_is_the_one_it_read(store, producer, read):
    start = event("START", "j", 0, [pinned("a", "1")], [pinned("b", "5")], producer=producer)
    feed(store, start, event("COMPLETE", "j", 1, [pinned("a", "2")], [pinned("b", "6")], producer=producer))
    assert versions(store) == [(read, "6")]


def test_icebergs_reports_count_first_and_the_pin_follows_them(store):
    scan = pinned("a", "2", icebergScanReport={"snapshotId": BIG})
    commit = pinned("b", "6", icebergCommitReport={"snapshotId": BIG - 1})
    kinds = [
        ("START", pinned("a", "1"), "b"),
        ("RUNNING", scan, commit),
        ("COMPLETE", pinned("a", "3"), pinned("b", "7")),
    ]
    feed(store, [event(kind, "j", n, [a], [b], producer=SPARK) for n, (kind, a, b) in enumerate(kinds)])
    assert versions(store) == [(str(BIG), str(BIG - 1))]
    detail = store.runs("j").runs[0].detail
    [inputs] = [item for item in detail.pin if item.item == "inputs"]
    assert [read.snapshot for read in detail.inputs] == [str(BIG)]
    assert (inputs.pinned, [str(BIG) in said.value for said in inputs.attested]) == ((), [True])


def test_a_snapshot_id_that_lost_digits_is_left_out(store):
    result = feed(store, job("j", 0, [pinned("a", "2", icebergScanReport={"snapshotId": float(BIG)})], ["b"]))
    assert ("malformed-facet" in rules(result), versions(store)) == (True, [("2", None)])


def test_a_merge_does_not_read_the_version_that_it_wrote(store):
    feed(store, job("j", 0, [pinned("a", "8")], [pinned("a", "8")], producer=SPARK))
    assert versions(store) == [(None, "8")]


@pytest.mark.parametrize(
    ("operator", "at_start", "unknown_at_end", "methods"),
    [
        ("OwnOperator", ["a"], True, {"a": "declared"}),
        ("OwnOperator", [], True, {"a": "declared"}),
        ("OwnOperator", ["guess"], False, {"a": "observed", "guess": "declared"}),
        ("PythonOperator", ["a"], True, {"a": "declared"}),
        ("PythonOperator", [], True, {"a": "observed"}),
        ("PythonOperator", ["guess"], True, {"a": "observed", "guess": "declared"}),
    ],
)
def test_inlets_are_declared_and_what_hooks_saw_is_observed(store, operator, at_start, unknown_at_end, methods):
    shared = {"producer": AIRFLOW, "airflow": {"task": {"operator_class": operator, "inlets": "[]", "outlets": "[]"}}}
    unknown = {"unknownSourceAttribute": {"unknownItems": [{"name": operator}]}}
    start = event("START", "j", 0, at_start, ["b"] if at_start else [], **shared, **unknown)
    feed(store, start, event("COMPLETE", "j", 1, ["a"], ["b"], **shared, **(unknown if unknown_at_end else {})))
    assert {edge.source.name: edge.capture_method for edge in store.edges().edges} == methods


def schema(*names):
    return {"fields": [{"name": name, "type": "string"} for name in names]}


@pytest.mark.parametrize(
    ("source", "target", "read", "method"),
    [
        ("alias", "y", [schema("x")], "declared"),
        ("x", "gone", [schema("x")], "declared"),
        ("other.x", "y", [schema("x")], "declared"),
        ("`X`", "Y", [schema("x")], "observed"),
        ("x.city", "y", [schema("x")], "observed"),
        ("_metadata.file_path", "y", [schema("x")], "observed"),
        ("x", "y", [schema("x"), schema("z")], "observed"),
        ("x", "y", [schema()], "observed"),
    ],
)
def test_a_column_that_the_schema_lacks_is_no_evidence(store, source, target, read, method):
    lineage = columns(**{target: [field("a", source, "DIRECT/IDENTITY")]})
    inputs, output = [table("a", schema=one) for one in read], table("b", schema=schema("y"), columnLineage=lineage)
    result = feed(store, job("j", 0, inputs, [output], producer=SPARK))
    assert [edge.capture_method for edge in store.edges().edges if edge.source.column] == [method]
    assert ("column-not-in-schema" in rules(result)) == (method == "declared")


def test_the_columns_that_a_dbt_project_describes_are_not_all(store):
    source = table("a", schema={"fields": [{"name": "id", "description": "The key."}]})
    output = table("b", columnLineage=columns(y=[field("a", "x")]))
    assert "column-not-in-schema" not in rules(feed(store, job("j", 0, [source], [output], producer=DBT)))


@pytest.mark.parametrize(("second", "warns"), [("s3://other", True), ("s3a://lake", False)])
def test_a_symlink_to_two_places_warns_at_ingest_and_in_validation(store, second, warns):
    links = {"identifiers": [{"namespace": "hive://metastore", "name": "db.t"}]}
    feed(store, job("one", 0, ["a"], [table("t", "s3://lake", symlinks=links)]))
    result = feed(store, job("two", 5, ["c"], [table("t", second, symlinks=links)]))
    assert ["symlink-one-place" in rules(found) for found in (result, store.validate())] == [warns, warns]
    assert len(pairs(store.edges().edges)) == 2
