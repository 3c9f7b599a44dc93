"""Owners, tags, columns and edges as they are now: what was replaced, retracted or dropped is not among them."""

import json

import pytest

import kg
from kg.model.references import DatasetReference
from kg.rdf.terms import LIN
from tests.authored.support import record
from tests.dbt.artifacts import model, source, target
from tests.exchange.support import edge_between, harvest
from tests.questions.histories import ran, sources
from tests.support import at, feed, job, table

pytestmark = [pytest.mark.slow, pytest.mark.held]


def described(name, owners=None, tags=None, **facets):
    """A tag is `name` or `column.name`."""
    if owners is not None:
        facets["ownership"] = {"owners": [{"name": owner} for owner in owners]}
    if tags is not None:
        parts = (tag.rpartition(".") for tag in tags)
        facets["tags"] = {"tags": [{"key": key, "value": "true", **({"field": c} if c else {})} for c, _, key in parts]}
    return table(name, **facets)


def rows(view, query, variables, **params):
    result = view.query(query, params)
    places = [result.variables.index(name) for name in variables.split()]
    cells = ([row[place].value.removeprefix(LIN) if row[place] else "" for place in places] for row in result.rows)
    return sorted("|".join(row) for row in cells)


FIRST = job("first", 0, ["raw"], [described("orders", ["Sales"], ["gold", "email.pii"])], producer="urn:loader/1.0")
SECOND = job("second", 60, ["raw"], [described("orders", ["Finance"], ["email.pii"])], producer="urn:loader/1.1")
OTHER = job("other", 30, [], [described("orders", tags=["checked"])], producer="urn:scanner")
UNOWNED = "SELECT ?name { ?d a lin:DatasetReference ; lin:name ?name FILTER NOT EXISTS { ?d lin:owner ?owner } }"


@pytest.mark.parametrize("order", [(FIRST, OTHER, SECOND), (SECOND, FIRST, OTHER)])
def test_only_the_latest_owners_and_each_reporters_latest_tags_count(store, remote, order):
    for events in order:
        feed(store, events)
        remote.publish(store)
    for view in (store, remote.view(store)):
        assert rows(view, "owners", "dataset owner") == ["orders|Finance"]
        assert rows(view, "tags", "column tag") == ["email|pii", "|checked"]
        assert rows(view, "SELECT ?t { ?d lin:name 'orders' ; lin:tag/lin:name ?t }", "t") == ["checked", "pii"]
        assert rows(view, UNOWNED, "name") == rows(view, "unowned", "dataset") == ["raw"]
    assert [dataset.owners for dataset in store.datasets("orders").datasets] == [("Finance",)]
    assert store.verify().findings == ()


def test_the_list_of_datasets_and_the_plain_export_have_each_reporters_tags(store):
    feed(store, FIRST, OTHER)
    assert [tag.name for tag in store.datasets("orders").datasets[0].tags] == ["checked", "gold", "pii"]
    assert '"gold' in store.export("prov")


OWNED = model("m", "select 1 as x", meta={"owner": "Sales"}, tags=["pii"], description="Orders")


def said_of_the_model(store):
    [dataset] = store.datasets("dw.s.m").datasets
    assert rows(store, "owners", "owner") == list(dataset.owners)
    assert rows(store, "tags", "tag") == [tag.name for tag in dataset.tags]
    assert store.verify().findings == ()
    return dataset.owners, [tag.name for tag in dataset.tags], dataset.description


@pytest.mark.parametrize("step", [1, -1])
def test_what_is_removed_from_a_dbt_model_no_longer_counts(store, tmp_path, step):
    for folder in [target(tmp_path / "a", OWNED), target(tmp_path / "b", model("m", "select 1 as x"), day=1)][::step]:
        store.ingest(folder)
    assert said_of_the_model(store) == ((), [], None)
    assert {"owner removed|Sales", "tag removed|pii"} <= set(rows(store, "changes", "change detail"))


def test_another_dbt_project_takes_nothing_off_its_source(store, tmp_path):
    other = target(tmp_path / "b", source("m"), model("n", "select x from dw.s.m", "source.p.m"), day=1)
    manifest = json.loads((other / "manifest.json").read_text())
    manifest["metadata"]["project_name"] = "downstream"
    (other / "manifest.json").write_text(json.dumps(manifest))
    store.ingest(target(tmp_path / "a", OWNED), other)
    assert said_of_the_model(store) == (("Sales",), ["owner", "pii"], "Orders")
    assert store.tagged("pii").tag == "pii"
    store.ingest(target(tmp_path / "c", model("m", "select 1 as x"), day=2))
    removed = [row for row in rows(store, "changes", "at change") if row.endswith("removed")]
    assert set(removed) == {"2026-03-03T12:00:00Z|owner removed", "2026-03-03T12:00:00Z|tag removed"}


