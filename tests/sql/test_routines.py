"""What the analyser makes of procedural SQL: variables, branches, calls, triggers, literal blocks and exports."""

# ruff: noqa: E501

import pytest

from kg.sql.analysis import analyse
from kg.sql.catalog import Catalog
from kg.sql.redact import redact_sql

TABLES = {"a": "id k x", "b": "id k z", "c": "id flag", "r": "c1 c2", "log": "c1 c2"}
F = "create function {} language plpgsql as $$ {} $$;"
P = "create procedure {} language plpgsql as $$ {} $$;"
INSERT = "insert into r (c1) select x from a"
TRIGGER = F.format("f() returns trigger", "begin {} end") + "create trigger g {} execute function f();"


def lineage(dialect, sql):
    fold = str.upper if dialect in ("oracle", "snowflake") else str
    catalog = Catalog({(fold(name),): fold(columns).split() for name, columns in TABLES.items()})
    return analyse(sql, dialect=dialect, catalog=catalog)


def edges(result):
    """`a.x>r.c1` where the value flows, and `a.x~r.c1` or `a.x~r` where it steers."""
    return {
        f"{e.source}.{e.source_column}{'>' if e.mode == 'direct' else '~'}{e.target}"
        f"{'.' + e.target_column if e.target_column else ''}".lower()
        for e in result.column_edges
    }


