"""Draws random statements that suit what the database holds.

Whatever a statement reads really arrives, so that the truth of values is the truth of lineage:
- Tables are combined by UNION ALL or by aggregates, never by a join that could lose rows.
- Each condition picks a row number that no other condition picks, so rows of every origin outlast it.
- An UPDATE goes only to a table that has rows.
"""

from dataclasses import dataclass, field

from tests.oracle.engine import ROWS, SOURCES, TRAIL

NAMES = ("t0", "t1", "t2", "t3")
COLUMNS = ("a", "b", "c")
FAILING = f" WHERE CAST({TRAIL} AS INTEGER) > 0"


@dataclass
class Statement:
    sql: str
    target: str
    lifecycle: str | None = None
    """What Spark would call it."""
    fields: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    """The columns that it makes each column from. They are reported as a producer would, and are never the truth."""
    renamed_from: str | None = None
    select: str | None = None
    materialized: str | None = None

    @property
    def reads(self):
        return sorted({name for sources in self.fields.values() for name, _ in sources})


class Statements:
    """Each drawing method gives the statements of one operation, or nothing if it does not suit."""

    def __init__(self, random, engine):
        self._random, self._engine = random, engine
        self._unpicked_rows = list(range(1, ROWS))
        self.failing = False
        """While set, a query has a condition that fails on the first row."""

    def full(self, name):
        return f"{self._engine.database}.main.{name}"

    def _pick(self, *, table=False, view=False, free=False, filled=False):
        def suits(relation):
            if relation is None:
                return free
            return (view if relation.is_view else table) and (relation.has_rows or not filled)

        names = [name for name in NAMES if suits(self._engine.state.get(name))]
        return self._random.choice(names) if names else None

    def _columns(self, name):
        return [column for column in self._engine.state[name].words if column != TRAIL]

    def _inputs(self, among):
        state = self._engine.state
        names = [name for name in among if name in state and state[name].words]
        names = [name for name in names if state[name].has_rows or not self.failing]
        weights = [1 if name in SOURCES else 3 for name in names]
        return list(dict.fromkeys(self._random.choices(names, weights, k=self._random.choice((1, 1, 2)))))

    def _query(self, columns=None, among=(*SOURCES, *NAMES)):
        columns = columns or self._random.choice((COLUMNS[:2], COLUMNS[:2], COLUMNS))
        branches, fields = [], {column: [] for column in ("n", TRAIL, *columns)}
        for name in self._inputs(among):
            own = self._columns(name)
            used = {"n": ["n"], TRAIL: [TRAIL]}
            used |= {c: self._random.sample(own, min(len(own), self._random.choice((1, 1, 1, 2)))) for c in columns}
            cells = [f"{p[0] if len(p) == 1 else 'concat(' + ', '.join(p) + ')'} AS {c}" for c, p in used.items()]
            condition = FAILING if self.failing else ""
            branches.append(f"SELECT {', '.join(cells)} FROM {self.full(name)}{condition}")
            for column, parts in used.items():
                fields[column] += [(name, part) for part in parts]
        return " UNION ALL ".join(branches), fields

    def _condition(self):
        return f"n = {self._unpicked_rows.pop()}"

    def rebuild(self, name=None, among=(*SOURCES, *NAMES)):
        if name := name or self._pick(table=True, free=True):
            query, fields = self._query(among=among)
            exists = name in self._engine.state
            verb = "CREATE OR REPLACE" if exists or self._random.random() < 0.5 else "CREATE"
            sql = f"{verb} TABLE {self.full(name)} AS {query}"
            yield Statement(sql, name, "OVERWRITE" if exists else "CREATE", fields, select=query, materialized="table")

    def rebuild_from_itself(self):
        if name := self._pick(table=True, filled=True):
            yield from self.rebuild(name, (name, self._random.choice(SOURCES)))

    def create_if_absent(self):
        if name := self._pick(table=True, free=True):
            query, fields = self._query()
            yield Statement(f"CREATE TABLE IF NOT EXISTS {self.full(name)} AS {query}", name, fields=fields)

    def append(self, name=None, among=(*SOURCES, *NAMES)):
        if name := name or self._pick(table=True):
            query, fields = self._query(self._columns(name), among)
            sql = f"INSERT INTO {self.full(name)} ({', '.join(fields)}) {query}"
            yield Statement(sql, name, fields=fields, select=query, materialized="incremental")

    def merge(self):
        if self._unpicked_rows and (name := self._pick(table=True)):
            query, fields = self._query(self._columns(name))
            column = self._random.choice(self._columns(name))
            matched = self._random.choice((f"UPDATE SET {column} = src.{column}", "DELETE"))
            sql = (
                f"MERGE INTO {self.full(name)} AS dst USING ({query}) AS src ON dst.n = src.n "
                f"AND dst.{self._condition()} WHEN MATCHED THEN {matched} WHEN NOT MATCHED THEN "
                f"INSERT ({', '.join(fields)}) VALUES ({', '.join(f'src.{c}' for c in fields)})"
            )
            yield Statement(sql, name, fields=fields)

    def update_some(self):
        if self._unpicked_rows:
            yield from self._update_from_a_table(f" WHERE {self._condition()}")

    def update_all(self):
        if self._random.random() < 0.5:
            yield from self._update_from_a_table("")
        elif name := self._pick(table=True, filled=True):
            column, other = (self._random.choice(self._columns(name)) for _ in range(2))
            value = self._random.choice(("NULL", other, f"concat({column}, {other})"))
            yield Statement(f"UPDATE {self.full(name)} SET {column} = {value}", name)

    def _update_from_a_table(self, condition):
        if name := self._pick(table=True, filled=True):
            source = self._inputs((*SOURCES, *NAMES))[0]
            column, read = (self._random.choice(self._columns(table)) for table in (name, source))
            every = f"(SELECT string_agg(DISTINCT src.{{}}, '') FROM {self.full(source)} AS src)"
            cells = f"{column} = {every.format(read)}, {TRAIL} = concat({TRAIL}, {every.format(TRAIL)})"
            fields = {column: [(source, read)], TRAIL: [(source, TRAIL), (name, TRAIL)]}
            yield Statement(f"UPDATE {self.full(name)} SET {cells}{condition}", name, fields=fields)

    def delete_some(self):
        if self._unpicked_rows and (name := self._pick(table=True)):
            yield Statement(f"DELETE FROM {self.full(name)} WHERE {self._condition()}", name)

    def truncate(self):
        if name := self._pick(table=True):
            verb = self._random.choice(("TRUNCATE", "TRUNCATE TABLE", "DELETE FROM"))
            yield Statement(f"{verb} {self.full(name)}", name, "TRUNCATE")
            if self._random.random() < 0.6:
                yield from self.append(name)

    def _kind(self, name):
        return "VIEW" if self._engine.state[name].is_view else "TABLE"

    def drop(self, name=None):
        again = name is None and self._random.random() < 0.6
        if name := name or self._pick(table=True, view=True):
            yield Statement(f"DROP {self._kind(name)} {self.full(name)}", name, "DROP")
            if again:
                yield from self.rebuild(name)

    def _rename(self, old, new):
        return Statement(f"ALTER {self._kind(old)} {self.full(old)} RENAME TO {new}", new, "RENAME", renamed_from=old)

    def rename(self):
        if (old := self._pick(table=True, view=True)) and (new := self._pick(free=True)):
            yield self._rename(old, new)

    def swap(self):
        one, other = self._pick(table=True), self._pick(table=True)
        if one != other:
            for old, new in ((one, "spare"), (other, one), ("spare", other)):
                yield self._rename(old, new)

    def add_or_drop_column(self):
        if name := self._pick(table=True):
            column, own = self._random.choice(COLUMNS), self._columns(name)
            if own != [column]:
                change = f"DROP COLUMN {column}" if column in own else f"ADD COLUMN {column} VARCHAR"
                yield Statement(f"ALTER TABLE {self.full(name)} {change}", name, "ALTER")

    def view(self, name=None, among=(*SOURCES, *NAMES)):
        if name := name or self._pick(view=True, free=True):
            query, fields = self._query(among=[other for other in among if other != name])
            sql = f"CREATE OR REPLACE VIEW {self.full(name)} AS {query}"
            yield Statement(sql, name, fields=fields, select=query, materialized="view")

    def model(self, name, full_refresh):
        """What dbt runs for one model, which reads only those before it. Its last statement stands for the model."""
        among, relation = (*SOURCES, *NAMES[: NAMES.index(name)]), self._engine.state.get(name)
        kind = self._random.choice(("table", "incremental") if self.failing else ("table", "incremental", "view"))
        is_table = relation is not None and not relation.is_view
        if kind == "incremental" and is_table and not full_refresh:
            yield from self.append(name, among)
            return
        if kind == "table" and is_table and self._random.random() < 0.2:
            among = (*among, name)
        [statement] = (self.view if kind == "view" else self.rebuild)(name, among)
        statement.materialized = kind
        # dbt builds under another name first, so a model that fails leaves the relation that was there.
        if relation and relation.is_view != (kind == "view") and not self.failing:
            yield from self.drop(name)
        yield statement
