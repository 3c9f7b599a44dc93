"""Which evidence gives which edges, and by which method."""

import pytest

from tests.support import AIRFLOW, DBT, SPARK, at, columns, event, feed, field, job, pairs, pinned, table

pytestmark = pytest.mark.held

METHOD = ("capture_method", "confidence")
CHARACTER = ("mode", "subtype", "masking")


def by_grain(store, grain):
    return [edge for edge in store.edges().edges if edge.granularity == grain]


def job_event(minute, inputs, outputs, **facets):
    static = event("COMPLETE", "unused", minute, inputs, outputs, job="planned", job_facets=facets)
    return {key: value for key, value in static.items() if key not in ("run", "eventType")}


@pytest.mark.parametrize(
    ("producer", "confidence"),
    [
        (SPARK, "high"),
        ("https://github.com/OpenLineage/OpenLineage/tree/1.30.0/integration/hive", "high"),
        ("https://github.com/trinodb/trino/plugin/trino-openlineage", "high"),
        ("https://example.com/sparkle-etl", "medium"),
    ],
)
def test_an_engine_or_an_unknown_producer_observes(store, producer, confidence):
    feed(store, job("j", 0, ["a"], [table("b", columnLineage=columns(y=[field("a", "x")]))], producer=producer))
    expected = [("a", "b", "observed", confidence), ("a.x", "b.y", "observed", confidence)]
    assert pairs(store.edges().edges, *METHOD) == expected


def test_datasets_that_airflow_took_from_sql_are_parsed_and_low(store):
    sql = {"sql": {"query": "FROB b USING a"}}
    feed(store, job("j", 0, ["a"], ["b"], producer=AIRFLOW, job_facets=sql))
    assert pairs(store.edges().edges, *METHOD) == [("a", "b", "parsed", "low")]


@pytest.mark.parametrize("producer", [AIRFLOW, DBT])
def test_column_lineage_of_airflow_and_dbt_is_declared(store, producer):
    feed(store, job("j", 0, ["a"], [table("b", columnLineage=columns(y=[field("a", "x")]))], producer=producer))
    assert pairs(by_grain(store, "field"), *METHOD) == [("a.x", "b.y", "declared", "low")]


@pytest.mark.parametrize(
    ("task", "method"),
    [
        ({"inlets": "[]", "outlets": "[]"}, ("observed", "medium")),
        ({"inlets": "[]", "outlets": "[{'uri': 'db://b'}]"}, ("observed", "medium")),
        ({"inlets": "[{'uri': 'db://a'}]", "outlets": "[{'uri': 'db://b'}]"}, ("declared", "low")),
        ({"inlets": [{"uri": "db://a"}], "outlets": [{"uri": "db://b"}]}, ("declared", "low")),
    ],
)
def test_an_operator_observes_and_inlets_only_declare(store, task, method):
    feed(store, job("j", 0, ["a"], ["b"], producer=AIRFLOW, airflow={"task": task}))
    assert pairs(store.edges().edges, *METHOD) == [("a", "b", *method)]


def test_inputs_of_dbt_are_declared(store):
    feed(store, job("j", 0, ["a"], ["b"], producer=DBT))
    assert pairs(store.edges().edges, *METHOD) == [("a", "b", "declared", "low")]
    assert [lead.kind for lead in store.depends("b", "a").leads] == ["declared"]


def test_several_inputs_and_outputs_only_co_occur(store):
    feed(store, job("j", 0, ["a", "b"], ["c", "d"], producer=SPARK))
    found = pairs(store.edges().edges, *METHOD, "mode", "inference_rule")
    assert found == [(s, t, "inferred", "lowest", "indirect", "co-occurrence") for s in "ab" for t in "cd"]


def test_an_engines_columns_say_which_of_several_fed_which(store):
    outputs = [table("c", columnLineage=columns(y=[field("a", "x", "DIRECT/IDENTITY")])), "d"]
    feed(store, job("j", 0, ["a", "b"], outputs, producer=SPARK))
    assert pairs(by_grain(store, "dataset"), "capture_method", "mode") == [
        ("a", "c", "observed", "direct"),
        ("a", "d", "inferred", "indirect"),
        ("b", "d", "inferred", "indirect"),
    ]