# Each has the dialect, the script, all its column edges, and a word of its only kind of gap.
CASES = [
    # Defining is not running.
    ("postgres", P.format("p()", f"begin {INSERT}; end"), "", None),
    ("oracle", f"create or replace procedure p as n number; begin {INSERT}; end;", "", None),
    ("oracle", f"create procedure p is procedure q is begin null; end; begin {INSERT}; end p;\n/\n", "", None),
    ("oracle", f"create package body k as procedure p is begin {INSERT}; end; end k;\n/\n{INSERT}", "a.x>r.c1", None),
    ("tsql", f"create proc p as {INSERT}; {INSERT}", "", None),
    ("mysql", f"DELIMITER $$\ncreate procedure p() begin {INSERT}; end$$\nDELIMITER ;\n", "", None),
    # Calls.
    ("postgres", P.format("s.p()", f"begin {INSERT}; end") + "call s.p()", "a.x>r.c1", None),
    ("postgres", P.format("s.p()", f"begin {INSERT}; end") + "call other.p()", "", "not seen"),
    ("postgres", P.format("p()", f"begin {INSERT}; end") + "drop procedure p; call p()", "", "not seen"),
    ("postgres", F.format("f() returns void", f"begin {INSERT}; end") + "select f()", "a.x>r.c1", None),
    ("postgres", f"create procedure p() begin atomic {INSERT}; end; call p()", "a.x>r.c1", None),
    ("postgres", P.format("p()", f"begin {INSERT}; call p(); end") + "call p()", "a.x>r.c1", "calls itself"),
    ("postgres", "create procedure p() language plpython3u as $$ x = 1 $$; call p()", "", "not SQL"),
    (
        "postgres",
        P.format("p(n int)", f"begin {INSERT}; end") + P.format("p(n int, m int)", "begin null; end") + "call p(1)",
        "a.x>r.c1",
        None,
    ),
    (
        "postgres",
        P.format("p(n int)", f"begin {INSERT}; end") + P.format("p(n text)", "begin null; end") + "call p(1)",
        "",
        "more than one",
    ),
    (
        "postgres",
        P.format("p(n int, inout m int)", "begin select x + n into m from a; end")
        + "do $$ declare u int := (select z from b); w int; begin call p(m => w, n => u); insert into r values (w); end $$",
        "a.x>r.c1 b.z>r.c1",
        None,
    ),
    (
        "tsql",
        "create procedure dbo.p @n int, @m int = 0 output with execute as owner as set nocount on select @m = x + @n from a"
        "\ngo\ndeclare @u int = (select z from b), @w int exec p @u, @m = @w output insert into r (c1) values (@w)",
        "a.x>r.c1 b.z>r.c1",
        None,
    ),
    ("tsql", "create proc p as select k, x from a\ngo\ninsert into r exec p", "a.k>r.c1 a.x>r.c2", None),
    ("oracle", f"create procedure p as n number; begin {INSERT}; end;\n/\nbegin p; end;", "a.x>r.c1", None),
    ("mysql", f"create procedure p() begin declare n int; {INSERT}; end; call p()", "a.x>r.c1", None),
    (
        "bigquery",
        "create procedure d.p(n int64) begin declare m int64; set m = n; insert into r (c1) values (m); end;"
        "declare v default (select x from a); call d.p(v)",
        "a.x>r.c1",
        None,
    ),
    (
        "snowflake",
        "create procedure p(n int) returns int language sql as $$ declare m int; begin select x into :m from a; "
        "let o := m + 1; insert into r values (:o, :n); return 1; end $$; call p((select z from b))",
        "a.x>r.c1 b.z>r.c2",
        None,
    ),
    # Functions.
    (
        "bigquery",
        "create temp function f(v int64) as ((select max(z) from b where k = v)); insert into r (c1) select f(x) from a",
        "b.z>r.c1 b.k~r.c1 a.x~r.c1",
        None,
    ),
    (
        "postgres",
        "create function f(int, int) returns int as 'select $2' language sql; insert into r select f(k, x) from a",
        "a.x>r.c1",
        None,
    ),
    (
        "postgres",
        F.format("f(n int) returns table (p int, q int)", "begin return query select id, z from b where k = n; end")
        + "insert into r select t.q, a.x from a, f(a.k) t",
        "b.z>r.c1 a.x>r.c2 a.k~r b.k~r",
        None,
    ),
    (
        "tsql",
        "create function dbo.f() returns @t table (v int) as begin insert into @t select x from a return end\ngo\n"
        "insert into r (c1) select v from dbo.f()",
        "a.x>r.c1",
        None,
    ),
    (
        "tsql",
        "create function dbo.f() returns table as return select x as v from a\ngo\ninsert r (c1) select v from dbo.f()",
        "a.x>r.c1",
        None,
    ),
    ("duckdb", "create macro f(p, q) as q + 1; insert into r (c1) select f(k, x) from a", "a.x>r.c1", None),
    # Variables.
    ("oracle", "declare v number; begin select x into v from a; insert into r (c1) values (v); end;", "a.x>r.c1", None),
    (
        "oracle",
        "declare v number; begin select max(x) into v from a; insert into r (c1, c2) select z, v from other; end;",
        "other.z>r.c1 a.x>r.c2",
        None,
    ),
    (
        "tsql",
        "declare @v int; if @m = 1 set @v = (select x from a) else set @v = (select z from b); insert r (c1) values (@v)",
        "a.x>r.c1 b.z>r.c1",
        None,
    ),
    (
        "postgres",
        "do $$ declare v int; begin if (select flag from c) then select x into v from a; end if; "
        "insert into r (c1) values (v); v := 0; insert into r (c2) values (v); end $$",
        "a.x>r.c1 c.flag~r.c1",
        None,
    ),
    (
        "postgres",
        "do $$ declare u int; v int; begin for i in 1..2 loop insert into r (c1) values (u); u := v; "
        "select x into v from a; end loop; end $$",
        "a.x>r.c1",
        None,
    ),
    (
        "postgres",
        "do $$ declare t record; begin for t in select * from a where k > 0 loop insert into r (c1) values (t.x); "
        "end loop; end $$",
        "a.x>r.c1 a.k~r.c1 a.k~r",
        None,
    ),
    (
        "tsql",
        "declare @v int declare k cursor local for select x from a open k fetch next from k into @v "
        "while @@fetch_status = 0 begin insert r (c1) values (@v) fetch next from k into @v end close k deallocate k",
        "a.x>r.c1",
        "control flow",
    ),
    (
        "postgres",
        "do $$ declare v int; begin insert into r (c1) values (1) returning c2 into v; insert into log values (v); end $$",
        "r.c2>log.c1",
        None,
    ),
    ("postgres", "do $$ declare token text; begin token := (select x from a); token := lower(token); "
     "insert into r values (token); end $$", "a.x>r.c1", None),
    ("tsql", "declare @RowKey int = abs((select x from a)) insert r with (tablock) (c1) values (@RowKey)", "a.x>r.c1", None),
    # Conditions and handlers.
    ("tsql", f"if exists (select 1 from c where flag = 1) {INSERT}", "a.x>r.c1 c.flag~r", "control flow"),
    (
        "postgres",
        f"do $$ begin if (select flag from c) then return; end if; {INSERT}; end $$",
        "a.x>r.c1 c.flag~r",
        "control flow",
    ),
    (
        "postgres",
        "do $$ declare v int; begin v := (select x from a); v := 1 / 0; exception when others then "
        "insert into log values (v); end $$",
        "a.x>log.c1",
        "control flow",
    ),
    ("postgres", f"do $$ begin {INSERT}; exception when others then raise; end $$", "a.x>r.c1", None),
    # Literal and dynamic SQL.
    ("postgres", f"do $$ begin execute '{INSERT}'; end $$", "a.x>r.c1", None),
    ("postgres", f"do $$ begin execute '{INSERT}' || ' where k = 1'; end $$", "", "dynamic"),
    ("postgres", "do $$ begin execute 'insert into r values ($1)' using (select x from a); end $$", "a.x>r.c1", None),
    ("bigquery", f'execute immediate """{INSERT} where k = \'\\x41\'"""', "a.x>r.c1 a.k~r", None),
    ("snowflake", f"execute immediate $$ begin {INSERT}; end $$", "a.x>r.c1", None),
    ("tsql", f"exec ('{INSERT}')", "a.x>r.c1", None),
    ("tsql", f"declare @s varchar(99) = '{INSERT}' exec (@s)", "", "dynamic"),
    (
        "tsql",
        "declare @v int = (select x from a) exec sp_executesql N'insert r (c1) values (@p)', N'@p int', @p = @v",
        "a.x>r.c1",
        None,
    ),
    # Triggers.
    (
        "postgres",
        TRIGGER.format("insert into log values (new.c1, old.c2); return new;", "after insert on r for each row") + INSERT,
        "a.x>r.c1 r.c1>log.c1",
        None,
    ),
    (
        "postgres",
        TRIGGER.format("insert into log values (new.c1); return new;", "after update or delete on r for each row") + INSERT,
        "a.x>r.c1",
        None,
    ),
    (
        "postgres",
        TRIGGER.format("new.c2 := new.c1 + (select z from b); return new;", "before insert on r for each row") + INSERT,
        "a.x>r.c1 r.c1>r.c2 b.z>r.c2",
        None,
    ),
    (
        "postgres",
        TRIGGER.format("insert into log select c2 from n; return null;", "after insert on r referencing new table as n")
        + f"{INSERT}",
        "a.x>r.c1 r.c2>log.c1",
        None,
    ),
    (
        "postgres",
        TRIGGER.format("insert into log values (new.c1); return new;", "after insert on r for each row")
        + f"alter table r disable trigger g; {INSERT}",
        "a.x>r.c1",
        None,
    ),
    ("postgres", f"create trigger g after insert on r execute function f(); {INSERT}", "a.x>r.c1", "not seen"),
    ("postgres", f"create rule g as on insert to r do also insert into log values (1); {INSERT}", "a.x>r.c1", "is run"),
    (
        "tsql",
        "create trigger g on r after delete as insert log select c1, c2 from deleted\ngo\ndelete from r where c1 = 1",
        "r.c1>log.c1 r.c2>log.c2 r.c1~r",
        None,
    ),
    (
        "mysql",
        f"create trigger g after insert on r for each row insert into log (c1) values (new.c1); {INSERT}",
        "a.x>r.c1 r.c1>log.c1",
        None,
    ),
    # Views.
    (
        "postgres",
        "create view v as select c2 as w from r; insert into v (w) select x from a",
        "r.c2>v.w a.x>r.c2",
        None,
    ),
    # Exports.
    ("redshift", "unload ('select x from a where k = ''1''') to 's3://b/o/' iam_role default", "a.x>s3://b/o/.x a.k~s3://b/o/", None),
    ("athena", "unload (select x from a) to 's3://b/o/' with (format = 'JSON')", "a.x>s3://b/o/.x", None),
    ("bigquery", "export data options (uri = 'gs://b/*', format = 'CSV') as select x from a", "a.x>gs://b/*.x", None),
    ("postgres", "copy (select x from a) to stdout csv header", "a.x>outside:client.x", None),
    ("postgres", "copy a (x) to program 'gzip > /f'", "a.x>outside:program.x", None),
    ("postgres", "do $$ begin copy a (x) to '/f.csv'; end $$", "a.x>/f.csv.x", None),
    ("mysql", "select x from a into outfile '/f.csv' fields terminated by ','", "a.x>/f.csv.x", None),
]  # fmt: skip


