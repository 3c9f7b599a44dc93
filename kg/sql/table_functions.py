"""The rows that UNNEST, FLATTEN, file readers and other functions give in a FROM clause."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from kg.model.codes import Subtype
from kg.sql.calls import Call, is_users, path_of, rows_of
from kg.sql.expressions import arguments, evaluate, generated, steer
from kg.sql.functions import TABLE_FUNCTIONS, name_of
from kg.sql.relations import Column, Item, Relation, Wildcard, opaque
from kg.sql.scope import Scope
from kg.sql.stars import fields_as_columns
from kg.sql.values import CONSTANT, Value, combined

_READERS = ("read", "parquet_scan", "delta_scan", "iceberg_scan")
_FIXED_ROWS = ("stack", "json_tuple", "json_to_record", "jsonb_to_record")
_TSQL_TABLE_FUNCTIONS = ("string_split", "openjson", "nodes")


def called(call: exp.Expr, alias: str | None, columns: Sequence[str], scope: Scope) -> Relation:
    if isinstance(call, exp.Unnest):
        return unnested(call, alias, columns, scope)
    qualifier, call = _qualified(call)
    name, path = name_of(call), path_of(call, qualifier, scope)
    # T-SQL finds a user's table function without its schema too.
    if (qualifier or isinstance(call, exp.Anonymous)) and (
        is_users(path, scope) or (scope.session.dialect.name == "tsql" and name not in _TSQL_TABLE_FUNCTIONS)
    ):
        return rows_of(Call(path, call, _table_arguments(call, scope)), scope).renamed(columns)
    if name.startswith(_READERS) and (files := _files(call)):
        return _read(files, scope).renamed(columns)
    if name not in TABLE_FUNCTIONS:
        return opaque("a table function may read tables that the SQL does not name").renamed(columns)
    value = evaluate(call, scope).through(Subtype.TRANSFORMATION, keep_fields=True)
    if name == "explode" and scope.session.dialect.name == "snowflake":
        name = "flatten"
    if name.startswith("inline") and value.fields:
        return fields_as_columns(value).renamed(columns).with_rows(expansion(call, scope))
    declared = [part.name for part in call.find_all(exp.OpenJSONColumnDef, exp.JSONColumnDef) if part.name]
    names = columns or declared or TABLE_FUNCTIONS[name]
    items: list[Item] = list(map(Column, names, generated(call, len(names), scope)))
    if alias and not columns and len(names) < 2 and not declared:
        # A function with one column is called by its alias.
        items.append(Column(alias, value, hidden=bool(names)))
    if not names and not alias:
        items.append(Wildcard(value))
    elif not names and scope.session.dialect.name not in ("postgres", "redshift"):
        items = [Column(alias, value, hidden=True), Wildcard(value)]
    return Relation(tuple(items), expansion(call, scope))


def expansion(call: exp.Expr, scope: Scope) -> Value:
    """What decides how many rows a table function gives."""
    if name_of(call) in _FIXED_ROWS:
        return CONSTANT
    # An array that is spelled out has as many elements as are written, whatever their values.
    parts = [part.expression if isinstance(part, exp.Kwarg) else part for part in call.iter_expressions()]
    parts = [part for part in parts if not isinstance(part, exp.TableAlias | exp.Identifier)]
    is_spelled_out = all(isinstance(part, exp.Array) and not part.find(exp.Query, exp.Comprehension) for part in parts)
    return CONSTANT if is_spelled_out else steer(parts if isinstance(call, exp.Unnest) else [call], Subtype.JOIN, scope)


def _qualified(call: exp.Expr) -> tuple[list[exp.Expr], exp.Expr]:
    """The schema that stands before a table function, and the call itself."""
    if isinstance(call, exp.Dot):
        *qualifier, last = call.flatten()
        return [part for each in qualifier for part in (each.parts if isinstance(each, exp.Column) else [each])], last
    table = call.parent.args if isinstance(call.parent, exp.Table) else {}
    return [part for key in ("catalog", "db") if isinstance(part := table.get(key), exp.Expr)], call


def _table_arguments(call: exp.Expr, scope: Scope) -> list[Value]:
    """An argument may also name a table or a setting, so one that is no column gives no gap of its own."""
    return [replace(value, gaps=value.unseen) for value in arguments(call, scope)]


def unnested(node: exp.Unnest, alias: str | None, columns: Sequence[str], scope: Scope) -> Relation:
    arrays = [evaluate(a, scope).through(Subtype.TRANSFORMATION, keep_fields=True) for a in node.expressions]
    whole = arrays[0] if len(arrays) == 1 else combined(arrays)
    items: list[Item]
    if scope.session.dialect.name == "bigquery" or not columns:
        items = elements(whole, columns[0] if columns else alias, scope)
    elif len(columns) == len(arrays):
        items = list(map(Column, columns, arrays))
    elif len(arrays) == 1:
        spread = [inner for _, inner in whole.fields]
        items = list(map(Column, columns, spread if len(spread) == len(columns) else [whole] * len(columns)))
    else:
        items = [Column(name, whole.doubted("unnested arrays cannot be told apart")) for name in columns]
    if offset := node.args.get("offset"):
        name = scope.session.name(offset).stored if isinstance(offset, exp.Expr) else "ordinality"
        items.append(Column(name, combined([whole])))
    return Relation(tuple(items), expansion(node, scope))


def elements(array: Value, name: str | None, scope: Scope) -> list[Item]:
    """The element of an array under its alias, and its fields in case it is a struct."""
    if array.fields:
        return [Column(name, array, hidden=True), *fields_as_columns(array).items]
    if name and (array == CONSTANT or scope.session.dialect.name == "postgres"):
        return [Column(name, array)]
    return [Column(name, array, hidden=True), Wildcard(array)]


def _files(call: exp.Expr) -> list[str]:
    first = call.this if isinstance(call.this, exp.Expr) else next(iter(call.expressions), None)
    paths = first.expressions if isinstance(first, exp.Array) else [first]
    names = [path.name for path in paths if path and path.is_string]
    return names if len(names) == len(paths) else []


def _read(paths: list[str], scope: Scope) -> Relation:
    files = [scope.session.read(scope.session.file(path)) for path in paths]
    if len(files) == 1:
        return files[0]
    if any(file.is_closed for file in files):
        return opaque("several files are read as one", combined(file.everything() for file in files))
    value = combined(file.items[0].value for file in files)
    return Relation((Wildcard(value),), combined(file.rows for file in files))
