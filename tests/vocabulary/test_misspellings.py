"""A term that does not exist gives a warning beside the answer."""

import json

import pytest

from kg.index import querylib
from tests.support import Command


@pytest.mark.parametrize(
    ("written", "nearest"),
    [
        ("lin:owners", "lin:owner"),
        ("lin:hasOwner", "lin:owner"),
        ("lin:Dataset", "lin:DatasetReference"),
        ("lin:datasetreference", "lin:DatasetReference"),
        ("lin:Assertion", "lin:LineageAssertion"),
        ("lin:Suceeded", "lin:Succeeded"),
        ("lin:occuredAt", "lin:occurredAt"),
        ("<urn:lineage-kg:ns#nmae>", "lin:name"),
    ],
)
def test_the_nearest_term_comes_first(airflow, written, nearest):
    [warning] = airflow.query(f"ASK {{ ?s ?p {written}. ?t ?p {written} }}").warnings
    assert warning.partition("Did you mean ")[2].rstrip("?").split()[0] == nearest


def test_a_term_is_found_under_any_prefix_and_in_a_path(airflow):
    found = airflow.query("PREFIX : <urn:lineage-kg:ns#> SELECT * { ?s ^:dataset/:qqq|lin:zzz* ?o } LIMIT 1").warnings
    assert [warning.split()[0] for warning in found] == ["lin:qqq", "lin:zzz"]
    assert "docs/vocabulary.md" in found[0]


@pytest.mark.parametrize(
    "query",
    [
        "ASK { ?s lin:name 'lin:nmae' ; lin:state lin:Failed. } # lin:nmae",
        "PREFIX lin: <urn:other#> ASK { ?s lin:nmae ?o }",
        "ASK { ?s ?p ?o FILTER (STRSTARTS(STR(?p), STR(lin:))) }",
        *querylib.library(),
    ],
)
def test_a_sound_query_gets_no_warning(airflow, query):
    assert airflow.query(query).warnings == ()


def test_the_warning_stays_out_of_the_results(airflow):
    result = Command(airflow)("query", "SELECT ?o { ?d lin:owners ?o }", "--json")
    assert (result.exit_code, json.loads(result.stdout)) == (0, {"head": {"vars": ["o"]}, "results": {"bindings": []}})
    assert result.stderr == "warning: lin:owners is not in the vocabulary. Did you mean lin:owner?\n"
