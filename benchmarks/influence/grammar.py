"""Random DuckDB queries and statements. Every expression is a whole number, so that any part fits into any other."""

import random
import re
from collections.abc import Callable, Sequence
from itertools import count

from benchmarks.influence.experiment import Parts, Subject

TABLES: dict[Parts, dict[str, str]] = {
    ("a",): {"k": "int", "x": "int", "y": "int", "list": "int[]", "text": "varchar"},
    ("b",): {"k": "int", "z": "int", "w": "int", "pair": "struct(p int, q int)", "doc": "json"},
    ("c",): {"k": "int", "x": "int", "v": "int"},
}
TARGET: Parts = ("r",)
SETUP = "create table c (k int, x int, v int); create macro looked_up(n) as (select max(v) from c where k = n)"
_NUMBERS = {"a": ["k", "x", "y"], "b": ["k", "z", "w"], "c": ["k", "x", "v"]}
_FROM_OTHER_TYPES = {
    "a": ["len(@.list)", "@.list[1]", "length(@.text)", "list_sum([e + 1 for e in @.list if e > 1])", "unnest(@.list)"],
    "b": ["@.pair.p", "(@.doc ->> 'x')::int", "struct_extract(@.pair, 'q')"],
    "c": [],
}

# In a template, E is an expression, P a predicate, C a column and Q a query of one column.
_EXPRESSIONS = (
    "(E + E)", "(E * E % 5)", "coalesce(E, E)", "nullif(E, E)", "greatest(E, E)", "case when P then E else E end",
    "case E when 1 then E when E then 0 end", "if(P, E, 0)", "(P)::int", "[E, E][C]", "{m: E, n: E}.n",
    "(hash(E) % 3)::int", "length(md5(E::text) || E)", "(C).abs()", "list_sum(list_transform([E, E], lambda e: e + C))",
    "len(list_filter([E, 2], lambda e: e > C))", "len(list_distinct([E, E]))", "(select max(c0) from (Q))",
    "(select count(*) from c i where i.k = C)", "map([1, 2], [E, E])[1]", "try_cast(concat_ws('', E, E) as int)",
    "year(date '2020-01-01' + to_years(E::int))", "(json_object('m', E) ->> 'm')::int", "list_max([E, E][1:C])",
    "date_diff('day', date '2020-01-01', make_date(2020, 1, C::int % 9 + 1))",
    "list_sort([{m: E, n: E}, {m: 2, n: 0}])[1].n",
)  # fmt: skip
_PREDICATES = (
    "E > E", "C = C", "E is not null", "E between 1 and E", "E in (1, E)", "(P or P)", "not (P)", "C in (Q)",
    "C not in (select coalesce(c0, 0) from (Q))", "exists (select 1 from b i where i.z = C)", "exists (Q offset 2)",
    "C >= all (Q)", "C = any (Q)", "E is distinct from E", "(C, C) < (2, C)", "E::text like C || '%'",
)  # fmt: skip
_AGGREGATES = (
    "sum(E)", "count(*)", "count(distinct E)", "count(E)", "min(E) filter (where P)", "count(*) filter (where P)",
    "arg_max(C, C)", "first(C order by C, C)", "list(C order by C desc, C)[1]", "count_if(P)", "median(E)::int",
    "percentile_disc(0.5) within group (order by E)", "length(string_agg(distinct E::text))", "bool_or(P)::int",
    "max({m: C, n: C}).n", "count(distinct (C, C))", "regr_count(C, C)", "first({m: C, n: C} order by C, C).m",
)  # fmt: skip
_WINDOWS = (
    "rank() over (partition by C order by E)", "sum(E) over (partition by C)", "lag(C, 1, C) over (order by C, C)",
    "count(*) over (order by C range between 1 preceding and current row)", "dense_rank() over w",
    "max(C) over (w groups between 1 preceding and current row exclude ties)", "count(*) filter (where P) over w",
    "first_value(C ignore nulls) over (partition by C order by C)", "first_value(C order by C) over (partition by C)",
)  # fmt: skip
_SET_OPERATIONS = ("union", "union all", "intersect", "intersect all", "except", "except all", "union by name")
_JOINS = ("join", "left join", "right join", "full join", "semi join", "anti join")
_WRAPPERS = (
    "select distinct * from (R)", "select * exclude (c0) replace (c1 + 1 as c1), c2 as c0 from (R)",
    "from (R) order by all limit 3", "select distinct on (c0) * from (R) order by c0, c1, c2",
    "with t as (R) select l.c0, m.c1, m.c2 from t l join t m on l.c1 = m.c0",
    "select c0, value as c1, length(name) as c2 from (unpivot (R) on c1, c2)",
    "select c0, c0 as c1, n as c2 from (R) unpivot include nulls (n for label in (c1, c2))",
    "select c0, one as c1, two as c2 from (R) pivot (sum(c1) for c2 in (1 as one, 2 as two))",
    'select c0, "1" as c1, "2" as c2 from (pivot (R) on c1 in (1, 2) using max(c2) group by c0)',
    "with recursive t(c0, c1, c2) as ((R) union select c1, c0 % 2, c2 from t where c0 < 3) from t",
    "select g as c0, e.m as c1, 0 as c2 from (select c0 g, list({m: c1, n: c2}) l from (R) group by 1), "
    "unnest(l) u(e)",
    "select t.s.c0 as c0, t.s.c1 as c1, 1 as c2 from (select distinct s from (R) s) t",
    "select p as c0, p + q as c1, c1 * 2 as c2 from (R) t(p, q)", "select max(columns(*)) from (R)",
    "select c0, c1, unnest(range(c2::int % 4)) as c2 from (R)", "select c0, c1, unnest([c2, c0]) as c2 from (R)",
    "select c0, c1, 0 as c2 from (R), range(c2::int % 4)",
    "select c0, c1, 0 as c2 from (R) t, lateral (select 1 where t.c2 > 1)",
)  # fmt: skip
_STATEMENTS = (
    "insert into r (n, m) select c0, c1 from (R)", "insert into r by name select c0 as m from (R)",
    "update r set m = (select max(c0) from (R) where c1 = r.k)", "update r set m = 0 where n > 1",
    "update r set m = s.c0 from (select c1, max(c0) c0 from (R) group by 1) s where s.c1 = r.k",
    "delete from r where k in (select c0 from (R))", "delete from r using (R) s where s.c0 = r.n and s.c1 > 1",
    "merge into r using (select c0, max(c1) c1, min(c2) c2 from (R) group by 1) s on s.c0 = r.k "
    "when matched and s.c2 > r.n then update set m = s.c1 when not matched then insert (k, n) values (s.c0, s.c2)",
    "create or replace temp table t as R; delete from t where c2 = 1; insert into r (k) select c0 from t",
    "create or replace temp table t as R; update t set c0 = 9 where c1 = 1; insert into r (k) select c0 from t",
)  # fmt: skip


