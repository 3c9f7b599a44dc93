"""One SELECT: its list of columns, and the clauses that decide its rows."""

from dataclasses import replace

from sqlglot import exp

from kg.model.codes import Subtype
from kg.sql.copies import with_copies
from kg.sql.expressions import evaluate, generated, steer
from kg.sql.functions import aggregates_rows, beside_aggregates, generators_in, is_plain_column
from kg.sql.relations import Column, Item, Relation, UnsupportedError, Wildcard, opaque
from kg.sql.scope import Alias, Aliases, Scope
from kg.sql.sources import with_joins, with_sources
from kg.sql.stars import fields_as_columns, is_star, star
from kg.sql.table_functions import expansion
from kg.sql.values import Value, combined, unresolved

_MOST_COLUMNS = 20_000
_GROUPINGS = (exp.Group, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple, exp.Paren)


def select(node: exp.Select, outer: Scope) -> Relation:
    scope = outer.inner()
    if source := node.args.get("from_"):
        scope = with_sources(scope, source.this)
    scope = with_joins(scope, node)
    if node.args.get("match") or node.args.get("connect"):
        inputs = combined([scope.everything(), scope.joined.rows])
        return opaque("MATCH_RECOGNIZE and CONNECT BY are not supported", inputs)
    # The joins are read again, from the last to the first, so that a value is copied along a chain of them both ways.
    joins = [join for join in reversed(node.args.get("joins") or ()) if join.kind not in ("SEMI", "ANTI")]
    conditions = [node.args.get("where"), *(join.args.get("on") for join in joins)]
    scope = with_copies(scope, conditions * 2 if len(joins) > 1 else conditions)
    dialect = scope.session.dialect
    aliases: dict[str, Alias] = {}
    scope = replace(
        scope,
        aliases=aliases,
        sees_aliases=Aliases.PERHAPS if dialect.lateral_aliases else Aliases.NEVER,
        windows={window.name.lower(): window for window in node.args.get("windows") or ()},
    )
    output, groupable = _select_list(node, scope, aliases)
    late = replace(scope, sees_aliases=Aliases.SURELY)
    early = replace(scope, sees_aliases=Aliases.NEVER) if dialect.name in ("spark", "databricks") else scope
    rows = [scope.joined.rows, where(node, early), steer([node.args.get("prewhere")], Subtype.FILTER, early)]
    for clause in (node.args.get("having"), node.args.get("qualify")):
        rows.append(steer([clause and clause.this], Subtype.FILTER, late))
    if group := node.args.get("group"):
        keys = groupable if group.args.get("all") else _keys(group, output, late, dialect.name == "bigquery")
        rows.append(combined(keys).steering(Subtype.GROUP_BY))
    if (distinct := node.args.get("distinct")) and (on := distinct.args.get("on")):
        rows.append(combined(_keys(on, output, late, True)).steering(Subtype.GROUP_BY))
    elif distinct and repeats_matter(node):
        rows.append(output.compared(Subtype.GROUP_BY, "DISTINCT"))
    rows += [expansion(call, scope) for part in node.expressions for call in generators_in(part, dialect.name)]
    rows.append(ordering(node, output, late))
    # Code that is not seen may give several rows or write a table, whether or not its result is used.
    rows.append(Value(gaps=output.everything().unseen))
    if node.args.get("kind") == "STRUCT":
        output = Relation((Column(None, output.whole_row(), hidden=True), *output.items))
    elif node.args.get("kind") == "VALUE" and output.items:
        output = fields_as_columns(output.items[0].value)
    return output.with_rows(*rows)


def repeats_matter(query: exp.Expr) -> bool:
    """False for the subquery of IN or EXISTS, which answers the same whether or not repeated rows are removed."""
    while not (query.args.get("limit") or query.args.get("offset")):
        if not isinstance(query.parent, exp.Subquery):
            return not (isinstance(query.parent, exp.Exists) or query.arg_key == "query")
        query = query.parent
    return True


def where(node: exp.Expr, scope: Scope) -> Value:
    """What a WHERE clause reads. An equality between two tables of a comma join is a join condition."""
    clause = node.args.get("where")
    if not clause:
        return Value()
    joins = node.args.get("joins") or ()
    unjoined = any(not (j.args.get("on") or j.args.get("using") or j.method) for j in joins)
    may_join = len(scope.sources) > 1 and (unjoined or not isinstance(node, exp.Select))
    condition = clause.this.unnest()
    terms = condition.flatten() if isinstance(condition, exp.And) else [condition]
    return combined(
        steer([term], Subtype.JOIN if may_join and _ties(term, scope) else Subtype.FILTER, scope) for term in terms
    )


def _ties(term: exp.Expr, scope: Scope) -> bool:
    if not isinstance(term, exp.EQ) or term.find(exp.Select):
        return False
    left, right = ({_owner(c, scope) for c in side.find_all(exp.Column)} for side in (term.left, term.right))
    return len(left) == len(right) == 1 and left != right and None not in left | right


