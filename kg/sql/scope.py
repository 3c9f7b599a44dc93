"""Finds what a column's name stands for at one place in a query."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import reduce

from sqlglot import exp

from kg.sql.lexer import UNKNOWN_NAME, words
from kg.sql.names import Name
from kg.sql.relations import Relation, the_one
from kg.sql.results import UNLISTED, Table
from kg.sql.session import Session
from kg.sql.values import CONSTANT, Value, combined, field_of, unresolved

_NILADIC = words(
    "current_schema current_catalog current_role current_user current_date current_time current_timestamp "
    "session_user system_user sysdate systimestamp localtime localtimestamp rownum default _table_suffix"
)
_ROWS_ARE_VALUES = frozenset({"", "postgres", "duckdb", "bigquery"})
_OWN_NILADIC = {
    **dict.fromkeys(("postgres", "redshift", "tsql"), ("user",)),
    "oracle": ("user", "uid", "dbtimezone", "sessiontimezone"),
    "teradata": ("user", "date", "time", "session", "database", "account", "role"),
    "mysql": ("utc_date", "utc_time", "utc_timestamp"),
}
_NO_DOTTED_FIELDS = frozenset({"postgres", "mysql", "tsql", "snowflake", "oracle", "sqlite"})


class Aliases(Enum):
    """How a clause sees the select list's aliases, when a table's unknown columns might hide one."""

    NEVER = auto()
    PERHAPS = auto()
    SURELY = auto()  # After grouping, a column that is not grouped would be an error.


@dataclass(frozen=True)
class Source:
    names: tuple[str, ...]
    """Its alias, or else the parts of its name."""
    relation: Relation


@dataclass(frozen=True)
class Alias:
    value: Value
    shadows: bool
    """Its own expression reads a column of the same name, which therefore exists."""


@dataclass(frozen=True)
class Scope:
    session: Session
    query: Callable[[exp.Expr, "Scope"], Relation]
    """Evaluates a subquery. Expressions and queries contain each other, and their modules must not."""
    ctes: Mapping[str, Relation] = field(default_factory=dict)
    outer: "Scope | None" = None
    sources: tuple[Source, ...] = ()
    joined: Relation = field(default_factory=Relation)
    aliases: Mapping[str, Alias] = field(default_factory=dict)
    sees_aliases: Aliases = Aliases.NEVER
    windows: Mapping[str, exp.Window] = field(default_factory=dict)
    parameters: Mapping[str, Value] = field(default_factory=dict)
    local_only: bool = False
    """A name that a table of this query may have is not looked for in the outer query."""
    proposed: Relation | None = None
    """The row that an upsert tried to insert."""

    def inner(self) -> "Scope":
        return Scope(self.session, self.query, self.ctes, outer=self)

    def source(self, qualifier: Sequence[Name]) -> Source | None:
        def fits(source: Source) -> bool:
            pairs = zip(reversed(qualifier), reversed(source.names), strict=False)
            return bool(source.names) and all(name.fit(part) for name, part in pairs)

        # A qualifier longer than the name is right only if it does not begin with a source of its own.
        found = [s for s in self.sources if fits(s) and len(qualifier) <= len(s.names)]
        if not found and len(qualifier) > 1 and not self.source(qualifier[:1]):
            found = [s for s in self.sources if fits(s) and not self.joined.known(qualifier[0])]
        if found:
            return found[0]
        return self.outer.source(qualifier) if self.outer else None

    def resolve(self, path: Sequence[Name]) -> Value:
        """The value of a dotted name: an optional table, a column, and any fields of it."""
        if any(name.text == UNKNOWN_NAME for name in path):
            return unresolved("double-quoted text was removed, since it may have been a string")
        if (parameter := self.parameters.get(path[0].text.lower())) is not None:
            return _fields(parameter, path[1:])
        for split in range(min(len(path) - 1, 3), 0, -1):
            if source := self.source(path[:split]):
                value = source.relation.find(path[split])
                if value is None:
                    return source.relation.everything().doubted(_missing(path[split]))
                return _fields(value, path[split + 1 :])
        if len(path) > 1 and self.session.dialect.name in _NO_DOTTED_FIELDS:
            return unresolved(f"{path[-2].text} is no table of the query")
        return _fields(self._unqualified(path[0]), path[1:])

    def knows(self, name: Name) -> bool:
        return bool(self.joined.known(name)) or (self.outer is not None and self.outer.knows(name))

    def _unqualified(self, name: Name) -> Value:
        word = name.text.lower()
        if not self.knows(name):
            if not name.quoted and (word in _NILADIC or word in _OWN_NILADIC.get(self.session.dialect.name, ())):
                return CONSTANT
            if word in self.session.variables:
                return self.session.variables[word]
        candidates = self._candidates(name)
        may_be_row = self.session.dialect.name in _ROWS_ARE_VALUES and word not in self.aliases
        if may_be_row and not self.knows(name) and (source := self.source([name])):
            row = source.relation.whole_row()
            self.session.contested.update(origin.table for origin in row.origins)
            return the_one(name, [row, *candidates]) or row
        if (found := the_one(name, candidates)) is None:
            return self.joined.everything().doubted(_missing(name))
        self._note_rivals(name, found)
        return found

    def _note_rivals(self, name: Name, found: Value) -> None:
        """Notes what else an unqualified name would find, if its tables gained or lost a column of that name."""
        alias = self.aliases.get(name.text.lower()) if self.sees_aliases is not Aliases.NEVER else None
        is_own = bool(self.joined.known(name)) or (bool(self.joined.possible(name)) and not alias)
        if self.sources and (len(self.sources) > 1 or not is_own):
            self.session.open_names.add(name.text.casefold())
        if is_own:
            is_aliased = alias and not alias.shadows and not _columns(alias.value) <= _columns(found)
            if is_aliased or (self.outer and self.outer._candidates(name)) or self.source([name]):
                self.session.contested.update(table for table, _ in _columns(found))

    def _candidates(self, name: Name) -> list[Value]:
        if self.joined.known(name):
            return [self.joined.find(name) or CONSTANT]
        possible = self.joined.possible(name)
        alias = self.aliases.get(name.text.lower()) if self.sees_aliases is not Aliases.NEVER else None
        if alias and alias.shadows and possible:
            return possible
        if alias:
            return [alias.value] if self.sees_aliases is Aliases.SURELY else [alias.value, *possible]
        if self.outer is None or (possible and self.local_only):
            return possible
        return possible + self.outer._candidates(name)

    def everything(self) -> Value:
        return combined(source.relation.everything() for source in self.sources)


def _columns(value: Value) -> set[tuple[Table, str | None]]:
    return {(origin.table, origin.column) for origin in value.origins}


def _fields(value: Value, path: Sequence[Name]) -> Value:
    return reduce(field_of, (name.text for name in path), value)


def _missing(name: Name) -> str:
    return f"column {name.text} {UNLISTED}"
