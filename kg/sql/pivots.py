"""PIVOT and UNPIVOT."""

from dataclasses import replace

from sqlglot import exp

from kg.model.codes import Subtype
from kg.sql.expressions import evaluate, steer
from kg.sql.relations import Column, Item, Relation, Wildcard, opaque
from kg.sql.scope import Scope
from kg.sql.values import CONSTANT, Value, combined


def pivoted(node: exp.Pivot, scope: Scope) -> Relation:
    """The relation that `scope` has joined, after the pivot."""
    return _unpivot(node, scope) if node.args.get("unpivot") else _pivot(node, scope)


def _pivot(node: exp.Pivot, scope: Scope) -> Relation:
    # DuckDB's statement has the keys where the standard clause has the aggregates.
    is_statement = node.this is not None
    aggregates = (node.args.get("using") or []) if is_statement else node.expressions
    fields = node.expressions if is_statement else node.fields
    keys = [field.this if isinstance(field, exp.In) else field for field in fields]
    used = [scope.session.name(c) for part in (*aggregates, *keys) for c in part.find_all(exp.Column)]
    kept = scope.joined.without(used)
    if group := node.args.get("group"):
        names = (scope.session.name(key).stored for key in group.expressions)
        kept = Relation(tuple(map(Column, names, (evaluate(key, scope) for key in group.expressions))))
    choice = steer(keys, Subtype.CONDITIONAL, scope)
    cells = [combined([evaluate(aggregate, scope), choice]) for aggregate in aggregates] or [choice]
    items: list[Item] = list(kept.items)
    labels = fields[0].expressions if len(fields) == 1 and isinstance(fields[0], exp.In) else []
    listed = bool(labels) and not any(isinstance(label, exp.PivotAny | exp.Query) for label in labels)
    if is_statement:
        parsed = _statement_names(labels, aggregates)
        names_known = listed and bool(parsed)
    else:
        parsed = node.args.get("columns") or []
        names_known = listed and all(isinstance(label, exp.PivotAlias | exp.Alias | exp.Column) for label in labels)
    for i in range(len(labels) * len(cells) if listed else 0):
        name = scope.session.name(parsed[i]).stored if names_known and i < len(parsed) else None
        items.append(Column(name, cells[i % len(cells)]))
    if not names_known:
        # The names come from values that redaction removed: any new name is one of these columns.
        any_cell = cells[0] if len(cells) == 1 else combined(cells).doubted("pivoted columns have no known names")
        items.append(Wildcard(any_cell, hidden=listed))
    return Relation(tuple(items), combined([scope.joined.rows, kept.compared(Subtype.GROUP_BY, "PIVOT")]))


def _statement_names(labels: list[exp.Expr], aggregates: list[exp.Expr]) -> list[exp.Identifier]:
    """DuckDB joins each label to each aggregate's alias. Empty unless the SQL spells out all of them."""
    heads = [label.name if label.is_int else "" if label.is_string else label.output_name for label in labels]
    tails = [aggregate.alias for aggregate in aggregates] or [""]
    if not all(heads) or (len(tails) > 1 and not all(tails)):
        return []
    return [exp.to_identifier(f"{head}_{tail}" if tail else head, quoted=True) for head in heads for tail in tails]


def _unpivot(node: exp.Pivot, scope: Scope) -> Relation:
    name = scope.session.name
    if into := node.args.get("into"):
        label, targets, entries = into.this, into.expressions, node.expressions
    elif node.fields:
        field = node.fields[0]
        label, targets, entries = field.this, _listed(node.expressions[0]), field.expressions
    else:
        label, targets, entries = exp.to_identifier("name"), [exp.to_identifier("value")], node.expressions
    groups = [_listed(e.this if isinstance(e, exp.PivotAlias | exp.Alias) else e) for e in entries]
    columns = [c for group in groups for entry in group for c in entry.find_all(exp.Column)]
    kept = scope.joined.without(map(name, columns))
    if not columns:
        kept = opaque("unpivoted columns are chosen by a pattern", kept.everything()).with_rows(kept.rows)

    def gathered(position: int) -> Value:
        return combined(evaluate(group[position], scope) for group in groups)

    values = [Column(name(target).stored, gathered(i)) for i, target in enumerate(targets)]
    labels = [Column(name(label).stored, CONSTANT)]
    values_first = scope.session.dialect.name in ("bigquery", "tsql")
    if not node.args.get("include_nulls"):
        # A row is left out where its value is null.
        kept = kept.with_rows(*(column.value.steering(Subtype.FILTER) for column in values))
    return replace(kept, items=(*kept.items, *(values + labels if values_first else labels + values)))


def _listed(node: exp.Expr) -> list[exp.Expr]:
    return node.expressions if isinstance(node, exp.Tuple) else [node.unnest()]
