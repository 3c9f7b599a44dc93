"""Expands `*` and `t.*`, with their EXCEPT, REPLACE and RENAME lists."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from kg.model.codes import Subtype
from kg.sql.names import Name
from kg.sql.relations import Column, Item, Relation, Wildcard, opaque
from kg.sql.results import UNLISTED
from kg.sql.scope import Scope
from kg.sql.values import Value, combined, unresolved

Evaluate = Callable[[exp.Expr, Scope], Value]


def is_star(node: exp.Expr) -> bool:
    return isinstance(_last(node), exp.Star)


def _last(node: exp.Expr) -> exp.Expr:
    last = node.this if isinstance(node, exp.Column) else node.expression if isinstance(node, exp.Dot) else node
    return last if isinstance(last, exp.Expr) else node


def star(node: exp.Expr, scope: Scope, evaluate: Evaluate) -> Relation:
    relation, options, name = _expanded(node, scope, evaluate), _last(node).args, scope.session.name
    if options.get("ilike"):
        return Relation(opaque("columns are chosen by a pattern", relation.everything()).items)
    for column in options.get("except_") or ():
        if isinstance(column, exp.Column) and column.table and len(relation.known(name(column))) > 1:
            value = evaluate(column, scope)
            relation = Relation(tuple(item for item in relation.items if item.value != value))
        else:
            relation = relation.without([name(column)])
    for alias in options.get("replace") or ():
        old = name(alias.args["alias"])
        spelling = next((column.name for column in relation.known(old)), old.stored)
        relation = _swapped(relation, old, Column(spelling, evaluate(alias.this, scope)))
    for alias in options.get("rename") or ():
        old = name(alias.this)
        value = relation.find(old) or unresolved(f"column {old.text} {UNLISTED}")
        relation = _swapped(relation, old, Column(name(alias.args["alias"]).stored, value))
    return relation


def _expanded(node: exp.Expr, scope: Scope, evaluate: Evaluate) -> Relation:
    if isinstance(node, exp.Star):
        return scope.joined
    owner = node.this.unnest() if isinstance(node, exp.Dot) else node
    if not isinstance(owner, exp.Column):
        return fields_as_columns(evaluate(owner, scope))
    path = [scope.session.name(part) for part in owner.parts if isinstance(part, exp.Identifier)]
    source = scope.source(path)
    return source.relation if source else fields_as_columns(scope.resolve(path))


def fields_as_columns(value: Value) -> Relation:
    if value.fields:
        return Relation(tuple(Column(name or None, inner) for name, inner in value.fields))
    return Relation((Wildcard(value.through(Subtype.TRANSFORMATION)),))


def _swapped(relation: Relation, old: Name, new: Column) -> Relation:
    if known := relation.known(old):
        return Relation(tuple(new if item is known[0] else item for item in relation.items))
    # It lies somewhere inside a wildcard, so it goes between two halves and has no known position.
    items: list[Item] = []
    for item in relation.without([old]).items:
        items.append(item)
        if isinstance(item, Wildcard) and new not in items:
            items += [new, item]
    if new not in items:
        items.append(replace(new, value=combined([new.value, unresolved(f"column {old.text} is not known")])))
    return Relation(tuple(items))
