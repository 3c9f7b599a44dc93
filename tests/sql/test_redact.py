"""Redaction leaves no secret, keeps names, and is stable."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg.sql.dialects import dialect_named
from kg.sql.redact import redact_sql

LEAKS = [
    ("postgres", "select trim('x' from 'HUSH'), substring(\"c\" from 'HUSH'), overlay(1 from 'HUSH')"),
    ("duckdb", "delete from t using u join v on a = {'k': 1, 'HUSH': 2} returning id, 'HUSH'"),
    ("duckdb", "select $€$HUSH$€$"),
    ("postgres", "select 'it''s HUSH', E'a\\'HUSH', U&'HUSH', $$HUSH$$, $x$ $$ HUSH $x$ -- HUSH"),
    ("postgres", "select /* a /* HUSH */ HUSH */ 'c:\\', 'HUSH'"),
    ("postgres", "select trim(both from 'HUSH'), substring(a from 'HUSH'), a is distinct from 'HUSH'"),
    ("postgres", "select 1 from t join u on a is not distinct from 'HUSH' where location = 'HUSH'"),
    ("postgres", "copy t from program 'curl HUSH'"),
    ("postgres", 'alter role r with password "HUSH"'),
    ("postgres", "select 'unclosed, 'HUSH' from t"),
    ("postgres", "select 'unclosed; select 'HUSH; HUSH'; select 2"),
    ("postgres", "select 1 /* HUSH"),
    ("postgres", "create function f() returns int as 'select ''HUSH''' language sql"),
    ("bigquery", 'select "HUSH", r\'HUSH\\d\', b"HUSH", \'\'\'a \' HUSH\'\'\', """\nHUSH""" # HUSH'),
    ("spark", "select r'a\\', 'HUSH', \"HUSH\" from parquet.`s3://k:HUSH@b/p`"),
    ("spark", "SET fs.s3a.secret.key=ab/HUSH+x HUSH"),
    ("snowflake", "select 'a\\'HUSH', $$HUSH$$ // HUSH"),
    ("snowflake", "copy into t from 's3://b/p' credentials=(aws_key_id=HUSH aws_secret_key=\"HUSH\")"),
    ("mssql", "select N'HUSH', [it's] from t where a = 'HUSH'"),
    ("mssql", "create login x with password = HUSH"),
    ("mssql", "select 1 from t\nexec p @password = HUSH"),
    ("duckdb", 'select * from read_csv(\'a.csv\', password = "HUSH"), f(token => "HUSH")'),
    ("mysql", 'create user u identified with mysql_native_password by "HUSH"'),
    ("oracle", "alter user u identified by HUSH#1 replace HUSH; select q'[it's HUSH]' from dual"),
    ("duckdb", "create secret s (type s3, key_id HUSH, secret HUSH)"),
    ("duckdb", "select * from read_csv('https://u:HUSH@h/p.csv?sig=HUSH#HUSH', nullstr = 'HUSH')"),
    ("duckdb", "select * from 's3://key:HUSH/HUSH@bucket/p' join postgres_scan('password=HUSH', 'a', 'b')"),
    ("duckdb", "SET s3_secret_access_key TO HUSH"),
    (None, "select 'a\\'HUSH', 'HUSH' from t"),
    (None, "select 'c:\\', 'HUSH' from t"),
    (None, "select 'a\\', ' HUSH \\' HUSH ' from t"),
    (None, "select '''it's HUSH''' from t"),
    (None, 'select concat("HUSH", a), a || "HUSH" from t where a = "HUSH" or b in ("HUSH", "HUSH")'),
    (None, 'insert into t values ("HUSH", lower("HUSH"))'),
    (None, 'select "HUSH" from `t`'),
    (None, "select a # HUSH\n, b // HUSH\nfrom t"),
    (None, 'CREATE USER u PASSWORD "HUSH"; SET secret=HUSH; GRANT SELECT ON t TO u IDENTIFIED BY HUSH'),
]

KEPT = [
    ("duckdb", "select * from 'x.csv' a, 'y.csv' b join read_parquet(['a/*.parquet', 'b.parquet']) c"),
    ("postgres", "copy t from '/data/in.csv'; copy (select a from t) to '/data/out.csv'"),
    ("duckdb", "create table x as from t where a_key = b"),
    ("spark", "create table t (password string, token int) location 'abfss://box@acct.example.net/p'"),
    ("snowflake", "select password \"pw\" from identifier('db.s.t')"),
    ("postgres", "update users set password = u.password, api_key = k from u where u.token = users.token"),
    ("tsql", "exec sp_rename 'dbo.a', 'b'; select a into #t from [it's]"),
    (None, 'select "Name", md5("email") from "s"."t" where "a" = "b"'),
    (None, 'insert into t ("a", "b") select "Name", sum("cost") as "Total" from u group by "Name"'),
    (None, "select a into #t from u; select j #>> k from #t"),
]


@pytest.mark.parametrize(("dialect", "sql"), LEAKS)
def test_no_secret_survives(dialect: str | None, sql: str) -> None:
    assert "HUSH" not in redact_sql(sql, dialect)


@pytest.mark.parametrize(("dialect", "sql"), KEPT)
def test_names_survive(dialect: str | None, sql: str) -> None:
    assert redact_sql(sql, dialect) == sql


def test_a_url_keeps_its_host_and_path() -> None:
    redacted = redact_sql("select * from 'https://u:p@host:8/a.csv?x=a@b#f'", "duckdb")
    assert redacted == "select * from 'https://host:8/a.csv'"


def test_an_unclosed_string_spares_earlier_statements() -> None:
    assert redact_sql("select 'a' from t; select 'b", "postgres") == "select '' from t; select <removed>"


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("PostgreSQL", "postgres"),
        ("postgresql+psycopg2://host:5432", "postgres"),
        ("jdbc:sqlserver://host", "tsql"),
        ("awsathena", "athena"),
        ("Spark SQL", "spark"),
        ("no such thing", ""),
        (None, ""),
    ],
)
def test_producers_spellings_name_a_dialect(spelling: str | None, name: str) -> None:
    assert dialect_named(spelling).name == name


PIECES = [*"'\"`\\#$()[];,.=e \n", "--", "/*", "*/", "//", "$$", "'''", " from ", "select ", "set ", "secret"]


@settings(max_examples=500, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join),
    st.sampled_from([None, "postgres", "bigquery", "snowflake", "tsql", "spark", "oracle"]),
)
def test_redacting_twice_changes_nothing(sql: str, dialect: str | None) -> None:
    once = redact_sql(sql, dialect)
    assert redact_sql(once, dialect) == once
