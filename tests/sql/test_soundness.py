"""A column that can change a result has an edge, or the result has a gap."""

from dataclasses import replace

import duckdb
import pytest

from benchmarks.influence.experiment import ROWS, Findings, Subject
from benchmarks.influence.measure import generated
from benchmarks.influence.score import Score
from kg.sql.analysis import analyse
from kg.sql.builtins import builtin_names
from kg.sql.catalog import Catalog

TABLES = {("a",): ["id", "k", "x", "email", "l"], ("b",): ["id", "k", "z"], ("c",): ["day", "name"]}


def model(sql, dialect="duckdb", known=True):
    return analyse(sql, dialect=dialect, catalog=Catalog(TABLES if known else dict.fromkeys(TABLES)), target=("r",))


def into(result, column):
    edges = (edge for edge in result.column_edges if (edge.target_column and edge.target_column.lower()) == column)
    return {f"{edge.source}.{edge.source_column}".lower(): edge for edge in edges}


@pytest.mark.parametrize(
    ("dialect", "rows", "deciding"),
    [
        ("duckdb", "select distinct k, x from a", "a.k a.x"),
        ("postgres", "select k from a union select z from b", "a.k b.z"),
        ("postgres", "select k from a union all select z from b", ""),
        ("bigquery", "select k, x from a intersect distinct select k, z from b", "a.k a.x b.k b.z"),
        ("postgres", "select x from a except all select z from b", "a.x b.z"),
        ("duckdb", "select x from a union by name select z from b", "a.x b.z"),
        ("duckdb", "select id, unnest(l) from a", "a.l"),
        ("duckdb", "select id, unnest([k, x]) from a", ""),
        ("duckdb", "select id, generate_series(1, x) from a", ""),
        ("postgres", "select id, generate_series(1, x) from a", "a.x"),
        ("postgres", "select upper(jsonb_object_keys(l)) from a", "a.l"),
        ("spark", "select id, explode(l) from a", "a.l"),
        ("clickhouse", "select id, arrayJoin(l) from a", "a.l"),
        ("clickhouse", "select id from a limit 1 by k", "a.k"),
        ("hive", "select id from a tablesample (bucket 1 out of 4 on x)", "a.x"),
        ("snowflake", "select id from a unpivot (v for n in (k, x))", "a.k a.x"),
        ("snowflake", "select id from a unpivot include nulls (v for n in (k, x))", ""),
        ("duckdb", "select sum(x) + k from a group by all", "a.k"),
        ("postgres", "select id from a where exists (select distinct z from b)", ""),
        ("postgres", "select id from a where exists (select distinct z from b offset 3)", "b.z"),
    ],
)
def test_columns_that_decide_rows_count_though_nothing_selects_them(dialect, rows, deciding):
    result = model(f"select count(*) as n from ({rows}) t", dialect)
    assert (sorted(into(result, None)), result.gaps) == (deciding.split(), ())


@pytest.mark.parametrize("rows", ["select distinct * from a", "from a union from b", "from a intersect from b"])
def test_comparing_unknown_columns_is_a_gap(rows):
    assert model(f"select count(*) as n from ({rows}) t", known=False).gaps


@pytest.mark.parametrize(
    ("dialect", "call"),
    [
        ("postgres", "util.md5(email)"),
        ("postgres", "hash(email)"),
        ("postgres", '"MD5"(email)'),
        ("postgres", "farm_fingerprint(email)"),
        ("postgres", "query_to_xml(email, true, true, '')"),
        ("duckdb", "digest(email)"),
        ("duckdb", "email.scrub()"),
        ("duckdb", "wh.main.sha256(email)"),
        ("snowflake", "scrub(email) over (partition by k)"),
        ("bigquery", "`p.d.sha256`(email)"),
        ("tsql", "dbo.hashbytes(email)"),
        (None, "scrub(email)"),
    ],
)
def test_a_function_that_is_not_the_dialects_own_is_a_gap_and_does_not_mask(dialect, call):
    result = model(f"select {call} as v from a", dialect)
    assert into(result, "v")["a.email"].masking is None
    assert [gap.column.lower() for gap in result.gaps] == ["v"]


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "select id from (select id, scrub(email) from a) t"),
        ("postgres", "select id from a where allowed()"),
        ("postgres", "select id from a, util.unnest(l) u"),
        ("tsql", "select a.id from a cross apply dbo.split(email) s"),
        ("tsql", "select a.id from a cross apply split(email) s"),
    ],
)
def test_unseen_code_is_a_gap_though_its_result_is_not_selected(dialect, sql):
    assert [(str(gap.target), gap.column) for gap in model(sql, dialect).gaps] == [("r", None)]


@pytest.mark.parametrize(
    ("dialect", "call"),
    [
        ("postgres", "pg_catalog.btrim(jsonb_typeof(to_jsonb(email)))"),
        ("duckdb", "email.strip_accents().nfc_normalize()"),
        ("bigquery", "safe.parse_date('%F', net.reg_domain(email))"),
        ("snowflake", "as_varchar(strip_null_value(email))"),
        ("tsql", "parsename(email, 1)"),
        ("databricks", "try_to_number(url_decode(email), '9')"),
        ("trino", "url_extract_host(email)"),
        ("mysql", "inet_aton(email)"),
    ],
)
def test_a_built_in_function_is_no_gap(dialect, call):
    result = model(f"select {call} as v from a", dialect)
    assert (into(result, "v")["a.email"].masking, result.gaps) == (False, ())


