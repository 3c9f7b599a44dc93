"""The edges of the SQL that dbt wraps around a model's query, when it merges the rows into an existing table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from kg.model.codes import Effect, Mode, Subtype
from kg.model.references import DatasetReference
from kg.sources.dbt.effects import change_of, strategy_of
from kg.sources.dbt.invocation import Invocation
from kg.sources.dbt.nodes import Node
from kg.sql.warehouse import Flow, Script

ALL_COLUMNS = "*"
_Spelling = Callable[[DatasetReference, str], str | None]


def with_keys(script: Script, node: Node, target: DatasetReference, invocation: Invocation, spell: _Spelling) -> Script:
    """What fills a key decides which earlier rows stay. A snapshot also makes columns of its own from it."""
    if not (own := next((change for change in script.changes if change.bare_query), None)):
        return script
    flows = [
        Flow(flow.source, flow.source_column, target, None, Mode.INDIRECT, Subtype.JOIN, False)
        for flow in _into(_deciding(node, target, invocation), own.flows)
    ]
    if node.kind == "snapshot" and node.added_columns:
        flows += _bookkeeping(node, own.flows, [spell(target, name) for name in node.added_columns[:4]])
    if not flows:
        return script
    changes = (c._replace(flows=tuple(dict.fromkeys([*c.flows, *flows]))) if c is own else c for c in script.changes)
    return replace(script, flows=tuple(dict.fromkeys([*script.flows, *flows])), changes=tuple(changes))


def _deciding(node: Node, target: DatasetReference, invocation: Invocation) -> list[str]:
    if node.kind == "snapshot":
        return [*node.unique_key, *node.compared, *node.updated_at]
    if node.classification != "incremental" or change_of(node, target, invocation).effect is Effect.REPLACE:
        return []
    match strategy_of(node, invocation):
        case "append":
            return []
        case "insert_overwrite":
            return node.partitioned_by
        case _:
            return [*node.unique_key, *node.compared]


def _into(columns: Sequence[str], flows: Sequence[Flow]) -> Iterator[Flow]:
    wanted = {name.casefold() for name in columns}
    named = (flow for flow in flows if flow.source_column and flow.target_column)
    return (flow for flow in named if wanted & {ALL_COLUMNS, str(flow.target_column).casefold()})


def _bookkeeping(node: Node, flows: Sequence[Flow], names: Sequence[str | None]) -> Iterator[Flow]:
    """A snapshot's id is a digest of the key and the time. Its three other columns hold that time."""
    identifier, *times = names
    for flow in _into([*node.unique_key, *node.updated_at], flows):
        subtype = Subtype.TRANSFORMATION if flow.subtype is Subtype.IDENTITY else flow.subtype
        yield flow._replace(target_column=identifier, subtype=subtype, masking=True)
    for flow in _into(node.updated_at, flows):
        yield from (flow._replace(target_column=name) for name in times)