def test_naming_nobody_ends_only_the_reporters_own_owners_and_brings_back_none(store):
    def says(minute, producer, *owners):
        feed(store, job(f"at{minute}", minute, [], [described("orders", owners)], producer=producer))
        assert rows(store, "owners", "owner") == list(store.datasets("orders").datasets[0].owners)
        return rows(store, "owners", "owner")

    assert says(0, "urn:a", "Sales") == says(10, "urn:b") == ["Sales"]
    assert says(20, "urn:b", "Finance") == ["Finance"]
    assert says(30, "urn:b") == says(40, "urn:b") == []
    assert store.verify().findings == ()


def steward_says(store, month, agent="Steward", **given):
    record(store, datasets=[{"dataset": "t", "namespace": "db", "agent": agent, "date": f"2026-0{month}-01", **given}])
    return rows(store, "owners", "owner"), rows(store, "tags", "tag")


def test_a_stewards_changes_keep_their_dates_and_an_empty_list_removes(store):
    steward_says(store, 1, owners=["Sales"], tags=["pii"])
    assert steward_says(store, 2, owners=["Finance"]) == (["Finance"], ["pii"])
    assert steward_says(store, 3, owners=[], tags=[]) == ([], [])
    assert [row[5:7] + row[row.index("|") :] for row in rows(store, "changes", "at change detail")] == [
        "01|owner first reported|Sales",
        "01|tag first reported|pii",
        "02|owner first reported|Finance",
        "02|owner removed|Sales",
        "03|owner removed|Finance",
        "03|tag removed|pii",
    ]
    assert store.verify().findings == ()


def test_a_later_steward_replaces_the_owners_and_adds_to_the_tags(store):
    steward_says(store, 1, owners=["Sales"], tags=["pii"])
    assert steward_says(store, 2, "Another", owners=[], tags=["gold"]) == ([], ["gold", "pii"])


def test_a_harvested_edge_is_named_as_declared_or_inferred_among_the_changes(store):
    harvest(store, ":b prov:wasDerivedFrom :a . :step prov:used :b ; prov:generated :c .")
    assert rows(store, "changes", "change detail") == [
        "new declared edge from|urn:x:a",
        "new inferred edge from|urn:x:b",
    ]


def test_a_retracted_description_gives_way_to_the_one_before(store, remote):
    feed(store, FIRST)
    mistake = feed(store, SECOND)
    remote.publish(store)
    store.retract(mistake.ingest, agent="Auditor")
    remote.publish(store)
    for view in (store, remote.view(store)):
        assert rows(view, "owners", "owner") == ["Sales"]
        assert rows(view, "tags", "tag") == ["gold", "pii"]
    assert store.verify().findings == ()


@pytest.mark.parametrize("part", [{}, {"dataset": "orders"}])
def test_an_exported_owner_is_derived_again_and_can_be_replaced(store, tmp_path, part):
    feed(store, FIRST)
    (tmp_path / "copy.ttl").write_text(store.export(**part), encoding="utf-8")
    copy = kg.open(tmp_path / "copy")
    assert copy.ingest(tmp_path / "copy.ttl").rejected == 0
    assert rows(copy, "owners", "owner") == ["Sales"]
    feed(copy, SECOND)
    assert rows(copy, "owners", "owner") == ["Finance"]
    assert copy.verify().findings == ()


def test_a_harvested_owner_counts_until_a_producer_reports_one(store, tmp_path):
    orders = DatasetReference("db", "orders").iri
    (tmp_path / "entry.ttl").write_text(
        f"""@prefix lin: <{LIN}> .
        <{orders}> a lin:DatasetReference ; lin:namespace "db" ; lin:name "orders" ; lin:inUse true .
        <urn:test:agent> a lin:Agent ; lin:name "Catalog" .
        <urn:test:entry> a lin:CatalogEntry ; lin:reportedBy <urn:test:agent> ; lin:owner "Harvested" ;
            lin:describes <{orders}> ."""
    )
    assert store.ingest(tmp_path / "entry.ttl").rejected == 0
    assert rows(store, "owners", "owner") == ["Harvested"]
    feed(store, FIRST)
    assert rows(store, "owners", "owner") == ["Sales"]
    assert store.verify().findings == ()


