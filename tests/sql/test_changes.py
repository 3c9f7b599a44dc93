"""What each kind of statement does to the earlier contents of its table. The expected lines are model-labelled."""

import pytest

from kg.sql.analysis import analyse
from kg.sql.catalog import Catalog


def read(dialect, sql):
    return analyse(sql, dialect=dialect, catalog=Catalog())


def changes(dialect, sql):
    return [change for statement in read(dialect, sql).statements for change in statement.changes]


def told(change):
    """As in `replace? t`, where the question mark means not certain."""
    marks = [
        change.renamed_from and f"from {change.renamed_from}",
        change.if_absent and "if-absent",
        change.removes_rows and "removes",
        change.sets and f"sets {' '.join(change.sets)}",
        change.follows_renames and "follows",
    ]
    return " ".join([change.effect + "?" * (not change.certain), str(change.table), *filter(None, marks)]).lower()


def rows(text):
    return [[cell.strip() for cell in line.split("|")] for line in text.strip().splitlines()]


EFFECTS = """
postgres   | create table t as select a from s | replace t
duckdb     | create or replace table t (a int) | replace t
postgres   | create table t (like s) | replace t
postgres   | create table if not exists t as select a from s | append t if-absent
postgres   | create table if not exists t (a int) | append t if-absent
postgres   | drop table if exists t; create table if not exists t as select a from s | drop t, replace t
snowflake  | create or replace table t clone s | replace t
tsql       | select a into t from s | replace t
hive       | create external table t (a int) location 's3://b/t' | unknown t
databricks | create or refresh streaming table t as select a from s | unknown t
trino      | insert into t select a from s | append t
snowflake  | insert overwrite into t select a from s | replace t
snowflake  | insert overwrite all into t into u select a from s | replace t, replace u
spark      | insert overwrite table t select a from s | replace t
spark      | set spark.sql.sources.partitionOverwriteMode=static; insert overwrite t select a from s | replace t
spark      | set spark.sql.sources.partitionOverwriteMode=dynamic; insert overwrite t select a from s | replace? t
spark      | create table t (a int); insert overwrite t select a from s | replace t, replace t
hive       | create table t (a int) partitioned by (d int); insert overwrite table t select 1, 2 | replace t, replace? t
hive       | insert overwrite table t partition (d='x') select a from s | update t removes
spark      | insert overwrite directory 's3://b/x' select a from s | replace s3://b/x
databricks | insert into t replace where d > 1 select a from s | update t removes
duckdb     | insert or replace into t select a from s | update t removes
mysql      | replace into t select a from s | update t removes
postgres   | insert into t (a) select a from s on conflict do nothing | append t
postgres   | insert into t (a) select a from s on conflict (k) do update set a = excluded.a | update t
postgres   | copy t from '/in.csv' | append t
duckdb     | copy t to '/out.csv' | replace /out.csv
duckdb     | copy t to '/out' (partition_by (a)) | unknown /out
snowflake  | copy into @stage from t | unknown @stage
postgres   | truncate t, only u | replace t, replace? u
hive       | truncate table t partition (d='x') | update t removes
postgres   | delete from t | replace t
bigquery   | delete t where true | replace t
redshift   | delete from t where (1 = 1) and true | replace t
postgres   | delete from t where 'a' = 'b' | update t removes
postgres   | delete from t where 1 = 1 and a > 2 | update t removes
postgres   | delete from t using s | update t removes
mysql      | delete from t limit 3 | update t removes
oracle     | delete from t partition (p) | update t removes
tsql       | delete top (3) from t | update t removes
postgres   | update t set a = 1, b = b + 1 | update t sets a b
postgres   | update t set a[1] = 1, b = 2 where true | update t sets b
postgres   | update t set a = 1 where b = 2 | update t
postgres   | update t set a = s.a from s | update t
mysql      | update t set a = 1 limit 1 | update t
tsql       | update top (1) t set a = 1 | update t
spark      | merge into t using s on t.k = s.k when matched then update set a = s.a | update t
spark      | merge into t using s on t.k = s.k when matched then delete | update t removes
postgres   | drop materialized view if exists a, b | drop a, drop b
athena     | drop external table t | drop t
postgres   | create temp table x (a int); drop table x |
postgres   | alter materialized view x.t rename to u | rename x.u from x.t
postgres   | alter table x.t set schema y | rename y.t from x.t
oracle     | rename t to u | rename u from t
tsql       | exec sp_rename 'dbo.t', 'u' | rename dbo.u from dbo.t
postgres   | alter table t drop a, drop column b, add c int | update t sets a b
spark      | alter table t drop columns (a, b) | update t sets a b
mysql      | alter table t change a b int | update t sets a
hive       | alter table t drop partition (d='x') | update t removes
postgres   | create or replace view v as select a from s | view v follows
redshift   | create view v as select a from x.s with no schema binding | view v
duckdb     | create view if not exists v as select a from s | view v if-absent
tsql       | alter view v as select a from s | view v
duckdb     | create view w as select a from s; alter view w rename to v | drop w, view v
postgres   | create materialized view v as select a from s | replace v
postgres   | refresh materialized view v | replace? v
postgres   | with gone as (delete from s returning a) insert into t (a) select a from gone | replace s, append t
postgres   | create or replace table t as frob ( | unknown t
mysql      | alter table t truncate partition p | unknown t
snowflake  | drop table t; undrop table t | drop t, unknown t
postgres   | begin; truncate t; rollback; truncate u | replace u
postgres   | begin; truncate t; savepoint p; truncate u; rollback to savepoint p; commit | replace t
postgres   | begin; truncate t; end; begin; truncate u; abort | replace t
postgres   | truncate t; rollback | replace? t
snowflake  | begin; delete from t; drop table u; rollback | replace t, drop u
tsql       | begin tran delete from t save tran p delete from u rollback tran p commit | replace t
tsql       | if 1 > 0 truncate table t else truncate table u truncate table v | replace? t, replace? u, replace v
tsql       | if 1 > 0 begin delete from t delete from u end delete from v | replace? t, replace? u, replace v
tsql       | if 1 > 0 return delete from t | replace? t
tsql       | begin try begin tran delete from t commit end try begin catch rollback end catch | replace? t
bigquery   | if x then drop table t; else drop table u; end if; drop table v | drop? t, drop? u, drop v
bigquery   | begin drop table t; exception when error then select 1; end; drop table u | drop? t, drop u
bigquery   | begin drop table t; end | drop t
"""


