"""What `lifecycleStateChange` says of a write."""

import pytest

from kg.model.assertions import EvidencedActivity
from kg.model.writes import Write
from kg.sources.build.records import build
from kg.sources.openlineage.derivation import facts_of
from kg.sources.openlineage.envelope import to_document
from tests.support import SPARK, at, event, feed, job, pairs, parent, table

DAY = {"outputCondition": {"type": "partition", "partitions": [{"dimensions": {"day": "1"}}]}}


def changed(name, change, former=None, **facets):
    previous = {"previousIdentifier": {"namespace": "db", "name": former}} if former else {}
    return table(name, lifecycleStateChange={"lifecycleStateChange": change, **previous}, **facets)


def derived(events, kind=Write):
    records = build(facts_of([to_document(sent, None, None)[0] for sent in events], ())).records
    return sorted((record for record in records if isinstance(record, kind)), key=lambda record: record.occurred_at)


@pytest.mark.parametrize(
    ("output", "effect", "certain", "removes_rows"),
    [
        (changed("b", "CREATE"), "replace", False, None),
        (changed("b", "OVERWRITE"), "replace", False, None),
        (changed("b", "OVERWRITE", subset=DAY), "update", True, True),
        (changed("b", "TRUNCATE"), "replace", True, None),
        (changed("b", "TRUNCATE", subset=DAY), "update", True, True),
        (changed("b", "DROP"), "drop", True, None),
        (changed("b", "RENAME", "a"), "rename", True, None),
        (changed("b", "RENAME"), "unknown", True, None),
        (changed("b", "ALTER"), "update", True, None),
        (table("b"), "unknown", True, None),
    ],
)
def test_each_change_has_its_effect(output, effect, certain, removes_rows):
    [write] = derived(job("j", 0, [], [output]))
    assert (write.effect, write.certain, write.removes_rows) == (effect, certain, removes_rows)


def test_only_a_schema_from_after_the_write_gives_the_columns():
    output = changed("b", "OVERWRITE", schema={"fields": [{"name": "x"}]})
    [late] = derived(job("j", 0, [], [output]))
    [early] = derived([event("START", "j", 0, [], [output]), event("COMPLETE", "j", 1)])
    assert (late.columns.column_name, early.columns, early.effect) == (("x",), None, "replace")


@pytest.mark.parametrize(
    ("inputs", "outputs", "evidenced"),
    [
        (["a", "t"], [changed("t", "DROP")], []),
        (["a", "t"], [changed("t", "DROP"), "b"], [("a", "b")]),
        (["t"], [changed("t", "TRUNCATE")], []),
        (["old", "new", "a"], [changed("new", "RENAME", "old")], [("old", "new")]),
        (["old"], ["old", changed("new", "RENAME", "old"), "b"], [("old", "new")]),
    ],
)
def test_a_table_that_is_listed_for_its_lifecycle_feeds_nothing(store, inputs, outputs, evidenced):
    feed(store, job("j", 0, inputs, outputs))
    assert pairs(edge for edge in store.edges().edges if edge.capture_method != "inferred") == evidenced


@pytest.mark.parametrize(
    ("outer_reads", "inner_output", "effects"),
    [
        ([], table("b"), ["replace", "append"]),
        (["a"], changed("b", "OVERWRITE"), ["replace", "append"]),
        (["a", "c"], changed("b", "OVERWRITE"), ["append", "replace"]),
        (["c"], table("b"), ["unknown", "replace"]),
    ],
)
def test_spark_jobs_within_each_other_replace_a_table_once(outer_reads, inner_output, effects):
    shared = {"producer": SPARK, "parent": parent("app", "app")}
    outer = [
        event(kind, "outer", minute, outer_reads, [changed("b", "CREATE")], **shared)
        for kind, minute in (("START", 0), ("COMPLETE", 5))
    ]
    assert [write.effect for write in derived(outer + job("inner", 1, ["a"], [inner_output], **shared))] == effects


def test_a_dataset_event_declares_its_change(store):
    sent = {"eventTime": at(3), "producer": "urn:catalog", "dataset": changed("new", "RENAME", "old")}
    [write], [activity] = derived([sent]), derived([sent], EvidencedActivity)
    assert (write.effect, write.renamed_from.name, write.written_by) == ("rename", "old", activity.iri)
    assert (activity.kind, activity.agent.name) == ("declaration", "urn:catalog")
    feed(store, sent, {**sent, "eventTime": at(4), "dataset": changed("new", "DROP")})
    assert pairs(store.edges().edges, "capture_method") == [("old", "new", "declared")]