@pytest.mark.parametrize(("dialect", "sql", "expected", "gap"), CASES, ids=range(len(CASES)))
def test_a_script_gives_exactly_its_edges(dialect, sql, expected, gap):
    result = lineage(dialect, sql)
    causes = [each.cause for each in result.gaps]
    assert edges(result) == set(expected.split()), (sql, causes)
    assert causes and all(gap in cause for cause in causes) if gap else not causes, (sql, causes)
    assert lineage(dialect, redact_sql(sql, dialect)) == result


@pytest.mark.parametrize(
    ("body", "certain"),
    [
        ("truncate r;", True),
        ("if random() > 0 then truncate r; end if;", False),
        ("truncate r; exception when others then null;", False),
        ("truncate r; exception when others then raise;", True),
        ("null; exception when others then truncate r;", False),
        ("loop exit when true; end loop; truncate r;", True),
        ("if random() > 0 then return; end if; truncate r;", False),
    ],
)
def test_a_replacement_in_a_body_is_certain_only_if_every_path_makes_it(body, certain):
    result = lineage("postgres", P.format("p()", f"begin {body} end") + "call p()")
    assert [change.certain for statement in result.statements for change in statement.changes] == [certain]


def test_whether_an_update_found_rows_steers_what_depends_on_it():
    result = lineage(
        "postgres", "do $$ begin update a set x = 1; if found then insert into r values (1); end if; end $$"
    )
    assert [(str(edge.source), str(edge.target)) for edge in result.table_edges] == [("a", "r")]


