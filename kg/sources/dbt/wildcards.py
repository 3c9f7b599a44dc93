"""Resolves a `select *` over a table with unknown columns, for the columns that the model is known to have.

A model has a column if the catalog lists it, or if SQL that ran has read it. Selecting that column from the model's
query then shows where it came from, by the same rules as any other SQL.
"""

from collections.abc import Collection
from dataclasses import replace

from kg.model.references import DatasetReference
from kg.sql.dialects import DoubleQuote, dialect_named
from kg.sql.results import UNEXPANDED
from kg.sql.warehouse import Script, Unresolved, Warehouse


def has_wildcard(script: Script, target: DatasetReference) -> bool:
    return Unresolved(UNEXPANDED, target) in script.unresolved


def resolved(
    warehouse: Warehouse,
    script: Script,
    query: str,
    database: str | None,
    target: DatasetReference,
    read: Collection[str],
) -> Script:
    """`read` are the target's columns that other SQL has read."""
    listed = warehouse.columns(target)
    named = {(flow.target_column or "").casefold() for flow in script.flows if flow.target == target}
    mark = "`" if dialect_named(warehouse.dialect).double_quote is DoubleQuote.STRING else '"'
    wanted = [name for name in listed or sorted(read) if name.casefold() not in named]
    if not wanted or any(mark in name for name in wanted):
        return script
    select = ", ".join(f"{mark}{name}{mark}" for name in wanted)
    probe = warehouse.read(
        f"select {select} from (\n{query.strip().rstrip(';')}\n) q", database=database, target=target
    )
    flows = tuple(flow for flow in probe.flows if flow.target_column)
    settled = [Unresolved(UNEXPANDED, target)] if listed and not probe.unresolved else []
    unresolved = tuple(part for part in script.unresolved if part not in settled)
    return replace(script, flows=script.flows + flows, unresolved=unresolved)
