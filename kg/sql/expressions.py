"""The value of a scalar expression: which columns flow into it, and which only steer it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from sqlglot import exp

from kg.model.codes import Subtype
from kg.sql.calls import Call, computes_only, is_users, path_of, value_of
from kg.sql.functions import builds_object, is_aggregate, masking_of, may_be_date_part, name_of
from kg.sql.lookup import namesakes
from kg.sql.names import Name
from kg.sql.relations import Relation
from kg.sql.results import UNSEEN
from kg.sql.scope import Aliases, Scope
from kg.sql.stars import is_star, star
from kg.sql.values import CONSTANT, Origin, Value, blurred, combined, field_of, one_of, struct, unresolved

_LEAVES = (exp.Literal, exp.Null, exp.Boolean, exp.DataType, exp.Var, exp.JSONPath, exp.Placeholder)
_WRAPPERS = (exp.Paren, exp.Alias, exp.Aliases, exp.Ordered, exp.IgnoreNulls, exp.RespectNulls, exp.Where)
# What these return is an array of their argument, or one instance of it: a struct keeps its fields.
_KEEP_FIELDS = (exp.ArrayAgg, exp.AnyValue, exp.First, exp.Last, exp.Explode, exp.Inline, exp.FirstValue, exp.LastValue)

# Their first argument only picks among the others, or counts rows.
_CHOOSING = frozenset({"choose", "conditional_true_event", "conditional_change_event"})
_CAST_BY_POSITION = frozenset({"trino", "athena", "presto", "spark", "databricks", "bigquery"})
_CHAINS_CALLS = frozenset({"", "duckdb", "tsql", "oracle"})
_KEY_REMOVED = "a field of a struct is chosen by a string, which is not kept"


def evaluate(node: exp.Expr | None, scope: Scope) -> Value:
    while isinstance(node, _WRAPPERS):
        node = node.this
    if not isinstance(node, exp.Expr) or isinstance(node, _LEAVES):
        return CONSTANT
    if is_star(node):
        return star(node, scope, evaluate).whole_row()
    if isinstance(node, exp.Query):
        return _subquery(scope.query(node, scope))
    if isinstance(node, exp.Func) and (redefined := _redefined(node, scope)):
        return redefined
    return _HANDLERS.get(type(node), _operation)(node, scope)


def _redefined(node: exp.Expr, scope: Scope) -> Value | None:
    """A user's function may have a built-in name. Which of the two is called depends on types, which are not known."""
    name = node.meta.get("called_as", "").lower()
    if not (name and (own := namesakes(name, scope.session))) or is_users(path_of(node, (), scope), scope):
        return None
    is_plain = all(computes_only(routine) for routine in own)
    if is_plain and not masking_of(node):
        return None
    value = combined(arguments(node, scope)).through(Subtype.TRANSFORMATION, None)
    return value if is_plain else combined([value, unresolved(f"a user's function may stand in for {name}")])


def _operator(node: exp.Operator, scope: Scope) -> Value:
    schema, value = str(node.args["operator"]).rpartition(".")[0].lower(), _operation(node, scope)
    if schema in ("", "pg_catalog"):
        return value
    return combined([value, unresolved(f"an operator of the schema {schema} {UNSEEN}")])


def steer(nodes: Iterable[exp.Expr | None], step: Subtype, scope: Scope) -> Value:
    return combined(evaluate(node, scope) for node in nodes).steering(step)


def generated(call: exp.Expr, count: int, scope: Scope) -> list[Value]:
    """The value of each of the columns that one call gives."""
    if isinstance(call, exp.Stack):
        columns = (call.expressions[i::count] for i in range(count))
        return [one_of(evaluate(cell, scope) for cell in cells) for cells in columns]
    value = evaluate(call, scope).through(Subtype.TRANSFORMATION, keep_fields=True)
    if isinstance(call, exp.Inline) and len(value.fields) == count:
        return [inner for _, inner in value.fields]
    return [value] * count


