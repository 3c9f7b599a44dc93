"""Resolves a `select *` over a table with unknown columns, for the columns that the model is known to have.

A model has a column if the catalog lists it, or if SQL that ran has read it. Selecting that column from the model's
query then shows where it came from, by the same rules as any other SQL.
"""

from collections.abc import Set
from dataclasses import replace

from kg.model.references import DatasetReference
from kg.sources.dbt.nodes import Node
from kg.sql.dialects import DoubleQuote, dialect_named
from kg.sql.results import UNEXPANDED
from kg.sql.warehouse import Script, Unresolved, Warehouse


def resolved(warehouse: Warehouse, script: Script, node: Node, target: DatasetReference, read: Set[str]) -> Script:
    """`read` are the target's columns that other SQL has read."""
    wildcard = Unresolved(UNEXPANDED, target)
    # A snapshot or a hook may add columns that the query does not have.
    exact = node.kind == "model" and all(hook and "alter" not in hook.lower() for hook in node.post)
    if not (node.sql and exact and wildcard in script.unresolved):
        return script
    listed = warehouse.columns(target)
    named = {(flow.target_column or "").casefold() for flow in script.flows if flow.target == target}
    mark = "`" if dialect_named(warehouse.dialect).double_quote is DoubleQuote.STRING else '"'
    wanted = [name for name in listed or sorted(read) if name.casefold() not in named]
    if not wanted or any(mark in name for name in wanted):
        return script
    select = ", ".join(f"{mark}{name}{mark}" for name in wanted)
    query = node.sql.strip().rstrip(";")
    probe = warehouse.read(f"select {select} from (\n{query}\n) q", database=node.database, target=target)
    flows = tuple(flow for flow in probe.flows if flow.target_column)
    settled = [wildcard] if listed and not probe.unresolved else []
    unresolved = tuple(part for part in script.unresolved if part not in settled)
    return replace(script, flows=script.flows + flows, unresolved=unresolved)
