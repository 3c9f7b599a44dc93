"""The logic of a model: its statements' fingerprints, put together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from kg.check.logic import Faults, Reader, Relation
from kg.check.version import Model
from kg.sql.dialects import Case, dialect_named
from kg.sql.lexer import Kind, tokenize
from kg.sql.parsing import GRAMMARS, quietly
from kg.sql.spelling import has_blanks, token_digest
from kg.sql.splitting import split

Tables: TypeAlias = Callable[[Sequence[str]], Relation]


@dataclass
class Logic:
    faults: Faults
    rows: list[object] = field(default_factory=list)
    columns: dict[str, list[object]] = field(default_factory=lambda: defaultdict(list))
    rests: list[int] = field(default_factory=list)
    """The fingerprints of the further columns, of unknown names, that stars give it."""
    shows: set[str] = field(default_factory=set)
    """The tables whose columns a star passes on under their names."""
    left_out: set[str] = field(default_factory=set)
    """The names that a star is told not to pass on."""
    passes_on: set[tuple[str, str]] = field(default_factory=set)
    """The dropped columns that it loses too, through a star, each with the table that it came from."""
    tables: set[str] = field(default_factory=set)
    as_text: list[str] = field(default_factory=list)
    """The statements that are no query. They are compared word by word, as a part of `rows`."""
    unread_names: frozenset[str] = frozenset()
    """The names in those statements where it could not be told which table each is of."""
    unread_chains: set[tuple[str, ...]] = field(default_factory=set)
    """Each start of a dotted name in them, since any may be a table's."""

    @property
    def is_open(self) -> bool:
        return bool(self.rests)

    @property
    def is_read(self) -> bool:
        return bool(self.columns or self.rests)


def names_in(statements: Iterable[str], dialect: str | None, *, exact: bool = False) -> frozenset[str]:
    """The words and quoted names, folded. With `exact`, they are as the engine would spell them."""
    rules = dialect_named(dialect)
    bare = str.upper if rules.columns is Case.UPPER else str.lower
    tokens = (t for sql in statements for t in tokenize(sql, rules) if t.kind in (Kind.WORD, Kind.QUOTED))
    names = (bare(token.text) if token.kind is Kind.WORD else token.text[1:-1] for token in tokens)
    return frozenset(names if exact else (part for name in names for part in name.casefold().split(".")))


def statements_of(sql: str, dialect: str | None) -> tuple[str, ...]:
    pieces = split(sql, dialect_named(dialect)) if ";" in sql else ()
    return tuple("".join(token.text for token in piece.tokens) for piece in pieces) or (sql,) * bool(sql.strip())


def logic_of(model: Model, tables: Tables, blanks: str) -> Logic:
    return read(model.code, model.helpers, model.dialect, tables, blanks)


def read(code: Sequence[str], helpers: Sequence[str], dialect: str | None, tables: Tables, blanks: str) -> Logic:
    temporary: dict[str, Relation] = {}

    def find(parts: Sequence[str]) -> Relation:
        relation = temporary.get(".".join(parts).casefold()) or tables(parts)
        logic.tables |= relation.tables
        return relation

    reader, unread = Reader(find, blanks), []
    logic = Logic(reader.faults)
    for sql, is_own in (*((sql, False) for sql in helpers), *((sql, True) for sql in code)):
        is_compared = False
        try:
            statement = _parsed(sql, dialect)
            is_compared = is_own and _add(logic, statement, reader, find)
            if not is_compared and (relation := _try_names(statement, reader)) is None:
                unread.append(sql)
            elif (
                not is_own and relation and isinstance(statement, exp.Create) and isinstance(statement.this, exp.Table)
            ):
                temporary[".".join(part.name for part in statement.this.parts).casefold()] = relation
        except Exception:
            # sqlglot's trees take more shapes than can be foreseen. Comparing the words is always safe.
            unread.append(sql)
        logic.as_text += [] if is_compared else [sql]
    logic.rows += ((token_digest(sql, dialect), blanks if has_blanks(sql) else "") for sql in logic.as_text)
    logic.unread_names = names_in(unread, dialect)
    logic.unread_chains = {chain for sql in unread for chain in _chains(sql, dialect)}
    return logic


def _chains(sql: str, dialect: str | None) -> Iterator[tuple[str, ...]]:
    chain, previous = tuple[str, ...](), ""
    for token in tokenize(sql, dialect_named(dialect)):
        if token.kind in (Kind.WORD, Kind.QUOTED):
            chain = (*(chain if previous == "." else ()), *token.text.strip('"`[]').split("."))
            yield chain
        previous = token.key