def _subquery(relation: Relation) -> Value:
    value = relation.shown[0].value if len(relation.shown) == 1 and relation.is_closed else relation.whole_row()
    return _with_each_field(value, relation.rows)


def _with_each_field(value: Value, steering: Value) -> Value:
    fields = tuple((name, combined([inner, steering])) for name, inner in value.fields)
    return replace(combined([value, steering]), fields=fields)


def _operands(node: exp.Expr) -> list[exp.Expr]:
    """The children, with a long chain such as a + b + c flattened so that it needs no recursion."""
    operands, pending = [], list(node.iter_expressions())
    while pending:
        child = pending.pop()
        if (
            isinstance(child, exp.Binary) and not isinstance(child, exp.Func) and type(child) not in _HANDLERS
        ) or isinstance(child, exp.Connector):
            pending.extend(child.iter_expressions())
        elif not isinstance(child, exp.Identifier):
            operands.append(child)
    return operands[::-1]


def _operation(node: exp.Expr, scope: Scope) -> Value:
    step = Subtype.TRANSFORMATION
    if is_aggregate(node):
        step, scope = Subtype.AGGREGATION, _inside_aggregate(node, scope)
    operands = _operands(node)
    if lambdas := [operand for operand in operands if isinstance(operand, exp.Lambda)]:
        # A lambda's parameters are elements of the other arguments, which count anyway.
        names = {name.name.lower(): CONSTANT for function in lambdas for name in function.expressions}
        outside = [evaluate(operand, scope) for operand in operands if not isinstance(operand, exp.Lambda)]
        inside = replace(scope, parameters={**scope.parameters, **names})
        bodies = [evaluate(function.this, inside) for function in lambdas]
        if isinstance(node, exp.ArrayFilter):
            bodies = [body.steering(Subtype.CONDITIONAL) for body in bodies]
        return blurred(combined([*outside, *bodies]).through(step), [*outside, *bodies])
    values = [evaluate(operand, scope) for operand in operands]
    if isinstance(node, (*_KEEP_FIELDS, exp.Array, exp.Coalesce)):
        return one_of(values).through(step, keep_fields=True)
    if isinstance(node, exp.JSONExtract | exp.JSONExtractScalar) and any(value.fields for value in values):
        return combined(values).doubted(_KEY_REMOVED)
    if isinstance(node, exp.Max | exp.Min) and len(values) == 1 and values[0].fields:
        return _extreme(values[0])
    return blurred(combined(values).through(step, masking_of(node)), values, builds=builds_object(node))


def _extreme(row: Value) -> Value:
    """Structs are compared field by field, so the earlier fields choose the later ones."""
    keys = [value.steering(Subtype.SORT) for _, value in row.fields]
    fields = tuple((name, combined([value, *keys[:i]])) for i, (name, value) in enumerate(row.fields))
    return replace(row, fields=fields).through(Subtype.AGGREGATION, keep_fields=True)


def _cast(node: exp.Cast, scope: Scope) -> Value:
    value = evaluate(node.this, scope)
    names = [part.name for part in node.to.expressions if isinstance(part, exp.ColumnDef)]
    # Some engines cast named fields by name and some by position.
    pairs = list(zip(names, value.fields, strict=False))
    if len(names) == len(value.fields) > 0 and (
        scope.session.dialect.name in _CAST_BY_POSITION or all(new.lower() == old.lower() for new, (old, _) in pairs)
    ):
        return struct((name, inner.through(Subtype.TRANSFORMATION)) for name, (_, inner) in pairs)
    return blurred(value.through(Subtype.TRANSFORMATION), [value])


def _anonymous(node: exp.Anonymous, scope: Scope) -> Value:
    if scope.proposed and name_of(node) == "values" and node.expressions:
        return scope.proposed.find(scope.session.name(node.expressions[0])) or CONSTANT
    path = path_of(node, (), scope)
    return value_of(Call(path, node, arguments(node, scope)), scope) if is_users(path, scope) else _builtin(node, scope)