def test_duckdbs_documented_functions_are_known_as_its_own():
    kinds = "function_type in ('scalar', 'aggregate') and description is not null"
    names = {
        name for (name,) in duckdb.sql(f"select lower(function_name) from duckdb_functions() where {kinds}").fetchall()
    }
    names = set(filter(str.isidentifier, names))
    # A later release adds a few, and those that show the engine's own state are left out.
    assert len(names - builtin_names("duckdb")) < len(names) / 20


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "select case when k > 1 then md5(email) else email end as v from a"),
        ("postgres", "select md5(email) as v from a union all select email from a"),
        ("tsql", "select email v into #t from a; if @h = 1 update #t set v = hashbytes('MD5', v); select v from #t"),
        (
            "tsql",
            "select k, email v into #t from a; update #t set v = hashbytes('MD5', v) where k = 1; select v from #t",
        ),
    ],
)
def test_one_branch_does_not_mask(dialect, sql):
    assert into(model(sql, dialect), "v")["a.email"].masking is False


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(
    ("sql", "masking"),
    [
        ("select c.day as v from a left join c on a.x = c.day", False),
        ("select c.day + 1 as v from a, c where c.day = cast(a.x as date)", False),
        ("select c.day as v from a join c on lower(c.day) = lower(a.x) or a.k = 1", False),
        ("select c.day as v from a join b on a.x = b.z join c on b.z = c.day", False),
        ("select c.day as v from c join b on b.z = c.day join a on a.x = b.z", False),
        ("select day as v from (select c.* from c semi join a on a.x = c.day)", False),
        ("select c.day as v from c where c.day in (select a.x from a)", False),
        ("select t.x as v from (select day as x from c) t join a using (x)", False),
        ("select md5(c.day) as v from a join c on a.x = c.day", True),
        ("select c.day as v from a join c on md5(a.x) = c.day", True),
        ("select c.day as v from c where exists (select 1 from a where a.x = c.day)", False),
        ("select c.day as v from c where exists (select * from a where c.day = md5(a.x) and a.y > 0)", True),
        ("select c.day as v from c where exists (from b where exists (from a where a.x = c.day))", False),
        ("select c.day as v from c where exists (from b where b.z = c.day and exists (from a where a.x = b.z))", False),
    ],
)
def test_an_equality_copies_a_value(sql, masking, known):
    edge = into(model(sql, known=known), "v")["a.x"]
    assert (edge.mode, edge.masking) == ("unspecified", masking)


@pytest.mark.parametrize(
    "sql",
    [
        "select c.name as v from a join c on a.x = c.day",
        "select c.day as v from a join c on a.x < c.day",
        "select c.day as v from c anti join a on a.x = c.day",
        "select c.day as v from c where c.day not in (select x from a)",
        "select c.day as v from c where not exists (select 1 from a where a.x = c.day)",
        "select c.day as v from c where exists (select 1 from a, c where a.x = c.day)",
        "select count(c.day) as v from a join c on a.x = c.day",
        "with t as (from c) select l.day as v from t l, t m, a where m.day = a.x",
    ],
)
def test_other_conditions_copy_nothing(sql):
    assert "a.x" not in into(model(sql), "v")


@pytest.mark.parametrize(
    ("dialect", "sql", "edges"),
    [
        ("postgres", "insert into b (z) select p.x from (((a p join c q on true)))", {"a.x b.z"}),
        ("postgres", "create view v as select x from a with local check option", {"a.x v.x"}),
        ("oracle", "create view v as select x from a with read only", {"a.x v.x"}),
        ("duckdb", "insert into b (k, z) select list[1], a.array[1] from a", {"a.list b.k", "a.array b.z"}),
        ("teradata", "insert into b (k, z) select x, time from a", {"a.x b.k"}),
        ("clickhouse", "create materialized view v to b as select x as z from a", {"a.x b.z", "b.z v.z"}),
    ],
)
def test_rare_spellings_give_their_edges_and_no_others(dialect, sql, edges):
    result = analyse(sql, dialect=dialect, catalog=Catalog({("a",): None, ("b",): ["z"] if "to b as" in sql else None}))
    found = {f"{e.source}.{e.source_column} {e.target}.{e.target_column}".lower() for e in result.column_edges}
    assert (found, result.gaps) == (edges, ())


@pytest.mark.parametrize("seeds", [range(20), pytest.param(range(20, 120), marks=pytest.mark.slow)], ids=str)
def test_no_influence_in_generated_sql_lacks_both_an_edge_and_a_gap(seeds):
    known, unknown = generated(seeds, rounds=1)
    assert known.missed == unknown.missed == []
    assert known.ran > 0.7 * len(seeds)
    assert known.by_edge > 0.8 * known.influences > len(seeds)


def test_the_benchmark_notices_a_missing_edge():
    sql, score = "select count(*) as n from (select distinct x from a)", Score("test")
    findings = Findings({((("a",), "x"), "n"), ((("a",), "x"), ROWS)}, ran=True)
    score.add("whole", Subject(sql, {}), findings, model(sql))
    score.add("cut", Subject(sql, {}), findings, replace(model(sql), column_edges=()))
    assert score.missed == ["a.x -> n in cut"]