class Grammar:
    def __init__(self, chance: random.Random) -> None:
        self._chance, self._aliases = chance, (f"t{number}" for number in count())

    def subject(self) -> Subject:
        is_query = self._chance.random() < 0.85
        # Selecting fewer columns than a subquery has shows whether the others decide its rows.
        tops = ("R", "select c0 from (R)", "select c1 from (R)", "select count(*) as n from (R)")
        sql = self._around(self._chance.choice(tops if is_query else _STATEMENTS), 2)
        tables = {name: columns for name, columns in TABLES.items() if re.search(rf"\b({name[0]}|looked_up)\b", sql)}
        if is_query:
            return Subject(sql, tables)
        return Subject(sql, {**tables, TARGET: dict.fromkeys("kmn", "int")}, TARGET)

    def _around(self, template: str, depth: int) -> str:
        return re.sub(r"\bR\b", lambda _: self._query(depth), template)

    def _query(self, depth: int) -> str:
        """A query with the columns c0, c1 and c2."""
        roll = self._chance.random() if depth > 0 else 1
        if roll < 0.2:
            return self._around(f"(R) {self._chance.choice(_SET_OPERATIONS)} (R)", depth - 1)
        return self._around(self._chance.choice(_WRAPPERS), depth - 1) if roll < 0.5 else self._select(depth)

    def _select(self, depth: int) -> str:
        pick, roll = self._chance.choice, self._chance.random
        tables, columns = self._from(depth)
        plain = [column for column in columns if not column.startswith("unnest")]

        def fill(template: str) -> str:
            return self._filled(template, plain, depth, 1)

        rest = fill(" where P") if roll() < 0.3 else ""
        shape = roll()
        if shape < 0.25:
            keys = [pick(plain), pick(plain)]
            items = [keys[0], fill(pick(_AGGREGATES)), fill(pick(_AGGREGATES))]
            grouping = pick(["1", "all", "K", "rollup (K)", "cube (K)", "grouping sets ((K), ())"])
            rest += f" group by {grouping.replace('K', ', '.join(keys))}"
            rest += fill(f" having {pick(_AGGREGATES)} > 1") if roll() < 0.3 else ""
        elif shape < 0.45:
            items = [fill("E"), fill(pick(_WINDOWS)), fill("E")]
            rest += fill(" window w as (partition by C order by C)")
            rest += fill(f" qualify {pick(_WINDOWS)} < 3") if roll() < 0.3 else ""
        else:
            items = [fill("E"), fill("looked_up(C)" if roll() < 0.03 else "E"), pick(columns)]
            rest += fill(" order by E, 1, 2, 3 limit 4") if roll() < 0.1 else ""
        listed = ", ".join(f"{item} as c{at}" for at, item in enumerate(items))
        return f"select {'distinct ' if roll() < 0.15 else ''}{listed} from {tables}{rest}"

    def _from(self, depth: int) -> tuple[str, list[str]]:
        pick = self._chance.choice
        left, alias, columns = self._table(depth)
        roll = self._chance.random()
        if roll < 0.5:
            return left, columns
        if roll < 0.6 and left.startswith("a "):
            array = pick([f"{alias}.list", f"string_split({alias}.text, ',')"])
            return f"{left}, unnest({array}) u{alias}(e)", [*columns, f"length(u{alias}.e::text)"]
        right, _, others = self._table(depth - 1)
        kind = pick(_JOINS)
        ours, theirs = pick(columns[:3]), pick(others[:3])
        if roll < 0.75 and "(" not in left + right:
            joined = pick([f"{left} {kind} {right} using (k)", f"{left} natural {kind} {right}"])
        elif roll < 0.8:
            kind, joined = "asof", f"{left} asof join {right} on {ours} >= {theirs}"
        else:
            joined = f"{left} {kind} {right} on {ours} {pick(['=', '=', '<'])} {theirs}"
        return joined, columns if kind in ("semi join", "anti join") else columns + others

    def _table(self, depth: int) -> tuple[str, str, list[str]]:
        alias = next(self._aliases)
        if depth > 0 and self._chance.random() < 0.4:
            return f"({self._query(depth - 1)}) {alias}", alias, [f"{alias}.c{at}" for at in range(3)]
        name = self._chance.choice("abc")
        others = [template.replace("@", alias) for template in _FROM_OTHER_TYPES[name]]
        return f"{name} {alias}", alias, [*(f"{alias}.{column}" for column in _NUMBERS[name]), *others]

    def _filled(self, template: str, columns: Sequence[str], depth: int, size: int) -> str:
        pick = self._chance.choice

        def part(templates: Sequence[str]) -> str:
            return self._filled(pick([t for t in templates if depth > 0 or "Q" not in t]), columns, depth, size - 1)

        makers: dict[str, Callable[[], str]] = {
            "C": lambda: pick(columns),
            "E": lambda: part(_EXPRESSIONS) if size > 0 and self._chance.random() < 0.5 else pick(columns),
            "P": lambda: f"({part(_PREDICATES)})" if size > 0 else f"{pick(columns)} > 1",
            "Q": lambda: f"select c0 from ({self._query(0)})",
        }
        return re.sub(r"\b[CEPQ]\b", lambda match: makers[match[0]](), template)