def test_a_job_event_is_intent_and_the_latest_one_stands(store):
    feed(store, job_event(5, ["new"], [table("b", columnLineage=columns(y=[field("new", "x")]))]))
    feed(store, job_event(0, ["old"], ["b"]))
    assert (store.edges().edges, store.runs().runs, store.trace("b").nodes) == ((), (), ())
    assert [(node.name, node.basis) for node in store.trace("b", intended=True).nodes] == [("new", "intended")]
    assert pairs(store.trace("b", column="y", intended=True).edges) == [("new.x", "b.y")]
    answer = store.depends("b", "new")
    assert (answer.verdict, [lead.kind for lead in answer.leads]) == ("unknown", ["intended"])


def test_a_dags_task_list_is_a_definition(store):
    tasks = {"load": {"operator": "x.SqlOperator", "downstream_task_ids": ["send"]}, "send": {}}
    feed(store, event("START", "d", 0, job="dag", producer=AIRFLOW, job_facets={"airflow": {"tasks": tasks}}))
    query = """SELECT ?first ?then ?derived ?state {
        ?d a lin:Definition ; lin:versionDerived ?derived ; lin:state ?state .
        ?c lin:inDefinition ?d ; lin:name ?then ; lin:after/lin:name ?first }"""
    [row] = store.query(query).rows
    assert [term.value.rpartition("#")[2] for term in row] == ["dag.load", "dag.send", "true", "UnknownState"]
    assert store.edges().edges == ()


def test_column_lineage_is_read_whole(store):
    facet = columns(
        whole=[field("a", "day", "INDIRECT/FILTER"), field("a", "bare")],
        total=[field("a", "n", "DIRECT/AGGREGATION", "INDIRECT/GROUP_BY", masking=False)],
        key=[field("a", "mail", "DIRECT/TRANSFORMATION", masking=True)],
        untyped=[field("a", "u"), {"namespace": "db", "name": "a", "field": "v"}],
        odd=[field("a", "o", "DIRECT/JOIN")],
    )
    for column, kind in (("same", "IDENTITY"), ("hidden", "MASKED")):
        facet["fields"][column] = {"inputFields": [field("a", column)], "transformationType": kind}
    feed(store, job("j", 0, ["a"], [table("b", columnLineage=facet), table("c", columnLineage={"fields": None})]))
    assert pairs(by_grain(store, "field"), *CHARACTER) == [
        ("a.bare", "b", "indirect", "unspecified", None),
        ("a.day", "b", "indirect", "filter", None),
        ("a.hidden", "b.hidden", "direct", "transformation", True),
        ("a.mail", "b.key", "direct", "transformation", True),
        ("a.n", "b.total", "direct", "aggregation", False),
        ("a.n", "b.total", "indirect", "group-by", False),
        ("a.o", "b.odd", "direct", "unspecified", None),
        ("a.same", "b.same", "direct", "identity", False),
        ("a.u", "b.untyped", "unspecified", "unspecified", None),
        ("a.v", "b.untyped", "unspecified", "unspecified", None),
    ]


def test_an_edge_given_twice_masks_only_if_it_does_both_times(store):
    twice = [field("a", "x", "DIRECT/TRANSFORMATION", masking=masking) for masking in (True, False, True)]
    feed(store, job("j", 0, ["a"], [table("b", columnLineage=columns(y=twice))]))
    assert pairs(by_grain(store, "field"), "masking") == [("a.x", "b.y", False)]