def _owner(column: exp.Column, scope: Scope) -> int | None:
    path = [scope.session.name(part) for part in column.parts]
    named = scope.source(path[:-1]) if len(path) > 1 else None
    for i, source in enumerate(scope.sources):
        if source is named or (len(path) == 1 and source.relation.known(path[0])):
            return i
    return None


def ordering(node: exp.Expr, output: Relation, scope: Scope) -> Value:
    """What decides the order of the rows, and how many are taken."""
    keys: list[Value] = []
    for clause in ("order", "sort", "cluster"):
        for key in node.args[clause].expressions if node.args.get(clause) else ():
            key = key.this if isinstance(key, exp.Ordered) else key
            if isinstance(key, exp.Var) and key.name.upper() == "ALL":
                keys.append(output.everything())
            else:
                keys += _keys(key, output, scope, True)
    limits = [limit for clause in ("limit", "offset") if (limit := node.args.get(clause))]
    # ClickHouse's LIMIT BY takes some rows of each group.
    keys += [key for limit in limits for part in limit.expressions for key in _keys(part, output, scope, True)]
    counts = (part for limit in limits for part in limit.iter_expressions() if part.find(exp.Query, exp.Parameter))
    return combined([combined(keys).steering(Subtype.SORT), steer(counts, Subtype.FILTER, scope)])


def _keys(node: exp.Expr, output: Relation, scope: Scope, outputs_first: bool) -> list[Value]:
    if isinstance(node, _GROUPINGS):
        return [key for part in node.iter_expressions() for key in _keys(part, output, scope, outputs_first)]
    if isinstance(node, exp.Literal) and node.is_int:
        leading = output.shown[: int(node.name)]
        if len(leading) == int(node.name) > 0 and all(isinstance(item, Column) for item in leading):
            return [leading[-1].value]
        return [output.everything().doubted("a position refers to columns that are unknown")]
    is_bare = isinstance(node, exp.Column) and not node.table
    if outputs_first and is_bare and len(known := output.known(scope.session.name(node))) == 1:
        return [known[0].value]
    return [evaluate(node, scope)]


def _select_list(node: exp.Select, scope: Scope, aliases: dict[str, Alias]) -> tuple[Relation, list[Value]]:
    """The output, and the values that GROUP BY ALL would group by. Fills `aliases` from left to right."""
    items: list[Item] = []
    groupable: list[Value] = []
    aggregated: set[str] = set()
    for part in node.expressions:
        new = _items(part, scope)
        items += new
        if len(items) > _MOST_COLUMNS:
            raise UnsupportedError("the statement is too complex to analyse")
        reads = [scope.session.name(c) for c in part.find_all(exp.Column) if not c.table]
        uses_aggregate = any(n.text.lower() in aggregated and not scope.joined.known(n) for n in reads)
        if aggregates_rows(part) or uses_aggregate:
            aggregated.add(part.alias.lower())
            if node.args.get("group") and node.args["group"].args.get("all"):
                loose = (c for c in beside_aggregates(part) if c.table or c.name.lower() not in aggregated)
                groupable += [evaluate(column, scope) for column in loose]
        else:
            groupable += [_grouped(item) for item in new if not item.hidden]
        if isinstance(part, exp.Alias):
            word = part.alias.lower()
            aliases[word] = Alias(new[0].value, shadows=any(name.text.lower() == word for name in reads))
        elif isinstance(part, exp.Column) and part.table and not is_star(part):
            aliases.setdefault(part.name.lower(), Alias(new[0].value, shadows=False))
    output = Relation(tuple(items))
    return output.without(map(scope.session.name, node.args.get("exclude") or ())), groupable


def _grouped(item: Item) -> Value:
    if isinstance(item, Column):
        return item.value
    return combined([item.value.at(None), unresolved("rows are grouped by columns that are unknown")])


def _items(node: exp.Expr, scope: Scope) -> list[Item]:
    if is_star(node):
        return list(star(node, scope, evaluate).items)
    name = scope.session.name
    if isinstance(node, exp.Columns) and is_star(node.this):
        return list(star(node.this, scope, evaluate).items)
    value = evaluate(node, scope)
    if not is_plain_column(node) and node.find(exp.Columns):
        return [Wildcard(value.doubted("columns are chosen by a pattern"))]
    if isinstance(node, exp.Aliases):
        values = generated(node.this, len(node.aliases), scope)
        return [Column(name(alias).stored, value) for alias, value in zip(node.aliases, values, strict=True)]
    if isinstance(node, exp.Alias):
        return [Column(name(node.args["alias"]).stored or None, value)]
    return [Column(_implied_name(node, scope), value)]


def _implied_name(node: exp.Expr, scope: Scope) -> str | None:
    dialect = scope.session.dialect.name
    while isinstance(node, exp.Paren) or (isinstance(node, exp.Cast) and dialect in ("postgres", "redshift")):
        node = node.this
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        return scope.session.name(node.expression).stored
    if not (isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier)):
        return None
    name = scope.session.name(node)
    source = scope.source([scope.session.name(part) for part in node.parts[:-1]]) if node.table else None
    known = (source.relation if source else scope.joined).known(name)
    return known[0].name if known else name.stored
