"""What building a node does to the earlier contents of its relation, by its materialization and its adapter."""

from collections.abc import Mapping
from typing import Any

from kg.model.codes import Effect
from kg.model.references import DatasetReference
from kg.sources.dbt.invocation import Invocation
from kg.sources.dbt.nodes import Node
from kg.sql.dialects import dialect_named
from kg.sql.warehouse import Change

_MATERIALIZATIONS = {
    **dict.fromkeys(("table", "seed", "materialized_view", "dynamic_table", "external"), Effect.REPLACE),
    **dict.fromkeys(("incremental", "snapshot"), Effect.UPDATE),
    "view": Effect.VIEW,
}
# The warehouse's word for the main statement. PostgreSQL answers CREATE TABLE AS with SELECT.
_ANSWERS = {
    **dict.fromkeys(("SELECT", "CREATE TABLE"), Effect.REPLACE),
    **dict.fromkeys(("INSERT", "MERGE"), Effect.UPDATE),
    "CREATE VIEW": Effect.VIEW,
}
_DEFAULT_STRATEGIES = {
    **dict.fromkeys(("snowflake", "bigquery", "databricks"), "merge"),
    **dict.fromkeys(("spark", "trino"), "append"),
    "athena": "insert_overwrite",
}
_CLONE_TABLES = ("snowflake", "bigquery", "databricks", "spark")


def clones_as_view(node: Node, invocation: Invocation) -> bool:
    return node.classification == "view" or dialect_named(invocation.adapter).name not in _CLONE_TABLES


def change_of(node: Node, target: DatasetReference, invocation: Invocation) -> Change:
    """The node's own write, without its hooks and its columns."""
    outcome, dialect = invocation.outcomes.get(node.id, {}), dialect_named(invocation.adapter)
    answer = _ANSWERS.get(outcome.get("answer", ""), Effect.UNKNOWN)
    materialization = node.classification or ("incremental" if "batches" in outcome else node.kind)
    if invocation.is_clone:
        change = Change(target, _clone_effect(node, invocation, outcome))
    elif materialization == "incremental":
        change = Change(target, Effect.REPLACE) if answer is Effect.REPLACE else _incremental(node, target, invocation)
        change = change._replace(replaces_view=True)
    elif materialization == "model":
        # The materialization is not known, and a custom one may have created some other table.
        change = Change(target, answer, certain=answer is not Effect.REPLACE, removes_rows=answer is Effect.UPDATE)
    else:
        change = Change(target, _MATERIALIZATIONS.get(materialization, Effect.UNKNOWN))
    is_bound = change.effect is Effect.VIEW and not (node.build or {}).get("late_binding")
    return change._replace(follows_renames=is_bound and dialect.views_follow_renames)


def _clone_effect(node: Node, invocation: Invocation, outcome: Mapping[str, Any]) -> Effect:
    """Older stored results do not tell a clone from a no-op."""
    if "no_op" not in outcome or not invocation.adapter:
        return Effect.UNKNOWN
    if clones_as_view(node, invocation):
        return Effect.VIEW
    return Effect.REPLACE if node.classification or node.kind != "model" else Effect.UNKNOWN


def strategy_of(node: Node, invocation: Invocation) -> str:
    default = _DEFAULT_STRATEGIES.get(dialect_named(invocation.adapter).name, "delete+insert")
    return str((node.build or {}).get("strategy") or default)


def _incremental(node: Node, target: DatasetReference, invocation: Invocation) -> Change:
    build, outcome = node.build or {}, invocation.outcomes.get(node.id, {})
    if build.get("full_refresh", invocation.full_refresh):
        # A config that is not known may forbid the refresh. Whether a retry of batches repeats it is not known either.
        return Change(target, Effect.REPLACE, certain=node.build is not None and not outcome.get("resumed"))
    if node.build is None:
        return Change(target, Effect.UPDATE, removes_rows=True)
    adapter = dialect_named(invocation.adapter).name
    match strategy_of(node, invocation):
        case "append":
            removes = False
        case "merge":
            removes = bool(build.get("merge_clauses"))
        case "delete+insert":
            removes = bool(build.get("keyed"))
        case "insert_overwrite":
            if adapter == "snowflake" or (adapter in ("spark", "databricks") and not build.get("partitioned")):
                return Change(target, Effect.REPLACE)
            # Athena appends to a table that has no partitions.
            removes = adapter != "athena" or bool(build.get("partitioned"))
        case "microbatch" | "replace_where":
            removes = True
        case _:
            return Change(target, Effect.UNKNOWN)
    return Change(target, Effect.UPDATE, removes_rows=removes)


def columns_after(
    node: Node, change: Change, queried: tuple[str, ...] | None, catalogued: tuple[str, ...] | None
) -> tuple[str, ...] | None:
    """An incremental model keeps a column that its query has dropped, unless `on_schema_change` says otherwise."""
    return queried if queried and has_its_querys_columns(node, change) and None not in node.post else catalogued


def has_its_querys_columns(node: Node, change: Change) -> bool:
    in_step = (node.build or {}).get("on_schema_change") in ("sync_all_columns", "fail")
    # An incremental model that overwrites all its rows still keeps its table.
    overwrites = node.classification == "incremental" and (node.build or {}).get("strategy") == "insert_overwrite"
    anew = change.effect in (Effect.REPLACE, Effect.VIEW) and change.certain and not overwrites
    return node.kind == "model" and (anew or (in_step and node.classification == "incremental"))
