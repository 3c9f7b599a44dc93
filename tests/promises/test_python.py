"""A Python program written against the release keeps working."""

import pkgutil

import pytest

import kg
from kg.importers.sql.analysis import analyse
from kg.importers.sql.catalog import Catalog
from kg.recorder import Table
from tests.promises import python_calls, python_names, signatures
from tests.promises.lists import released


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return python_calls.results(tmp_path_factory.mktemp("python"))


def imported(path):
    """What `module:Name` or `module:Name.member` names, or None."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError):
        return None


def test_exported_names_can_be_imported():
    assert [path for path in released("python-exports") if imported(path) is None] == []


def test_each_class_path_gives_the_very_class_that_calls_return_or_raise(results):
    """A class may move, as long as its released module exports it too."""
    reachable = python_names.reachable(results)
    assert [path for path in released("python-classes") if imported(path) not in reachable] == []


def test_classes_keep_their_members_and_codes(results):
    today = set()
    for path in released("python-classes"):
        if kind := imported(path):
            today |= {f"{path}.{name}" for name in python_names.members(kind, results)}
            today |= {f"{path}.{name} can be {value}" for name, value in python_names.spellings(kind)}
    assert [line for line in released("python-members") if line not in today] == []


@pytest.mark.usefixtures("results")
def test_released_calls_still_fit_the_signatures():
    faults = []
    for line in released("python-signatures"):
        path, _, rest = line.partition("(")
        found = signatures.faults(f"({rest}", imported(path)) if imported(path) else ["it is gone"]
        faults += [f"{path}: {fault}" for fault in found]
    assert faults == []


def test_each_fault_raises_its_own_error(results):
    errors = [type(result) for result in results if isinstance(result, kg.KgError)]
    assert errors == [kg.InputError, kg.NotFoundError, kg.QueryError, kg.KgError, kg.StoreError]


def test_the_recorder_records_a_run(tmp_path):
    store, orders, totals = kg.open(path=tmp_path / "store"), Table("orders", "s1"), Table("totals", "s2")
    with store.record("total", namespace="shop", run_id="total-1", inputs=[orders]) as run, run.attempt() as attempt:
        attempt.read(orders)
        attempt.materialized(attempt.declare(totals), rows=1, sources=[orders])
    assert [(found.id, found.status) for found in store.runs().runs] == [(run.id, "succeeded")]
    assert store.depends("totals", "orders").verdict == "yes"


def test_sql_is_analysed_as_the_manual_shows():
    people, target = ("db", "raw", "people"), ("db", "stg", "people")
    catalog = Catalog({people: ["id", "email"], ("db", "raw", "events"): None})
    result = analyse("select id, md5(email) as key from raw.people", dialect="postgres", catalog=catalog, target=target)
    assert [table.parts for table in result.reads + result.writes] == [people, target]
    assert {(e.source_column, e.target_column, e.mode, e.subtype, e.masking) for e in result.column_edges} == {
        ("id", "id", "direct", "identity", False),
        ("email", "key", "direct", "transformation", True),
    }
    assert [(edge.source.parts, edge.target.parts) for edge in result.table_edges] == [(people, target)]
    assert (result.columns_of(target), len(result.statements), result.gaps) == (("id", "key"), 1, ())
    assert analyse("select * from raw.events", dialect="postgres", catalog=catalog, target=target).gaps