def _builtin(node: exp.Expr, scope: Scope) -> Value:
    if not isinstance(node, exp.Anonymous):
        return evaluate(node, scope)
    if name_of(node) in _CHOOSING:
        return _branches(node.expressions[:1], node.expressions[1:], scope)
    return _operation(node, scope)


def arguments(call: exp.Expr, scope: Scope) -> list[Value]:
    parts = call.expressions if isinstance(call, exp.Anonymous) else call.iter_expressions()
    return [evaluate(part, scope) for part in parts]


def _inside_aggregate(node: exp.Expr, scope: Scope) -> Scope:
    if isinstance(node.parent, exp.Window):
        return scope
    # An aggregate over outer columns alone belongs to the outer query, and is an error in its WHERE.
    alone = len(list(node.find_all(exp.Column))) == 1
    sees = Aliases.PERHAPS if scope.sees_aliases is Aliases.SURELY else scope.sees_aliases
    return replace(scope, local_only=alone, sees_aliases=sees)


def _count(node: exp.Count, scope: Scope) -> Value:
    counted = node.this
    if counted is None or is_star(counted) or isinstance(counted, exp.Literal):
        tables = scope.joined.rows.tables
        return Value(frozenset(Origin(table, None, Subtype.UNSPECIFIED, None) for table in tables))
    return _operation(node, scope).without_copies()


def _column(node: exp.Column, scope: Scope) -> Value:
    if not all(isinstance(part, exp.Identifier) for part in node.parts):
        return _unnamed(node, scope)
    path = [scope.session.name(part) for part in node.parts]
    value = scope.resolve(path)
    if may_be_date_part(node) and not scope.knows(path[0]):
        return value.doubted(f"{node.name} may be a column or a date part") if not value.gaps else CONSTANT
    return value


def _dot(node: exp.Dot, scope: Scope) -> Value:
    left, right = node.this, node.expression
    if isinstance(right, exp.Identifier):
        if isinstance(left, exp.Column):
            return scope.resolve([scope.session.name(part) for part in (*left.parts, right)])
        return field_of(evaluate(left, scope), right.name)
    function, (qualifier, receivers) = right.unnest(), _before_call(left, scope)
    if not isinstance(function, exp.Func):
        return combined([*receivers, evaluate(right, scope)]).through(Subtype.TRANSFORMATION)
    path = path_of(function, qualifier, scope)
    if is_users(path, scope):
        return value_of(Call(path, function, [*receivers, *arguments(function, scope)]), scope)
    step = Subtype.AGGREGATION if is_aggregate(function) else Subtype.TRANSFORMATION
    return combined([combined(receivers).through(step, masking_of(function)), _builtin(function, scope)])


def _before_call(left: exp.Expr, scope: Scope) -> tuple[list[exp.Expr], list[Value]]:
    """What stands before a call is its schema, or else a value to which the call is chained. Gives one or the other."""
    parts = list(left.flatten()) if isinstance(left, exp.Dot) else [left]
    if not all(isinstance(part, exp.Identifier) for part in parts):
        return [], [evaluate(left, scope)]
    dialect = scope.session.dialect.name
    if dialect not in _CHAINS_CALLS:
        return parts, []
    path = [scope.session.name(part) for part in parts]
    is_parameter = path[0].text.lower() in scope.parameters
    if is_parameter or scope.knows(path[0]) or (len(path) > 1 and scope.source(path[:1]) is not None):
        return [], [scope.resolve(path)]
    if dialect == "duckdb" and scope.joined.possible(path[0]):
        return parts, [scope.resolve(path).doubted(f"{path[0].text} may be a column or a schema")]
    return parts, []