def test_what_a_function_returns_from_a_write_is_not_lost_in_silence():
    sql = "create function f() returns int language sql as 'update a set k = 1 returning x'; insert into r values (f())"
    assert "r" in {str(gap.target) for gap in lineage("postgres", sql).gaps}


def test_the_row_count_in_a_trigger_is_that_of_its_table():
    sql = "create trigger g on r after update as if @@rowcount > 0 insert log values (1, 1)\ngo\nupdate r set c1 = 1"
    assert [(str(edge.source), str(edge.target)) for edge in lineage("tsql", sql).table_edges] == [("r", "log")]


def test_a_digest_inside_a_function_masks():
    sql = "create function f(v text) returns text return md5(v); insert into r (c1) select f(x) from a"
    assert [edge.masking for edge in lineage("postgres", sql).column_edges] == [True]


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", P.format("p(s text default 'HUSH')", "declare k text := $q$HUSH$q$; begin -- HUSH\n end")),
        ("postgres", "create function f() returns int as 'begin return ''HUSH''; /* HUSH */ end' language plpgsql"),
        ("postgres", "create function f() returns int as $$ select = HUSH $$ language plpython3u"),
        ("postgres", "do $$ begin alter user u password HUSH; execute 'alter user u password ''HUSH'''; end $$"),
        ("postgres", "do $$ begin execute 'HUSH'; execute 'select HUSH' || x; perform f('unclosed HUSH); end $$"),
        ("snowflake", "create procedure p() returns int language javascript as 'delete HUSH'"),
        ("redshift", "unload ('select 1 where a = \\'HUSH\\'') to 's3://b/o?k=HUSH' credentials 'HUSH'"),
        ("tsql", "exec ('create login l with password = ''HUSH''')"),
        (None, "create function f() returns int as $$ begin return 'HUSH'; end $$ language plpgsql"),
    ],
)
def test_a_body_keeps_no_literal_comment_or_password(dialect, sql):
    redacted = redact_sql(sql, dialect)
    assert "HUSH" not in redacted
    assert redact_sql(redacted, dialect) == redacted


def test_calls_that_multiply_end_in_a_gap(monkeypatch):
    monkeypatch.setattr("kg.sql.bodies.MOST_STATEMENTS", 200)
    chain = "".join(P.format(f"p{n}()", f"begin {f'call p{n + 1}();' * 9} end") for n in range(9))
    result = lineage("postgres", chain + "call p0()")
    assert "there are too many calls to follow" in {gap.cause for gap in result.gaps}
    assert len(result.statements) < 400


def test_blocks_that_nest_without_end_give_a_gap():
    assert lineage("bigquery", "begin " * 2000 + INSERT).gaps
