"""Names are exact strings, and only evidence or a steward joins two."""

import pytest
import rdflib

import kg
from tests.support import at, feed, job, pairs, table

pytestmark = pytest.mark.held

AWKWARD = [
    "a:b@c+d e",
    "line\nbreak\r",
    "Ünï/データ🕷",
    'quo"te\\',
    "} ; DROP ALL #",
    "<x> .",
    "\u2028",
    "\\u0041",
    "\0",
]


@pytest.mark.parametrize("name", AWKWARD)
def test_any_name_survives_the_store_and_an_export(store, name):
    feed(store, job("j", 0, [table(name, name)], ["b"]))
    assert [(node.namespace, node.name) for node in store.trace("b").nodes] == [(name, name)]
    assert store.depends("b", name).verdict == "yes"
    exported = rdflib.Graph().parse(data=store.export(), format="turtle")
    assert (None, rdflib.URIRef("urn:lineage-kg:ns#name"), rdflib.Literal(name)) in exported


def test_a_user_without_a_password_is_part_of_a_namespace(store):
    feed(store, job("j", 0, [table("a", "abfss://container@account.dfs.core.windows.net")], ["b"]))
    assert store.trace("b").nodes[0].namespace == "abfss://container@account.dfs.core.windows.net"


@pytest.mark.parametrize(
    "facets",
    [
        {"symlinks": {"identifiers": [{"namespace": "db", "name": "other", "type": "TABLE"}]}},
        {"lifecycleStateChange": {"lifecycleStateChange": "RENAME", "previousIdentifier": table("other")}},
    ],
)
def test_a_symlink_or_a_rename_joins_two_names_after_the_fact(store, facets):
    feed(store, job("first", 0, ["a"], ["other"]), job("second", 5, ["b"], ["c"]))
    assert store.depends("c", "a").verdict == "unknown"
    feed(store, {"eventTime": at(9), "producer": "urn:test", "dataset": table("b", **facets)})
    assert store.depends("c", "a").verdict == "yes"
    assert pairs(e for e in store.trace("c").edges if e.capture_method == "observed") == [("a", "b"), ("b", "c")]
    assert store.trace("other").start.name == "b"

    [alias] = store.datasets("other").datasets[0].aliases
    store.retract(alias.id, agent="steward")
    assert store.depends("c", "a").verdict == "unknown"


def test_a_rename_that_failed_joins_nothing(store):
    rename = {"lifecycleStateChange": "RENAME", "previousIdentifier": table("old")}
    feed(store, job("j", 0, [], [table("new", lifecycleStateChange=rename)], "FAIL"))
    assert [dataset.aliases for dataset in store.datasets().datasets] == [()]


def test_names_that_look_alike_are_candidates_and_never_merged(store):
    feed(store, job("first", 0, ["a"], ["MART.Orders"]), job("second", 5, ["mart.orders", "db.mart.orders"], ["c"]))
    assert store.depends("c", "a").verdict == "unknown"
    found = {dataset.name: [other.name for other in dataset.alias_candidates] for dataset in store.datasets().datasets}
    assert (found["mart.orders"], found["a"]) == (["MART.Orders", "db.mart.orders"], [])


def test_a_name_in_two_namespaces_needs_one(store):
    feed(store, job("j", 0, [table("t", "east")], [table("t", "west")]))
    with pytest.raises(kg.NotFoundError, match="--namespace east"):
        store.trace("t")
    assert [node.namespace for node in store.trace("t", namespace="west").nodes] == ["east"]
    assert store.depends("t", "t", namespace="west", source_namespace="east").verdict == "yes"