@pytest.mark.parametrize("on_job", [True, False])
def test_the_lineage_facet_overrides_columns_and_the_product_of_inputs_and_outputs(store, on_job):
    source = {"namespace": "db", "name": "a", "type": "DATASET"}
    lineage = {"inputs": [source], "fields": {"y": {"inputs": [{**source, "field": "x"}]}}}
    output = table("c", columnLineage=columns(y=[field("b", "wrong")]), **({} if on_job else {"lineage": lineage}))
    facets = {"lineage": {"entries": [{**source, "name": "c", **lineage}]}} if on_job else {}
    feed(store, job("j", 0, ["a", "b"], [output], job_facets=facets))
    assert pairs(store.edges().edges, "capture_method") == [("a", "c", "observed"), ("a.x", "c.y", "observed")]


def test_datasets_add_up_and_a_later_facet_replaces_its_namesake(store):
    early, late = (table("c", columnLineage=columns(y=[field("a", name)])) for name in ("early", "late"))
    feed(store, event("COMPLETE", "j", 2, ["b"], [late]), event("START", "j", 0, ["a"], [early]))
    assert pairs(store.edges().edges) == [("a", "c"), ("a.late", "c.y"), ("b", "c")]


def test_a_deleted_facet_is_gone(store):
    described = table("b", columnLineage=columns(y=[field("a", "x")]), tags={"tags": [{"key": "pii", "value": "true"}]})
    deleted = table("b", columnLineage={"_deleted": True}, tags={"_deleted": True})
    feed(store, event("START", "j", 0, ["a"], [described]))
    assert [tag.name for tag in store.datasets("/b").datasets[0].tags] == ["pii"]
    feed(store, event("COMPLETE", "j", 1, ["a"], [deleted]))
    assert (pairs(store.edges().edges), store.datasets("/b").datasets[0].tags) == ([("a", "b")], ())


def test_empty_inputs_leave_a_gap_even_beside_another_writers_edge(store):
    feed(store, job("known", 0, ["a"], ["b"]), job("blind", 5, [], ["b"]))
    assert ("b", "no-lineage-recorded") in {(gap.at.name, gap.cause) for gap in store.trace("b").gaps}


def test_an_extraction_error_is_a_gap(store):
    feed(store, job("j", 0, ["a"], ["b"], extractionError={"totalTasks": 2, "failedTasks": 1, "errors": []}))
    assert ("b", "unparsed-code") in {(gap.at.name, gap.cause) for gap in store.trace("b").gaps}


def test_a_dropped_table_is_not_written(store):
    feed(store, job("j", 0, ["a"], [table("b", lifecycleStateChange={"lifecycleStateChange": "DROP"})]))
    assert (store.edges().edges, store.runs("j").runs[0].detail.outputs) == ((), ())


def test_versions_pin_endpoints_and_subsets_give_partition_edges(store):
    def day(side):
        return {side: {"type": "partition", "partitions": [{"dimensions": {"day": "2026-03-01"}}]}}

    feed(
        store,
        job("j", 0, [pinned("a", "1", subset=day("inputCondition"))], [pinned("b", 2, subset=day("outputCondition"))]),
    )
    assert pairs(store.edges().edges, "granularity") == [
        ("a @1", "b @2", "dataset"),
        ("a partition day=2026-03-01 @1", "b partition day=2026-03-01 @2", "partition"),
    ]


def test_nested_columns_are_known_by_their_paths(store):
    schema = {"fields": [{"name": "address", "fields": [{"name": "city"}]}]}
    feed(store, {"eventTime": at(0), "producer": "urn:test", "dataset": table("a", schema=schema)})
    assert [gap.at.column for gap in store.trace("a", column="address.city").gaps] == ["address.city"]


@pytest.mark.parametrize(
    ("facets", "rule"), [({"columnLineage": {"fields": 7}}, "malformed-facet"), ({"novel": {}}, "unknown-facet")]
)
def test_a_bad_facet_costs_itself_and_a_warning(store, facets, rule):
    result = feed(store, job("j", 0, ["a"], [table("b", **facets)]))
    assert [(f.severity, f.line) for f in result.findings if f.rule == rule] == [("warning", 2)]
    assert pairs(store.edges().edges) == [("a", "b")]