def _identifier(node: exp.Identifier, scope: Scope) -> Value:
    return scope.parameters.get(node.name.lower(), CONSTANT)


def _dynamic(node: exp.DynamicIdentifier, scope: Scope) -> Value:
    if not (node.this.is_string and node.this.name):
        return _unnamed(node, scope)
    case = scope.session.dialect.columns
    return scope.resolve([Name(p.strip('"`'), p[:1] in '"`', case) for p in node.this.name.split(".")])


def _parameter(node: exp.Parameter, scope: Scope) -> Value:
    if node.name.isdigit() and scope.session.dialect.name == "snowflake":
        return _unnamed(node, scope)
    value = scope.session.variables.get("@" + node.name.lower(), CONSTANT)
    query = node.find_ancestor(exp.Select)
    setters = [pair.this for pair in query.find_all(exp.PropertyEQ)] if query else []
    if node in setters and not any(node is setter for setter in setters):
        return combined([value, unresolved("a variable carries a value from one row to the next")])
    return value


def _unnamed(_: exp.Expr, scope: Scope) -> Value:
    return scope.everything().doubted("a column is chosen by its position, by a pattern or at run time")


def _branches(conditions: Iterable[exp.Expr | None], results: Iterable[exp.Expr | None], scope: Scope) -> Value:
    value = one_of(evaluate(result, scope) for result in results).through(Subtype.TRANSFORMATION, keep_fields=True)
    return one_of([value, steer(conditions, Subtype.CONDITIONAL, scope)])


def _case(node: exp.Case, scope: Scope) -> Value:
    whens = node.args["ifs"]
    results = [*(when.args.get("true") for when in whens), node.args.get("default")]
    return _branches([node.this, *(when.this for when in whens)], results, scope)


def _if(node: exp.If | exp.Nvl2, scope: Scope) -> Value:
    return _branches([node.this], [node.args.get("true"), node.args.get("false")], scope)


def _decode(node: exp.DecodeCase, scope: Scope) -> Value:
    subject, *rest = node.expressions
    default = [rest.pop()] if len(rest) % 2 else []
    return _branches([subject, *rest[::2]], [*rest[1::2], *default], scope)


def _steered(step: Subtype, *keys: str) -> Callable[[exp.Expr, Scope], Value]:
    """A handler for a node whose first argument flows, and whose named ones only steer."""

    def handle(node: exp.Expr, scope: Scope) -> Value:
        value = evaluate(node.this, scope)
        if isinstance(node, exp.Func | exp.WithinGroup | exp.Filter):
            flow = Subtype.TRANSFORMATION if isinstance(node, exp.Nullif) else Subtype.AGGREGATION
            value = value.through(flow, keep_fields=True)
        steering = steer((child for child in node.iter_expressions() if child.arg_key in keys), step, scope)
        return _with_each_field(value, steering)

    return handle


def _within_group(node: exp.WithinGroup, scope: Scope) -> Value:
    if isinstance(node.this, exp.PercentileCont | exp.PercentileDisc | exp.Mode):
        # Here the ordered column is the one whose values are returned.
        keys = [node.this, *node.expression.expressions]
        return combined(evaluate(key, scope) for key in keys).through(Subtype.AGGREGATION)
    return _steered(Subtype.SORT, "expression")(node, scope)


def _window(node: exp.Window, scope: Scope) -> Value:
    keys: list[exp.Expr | None] = []
    window: exp.Window | None = node
    for _ in range(len(scope.windows) + 1):
        if window is not None:
            keys += [*(window.args.get("partition_by") or ()), window.args.get("order"), window.args.get("spec")]
            window = scope.windows.get(window.alias.lower())
    return _with_each_field(evaluate(node.this, scope), steer(keys, Subtype.WINDOW, scope))