def test_an_owner_counts_across_an_alias_until_that_is_retracted(store, remote):
    def linked(name, other, owners=None):
        return described(name, owners, symlinks={"identifiers": [{"namespace": "db", "name": other, "type": "TABLE"}]})

    outputs = [linked("path", "name", ["Sales"]), linked("here", "shared", ["Sales"]), linked("there", "shared")]
    feed(store, job("one", 0, [], outputs))
    remote.publish(store)
    for view in (store, remote.view(store)):
        assert rows(view, "unowned", "dataset") == ["shared", "there"]
    [alias] = store.datasets("path").datasets[0].aliases
    store.retract(alias.id, agent="Auditor")
    assert rows(store, "unowned", "dataset") == ["name", "shared", "there"]


# A history of scripts, and the sources whose rows are in t at its end.
HISTORIES = [
    (["create table t as select * from a", "insert into t select * from b"], "ab"),
    (["create table t as select * from a", "create or replace table t as select * from b"], "b"),
    (["create table t as select * from a", "drop table t"], ""),
    (["create table t as select * from a", "alter table t rename to u"], ""),
    (["create table t as select * from a", "truncate t; insert into t select * from b"], "b"),
    (["insert into t select * from a; truncate t; insert into t select * from b"], "b"),
    (["create table t as select * from a; insert into t select * from b"], "ab"),
    (["insert into t select * from a; truncate t"], ""),
    (["create view t as select * from a", "create or replace view t as select * from b"], "b"),
]


@pytest.mark.parametrize(("scripts", "expected"), HISTORIES)
def test_an_edge_ends_with_the_contents_that_it_brought(store, remote, scripts, expected):
    feed(store, ran(*scripts))
    remote.publish(store)
    for view in (store, remote.view(store)):
        assert "".join(sorted(set(rows(view, "edges-at", "source", target="t")))) == expected


def test_edges_at_a_time_agree_with_depends_and_leave_out_a_retraction(store):
    feed(store, ran(*(f"create or replace table t as select * from {name}" for name in "abc")))
    for minute, expected in ((-5, ""), (5, "a"), (15, "b"), (25, "c")):
        found = set(rows(store, "edges-at", "source", target="t", time=at(minute)))
        assert "".join(found) == sources(store, "t", at=at(minute)) == expected
    for edge in store.edges().edges:
        if edge.source.name == "a":
            store.retract(edge.id, agent="Auditor")
    assert rows(store, "edges-at", "source", target="t", time=at(5)) == []


def test_an_update_of_every_row_ends_the_edges_into_its_column(store):
    feed(store, ran("create table t as select * from a", "update t set x = 1"))
    assert rows(store, "edges-at", "targetColumn", target="t") == ["", "y"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("insert into t select * from b", ["x", "y"]),
        ("create or replace table t as select x, 1 as z from b", ["x", "z"]),
        ("create or replace table t as select x from b; create or replace table t as select y from b", ["y"]),
        ("drop table t", []),
        ("alter table t rename to u", []),
    ],
)
def test_a_column_that_the_last_write_lacks_is_gone(store, remote, script, expected):
    feed(store, ran("create table t as select * from a", script))
    remote.publish(store)
    for view in (store, remote.view(store)):
        assert rows(view, "columns", "column", dataset="t") == expected
        assert rows(view, "columns", "column listedAt", dataset="a") == ["x|", "y|"]


def test_the_writes_are_those_of_kg_writes(store, remote):
    feed(store, ran("create table t as select * from a; insert into t select * from b", "alter table t rename to u"))
    feed(store, ran("create table t as select * from b; select 1", start=40, end="FAIL"))
    remote.publish(store)
    assert [write.effect for write in store.writes("t").writes] == ["replace", "append", "rename"]
    for view in (store, remote.view(store)):
        result = view.query("writes", {"dataset": "t"})
        effects = [row[result.variables.index("effect")].value.removeprefix(LIN) for row in result.rows]
        assert effects == ["Replace", "Append", "Move"]
        assert rows(view, "writes", "renamedFrom renamedTo run", dataset="u") == ["t|u|task10"]


def test_changes_lie_between_the_two_times(store, remote):
    feed(store, FIRST, OTHER, SECOND, job("later", 90, ["rates"], ["orders"]), job("wrong", 0, ["guess"], ["report"]))
    store.retract(edge_between(store, "guess", "report"), agent="Auditor")
    remote.publish(store)
    for view in (store, remote.view(store)):
        assert rows(view, "changes", "change detail", since=at(31), until=at(61)) == [
            "owner first reported|Finance",
            "owner removed|Sales",
            "tag removed|gold",
            "write|UnknownEffect",
        ]
        assert rows(view, "changes", "change detail", since=at(61)) == [
            "new edge from|rates",
            "withdrawn edge from|guess",
            "write|UnknownEffect",
        ]
        assert "tag first reported|email|pii" in rows(view, "changes", "change column detail", until=at(1))