def _parsed(sql: str, dialect: str | None) -> exp.Expr:
    own = dialect_named(dialect).name
    with quietly():
        for grammar in [own] if own else GRAMMARS:
            with suppress(SqlglotError):
                return sqlglot.parse_one(sql, dialect=grammar)
    raise SqlglotError


def is_parsed(sql: str, dialect: str | None) -> bool:
    """Whether it is a statement whose columns can be traced to their tables."""
    with suppress(SqlglotError):
        return isinstance(_parsed(sql, dialect), exp.Query | exp.Insert | exp.Update | exp.Delete | exp.Merge)
    return False


def _try_names(statement: exp.Expr, reader: Reader) -> Relation | None:
    """Looks up the columns of a statement that is compared by its words, as a query of the same tables would."""
    if isinstance(statement, exp.Query):
        return reader.query(statement)
    if isinstance(statement, exp.Create | exp.Insert) and isinstance(statement.expression, exp.Query):
        statement.expression.set("with_", statement.expression.args.get("with_") or statement.args.get("with_"))
        return reader.query(statement.expression)
    if not isinstance(statement, exp.Update | exp.Delete | exp.Merge) or not isinstance(statement.this, exp.Table):
        return None
    target, parts = statement.this, statement.args
    using = parts.get("using") or []
    sources = [
        target,
        *([parts["from_"].this] if parts.get("from_") else []),
        *(using if isinstance(using, list) else [using]),
    ]
    joins = [
        join for s in sources for join in ([exp.Join(this=s)] * (s is not target) + (s.args.pop("joins", None) or []))
    ]
    actions = [when.args["then"] for when in parts["whens"].expressions] if parts.get("whens") else []
    for action in (statement, *actions):
        assigned = [item.this for item in action.expressions] if isinstance(action, exp.Update) else []
        listed = action.this.expressions if isinstance(action, exp.Insert) and action.this else []
        for column in (
            column for column in (*assigned, *listed) if isinstance(column, exp.Column) and not column.table
        ):
            column.set("table", exp.to_identifier(target.alias_or_name))
    values = [*statement.expressions, *filter(None, map(parts.get, ("on", "whens", "where")))]
    relation = reader.query(
        exp.Select(expressions=values, from_=exp.From(this=target), joins=joins, with_=parts.get("with_"))
    )
    # In a MERGE, each clause sees only some of the tables.
    reader.faults.ambiguous -= {column.name.casefold() for action in actions for column in action.find_all(exp.Column)}
    return relation


def _add(logic: Logic, statement: exp.Expr, reader: Reader, tables: Tables) -> bool:
    """False unless it is a query, or a statement that only stores a query's rows or lists a table's columns."""
    if isinstance(statement, exp.Query):
        _add_relation(logic, reader.query(statement), ())
        return True
    if not isinstance(statement, exp.Create | exp.Insert):
        return False
    listed = statement.this.expressions if isinstance(statement.this, exp.Schema) else []
    table = statement.this.this if isinstance(statement.this, exp.Schema) else statement.this
    names = [item.name.casefold() for item in listed if isinstance(item, exp.ColumnDef | exp.Identifier)]
    query, is_insert = statement.expression, isinstance(statement, exp.Insert)
    if statement.args.get("kind") not in (None, "TABLE", "VIEW") or not isinstance(table, exp.Table):
        return False
    target = tables([part.name for part in table.parts]) if is_insert else Relation(0)
    logic.faults.dropped.update(pair for pair in target.dropped if pair[0] in names)
    if query is not None and not isinstance(query, exp.Query):
        return False
    for item in listed:
        (logic.columns[item.name.casefold()] if item.name.casefold() in names else logic.rows).append(
            item.sql().lower()
        )
    if query is not None:
        query.set("with_", query.args.get("with_") or statement.args.get("with_"))
        relation = reader.query(query)
        width = 0 if statement.args.get("by_name") else len(names) or len(target.columns)
        logic.faults.uneven |= relation.rest is None and width not in (0, len(relation.columns))
        if is_insert and not names:
            # The columns go by their position, into a table whose names are not in this statement.
            logic.rows.append(relation.whole)
            relation = Relation(relation.rows)
        _add_relation(logic, replace(relation, shows=frozenset()) if names else relation, names)
    for part in ("this", "expression", "with_", "replace"):
        statement.set(part, None)
    logic.rows.append(sorted((name, repr(value)) for name, value in statement.args.items() if value))
    return True


def _add_relation(logic: Logic, relation: Relation, names: Sequence[str]) -> None:
    logic.rows.append(relation.rows)
    logic.rests += [] if relation.rest is None else [relation.rest]
    logic.shows |= relation.shows
    logic.left_out |= relation.left_out
    logic.passes_on |= relation.dropped
    for at, (name, value) in enumerate(relation.columns):
        logic.columns[names[at] if at < len(names) else name].append(value.fingerprint)