def _other_row(node: exp.Lag | exp.Lead | exp.NthValue, scope: Scope) -> Value:
    value = one_of(evaluate(node.args.get(key), scope) for key in ("this", "default"))
    offset = steer([node.args.get("offset")], Subtype.WINDOW, scope)
    return one_of([value.through(Subtype.TRANSFORMATION, keep_fields=True), offset])


def _struct(node: exp.Struct, scope: Scope) -> Value:
    keys = [part.this for part in node.expressions if isinstance(part, exp.PropertyEQ)]
    computed_keys = not all(isinstance(key, exp.Identifier | exp.Literal) for key in keys)
    if computed_keys or any(map(is_star, node.expressions)):
        return _operation(node, scope)
    return struct(
        (part.name, evaluate(part.expression, scope))
        if isinstance(part, exp.PropertyEQ)
        else (part.output_name, evaluate(part, scope))
        for part in node.expressions
    )


def _bracket(node: exp.Bracket, scope: Scope) -> Value:
    value = evaluate(node.this, scope)
    if value.fields and any(key.is_string for key in node.expressions):
        return value.doubted(_KEY_REMOVED)
    keys = [evaluate(key, scope) for key in node.expressions]
    return one_of([value, *keys]).through(Subtype.TRANSFORMATION, keep_fields=True)


def _comprehension(node: exp.Comprehension, scope: Scope) -> Value:
    names = [name for name in (node.expression, node.args.get("position")) if name]
    inside = replace(scope, parameters={**scope.parameters, **{n.name.lower(): CONSTANT for n in names}})
    body = _branches([node.args.get("condition")], [node.this], inside)
    return combined([evaluate(node.args.get("iterator"), scope), body])


def _exists(node: exp.Exists, scope: Scope) -> Value:
    if not isinstance(node.this, exp.Query):
        return _operation(node, scope)
    return scope.query(node.this, scope).rows


_HANDLERS: dict[type[exp.Expr], Callable[[Any, Scope], Value]] = {
    exp.Anonymous: _anonymous,
    exp.ArgMax: _steered(Subtype.SORT, "expression"),
    exp.ArgMin: _steered(Subtype.SORT, "expression"),
    exp.Bracket: _bracket,
    exp.Case: _case,
    exp.Cast: _cast,
    exp.Column: _column,
    exp.Columns: _unnamed,
    exp.Comprehension: _comprehension,
    exp.Count: _count,
    exp.CountIf: lambda node, scope: steer([node.this], Subtype.CONDITIONAL, scope),
    exp.DecodeCase: _decode,
    exp.Distinct: lambda node, scope: one_of(evaluate(part, scope) for part in node.expressions),
    exp.Dot: _dot,
    exp.DynamicIdentifier: _dynamic,
    exp.Elt: lambda node, scope: _branches([node.this], node.expressions, scope),
    exp.Exists: _exists,
    exp.Filter: _steered(Subtype.CONDITIONAL, "expression"),
    exp.Grouping: lambda node, scope: steer(node.expressions, Subtype.GROUP_BY, scope),
    exp.Operator: _operator,
    exp.HavingMax: _steered(Subtype.SORT, "expression"),
    exp.Identifier: _identifier,
    exp.If: _if,
    exp.Kwarg: lambda node, scope: evaluate(node.expression, scope),
    exp.Lag: _other_row,
    exp.Lead: _other_row,
    exp.Limit: lambda node, scope: evaluate(node.this, scope),
    exp.NextValueFor: lambda node, scope: CONSTANT,
    exp.NthValue: _other_row,
    exp.Nullif: _steered(Subtype.CONDITIONAL, "expression"),
    exp.Nvl2: _if,
    exp.Order: _steered(Subtype.SORT, "expressions"),
    exp.Parameter: _parameter,
    exp.PositionalColumn: _unnamed,
    exp.Struct: _struct,
    exp.Table: lambda node, scope: unresolved("a table is used as a value"),
    exp.TryCast: _cast,
    exp.Window: _window,
    exp.WithinGroup: _within_group,
}