@pytest.mark.parametrize(("dialect", "sql", "expected"), rows(EFFECTS))
def test_effects(dialect, sql, expected):
    assert ", ".join(map(told, changes(dialect, sql))) == expected


STEPS = """
snowflake  | alter table a swap with b | 1 rename b from a, 1 rename a from b
clickhouse | exchange tables a and b | 1 rename b from a, 1 rename a from b
mysql      | rename table a to x, b to a, x to b | 1 drop x, 1 rename a from b, 1 rename b from a
duckdb     | alter table a rename to x; alter table x rename to a | 1 rename x from a, 2 rename a from x
duckdb     | rename a to x; truncate x; rename x to b | 1 rename x from a, 2 replace x, 3 rename b from x
duckdb     | create table if not exists a as from s; rename a to b | 1 append a if-absent, 2 rename b from a
duckdb     | alter table a rename to x; drop table x | 1 drop x, 1 drop a
duckdb     | create temp table k as from t; truncate t; insert into t from k | 3 replace t
duckdb     | create temp table k as from s; truncate t; insert into t from k | 2 replace t, 3 append t
duckdb     | create temp table k as from s; truncate s; insert into t from k | 3 replace s, 3 append t
duckdb     | create table n as from t; drop table t; alter table n rename to t | 1 drop n, 3 replace t
bigquery   | loop insert into t select * from s; end loop | None append? t
"""


@pytest.mark.parametrize(("dialect", "sql", "expected"), rows(STEPS))
def test_changes_that_happen_at_once_share_a_step(dialect, sql, expected):
    assert ", ".join(f"{change.step} {told(change)}" for change in changes(dialect, sql)) == expected


@pytest.mark.parametrize(
    ("sql", "surviving"),
    [
        ("truncate a", ""),
        ("truncate a; truncate b", "a"),
        ("begin; truncate a; truncate b; commit", ""),
        ("truncate a; begin; truncate b; commit; begin; truncate c; truncate d", "ab"),
    ],
)
def test_only_what_is_committed_before_the_last_statement_survives_a_failure(sql, surviving):
    assert "".join(str(change.table) for change in changes("postgres", sql) if change.survives_failure) == surviving


def test_a_renamed_column_feeds_its_new_name():
    result = read("postgres", "alter table t rename column a to b")
    assert [(edge.source_column, edge.target_column) for edge in result.column_edges] == [("a", "b")]
    assert not result.gaps


def test_overwriting_a_partition_of_a_scratch_table_keeps_its_other_rows():
    sql = """create table x (a int) partitioned by (d int); insert into x select a, d from s;
        insert overwrite table x partition (d=1) select a from u; insert into t (a) select a from x; drop table x"""
    assert {str(edge.source) for edge in read("hive", sql).table_edges} == {"s", "u"}
