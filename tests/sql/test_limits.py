"""The analysis ends, quietly and without raising, whatever it is given."""

import logging
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg.sql.analysis import analyse
from kg.sql.catalog import Catalog
from kg.sql.results import Analysis, Table


def model(sql: str, dialect: str | None = "postgres", catalog: Catalog | None = None) -> Analysis:
    return analyse(sql, dialect=dialect, catalog=catalog or Catalog({("t",): ["a", "b"]}), target=("r",))


def chain(step: str, length: int) -> str:
    ctes = (f"c{i + 1} as ({step.replace('PREV', f'c{i}')})" for i in range(length))
    return f"with c0 as (select a, b from t), {', '.join(ctes)} select a from c{length}"


@pytest.mark.parametrize(
    "sql",
    [
        chain("select x.a + y.a as a, x.b from PREV x join PREV y on x.b = y.b", 300),
        chain("select * from PREV union all select * from PREV", 300),
        " union all ".join(["select a from t"] * 1500),
        f"select {' + '.join(['a'] * 3000)} as a from t where {' or '.join(['b = 1'] * 3000)}",
    ],
    ids=["self-joins", "doubling unions", "a long union", "long expressions"],
)
def test_long_chains_are_followed(sql: str) -> None:
    result = model(sql)
    assert not result.gaps
    assert ("a", "a") in {(edge.source_column, edge.target_column) for edge in result.column_edges}


@pytest.mark.parametrize(
    "sql",
    [
        f"select {'(' * 5000}a{')' * 5000} from t",
        f"{'select * from (' * 2000}t{') x' * 2000}",
        chain("select * from PREV x, PREV y", 60),
    ],
    ids=["brackets", "subqueries", "doubling columns"],
)
def test_what_is_too_deep_or_wide_is_a_gap_and_spares_the_rest(sql: str) -> None:
    result = model(f"insert into u (k) select a from t; {sql}")
    assert [(gap.statement, gap.target) for gap in result.gaps] == [(2, Table(("r",)))]
    assert len(result.column_edges) == 1


def test_the_size_of_the_catalog_does_not_matter() -> None:
    def seconds(size: int) -> float:
        catalog = Catalog({("db", f"s{i}", "t"): ["a"] for i in range(size)})
        times = []
        for _ in range(20):
            start = time.process_time()
            model("select a from s1.t", catalog=catalog)
            times.append(time.process_time() - start)
        return min(times)

    assert seconds(20_000) < 5 * seconds(10) + 0.001


def test_nothing_is_logged_and_no_result_quotes_a_literal(caplog: pytest.LogCaptureFixture) -> None:
    with caplog.at_level(logging.DEBUG):
        result = model("create table x frobnicate 'HUSH'; select json_extract(a, '$[HUSH') from 'HUSH", "mysql")
    assert result.gaps
    assert "HUSH" not in repr(result)
    assert not caplog.records


def test_a_model_without_a_query_is_a_gap() -> None:
    assert [gap.target for gap in model("-- nothing").gaps] == [Table(("r",))]


def test_tables_outside_the_catalog_are_flagged() -> None:
    assert model("select t.a from t, Other").reads == (Table(("other",)), Table(("t",), in_catalog=True))


WORDS = (
    "select from where insert into t u a ( ) , ; . * = '' \" as with union join on create table temp "
    "drop alter rename to update set delete merge using values begin end if use exec copy # @ 1"
)


@settings(max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=2), max_size=25).map(" ".join),
    st.sampled_from([None, "postgres", "tsql", "bigquery", "snowflake"]),
)
def test_no_text_raises(sql: str, dialect: str | None) -> None:
    result = model(sql, dialect)
    assert all(table.parts[0] for table in (*result.reads, *result.writes))
