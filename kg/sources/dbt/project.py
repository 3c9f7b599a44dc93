"""Reads each node's SQL, upstream first, so that a model's columns are known to the models that select from it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

from kg.model.codes import Effect, Mode, RunState
from kg.model.references import DatasetReference
from kg.sources.dbt import wildcards
from kg.sources.dbt.deferral import deferred, with_deferred_hooks
from kg.sources.dbt.effects import change_of, clones_as_view, has_its_querys_columns
from kg.sources.dbt.invocation import Invocation
from kg.sources.dbt.keys import with_keys
from kg.sources.dbt.nodes import BUILT, Node, gather
from kg.sources.dbt.results import SUCCESSES
from kg.sources.dbt.routines import BuildRoutines
from kg.sources.dbt.statements import is_internal, relations_read
from kg.sql.dialects import dialect_named
from kg.sql.results import UNEXPANDED, UNLISTED
from kg.sql.splitting import is_query, joined, split
from kg.sql.warehouse import Change, Flow, Script, Unresolved, Warehouse

_TRANSACTIONAL = ("postgres", "redshift", "duckdb")
_TEMPORARY = re.compile(r"\btemp(orary)?\b|#\w", re.IGNORECASE)


def namespace_of(invocation: Invocation, nodes: Iterable[Node]) -> str:
    return invocation.namespace({node.relation[0] for node in nodes if node.relation})


class Project:
    def __init__(self, invocation: Invocation) -> None:
        self.nodes = gather(invocation)
        self.namespace = namespace_of(invocation, self.nodes.values())
        self.datasets = {name: found for name, node in self.nodes.items() if (found := node.dataset(self.namespace))}
        self.warehouse = Warehouse(self.namespace, invocation.adapter, shares_renames=False)
        self.scripts: dict[str, Script] = {}
        self._database = next((n.database for n in self.nodes.values() if n.kind == "model" and n.database), None)
        self.catalogued: dict[DatasetReference, tuple[str, ...]] = {}
        """The columns that a catalog shows this command to have left."""
        self.queried: dict[str, tuple[str, ...] | None] = {}
        """The columns of each node's query, where all are known."""
        self._invocation, self._deferred = invocation, deferred(invocation, self.nodes)
        self._incremental = {d for n, d in self.datasets.items() if self.nodes[n].classification == "incremental"}
        self._routines = BuildRoutines(invocation, self.namespace, self.nodes.values())
        self._attempted = {*invocation.outcomes, *(attempt.task for attempt in invocation.attempts)}
        self._succeeded = {name for name, result in invocation.outcomes.items() if result["status"] in SUCCESSES}
        self._succeeded |= {each.task for each in invocation.attempts if each.work.state is RunState.SUCCEEDED}
        self._learn_columns(invocation)
        for node in self._upstream_first():
            if not node.is_ephemeral and (script := self.read(node)):
                self.scripts[node.id] = script
        self._resolve_wildcards()

    def _learn_columns(self, invocation: Invocation) -> None:
        warehouse = self.warehouse
        for name, dataset in self.datasets.items():
            warehouse.add(dataset, tuple(self.nodes[name].relation))
        for name, parts in self._deferred.items():
            if parts and (elsewhere := self.referred(name)):
                warehouse.add(elsewhere, parts)
        if not invocation.manifest:
            self._learn_names()
        sources = (node for node in self.nodes.values() if node.kind == "source" and node.relation)
        by_dbt_name = {".".join([*node.relation[:-1], node.name]): self.datasets[node.id] for node in sources}
        for work in (attempt.work for attempt in invocation.attempts):
            for listed, listing in (*work.inputs.items(), *work.outputs.items()):
                dataset = by_dbt_name.get(listed.name, listed)
                # A source's name in dbt may be another table's name in the warehouse.
                if listed in warehouse and dataset != listed:
                    continue
                if listing.get("from_catalog") and (dataset in warehouse or not invocation.manifest):
                    warehouse.describe(dataset, listing["columns"])
        relations = {tuple(map(str.lower, self.nodes[name].relation)): found for name, found in self.datasets.items()}
        for folded, table in invocation.catalogued(self.namespace).items():
            if not (known := relations.get(folded)):
                known = DatasetReference(self.namespace, ".".join(table["relation"]))
                warehouse.add(known, tuple(table["relation"]))
            warehouse.describe(known, table["columns"])
            if table["fresh"]:
                self.catalogued[known] = tuple(table["columns"])

    def _learn_names(self) -> None:
        """dbt writes a relation into SQL as its manifest spells it, so that spelling goes before the dialect's."""
        known = {dataset.name.casefold() for dataset in self.datasets.values()}
        for parts in (parts for node in self.nodes.values() for parts in relations_read(node.sql or "")):
            if len(parts) == 3 and (name := ".".join(parts)).casefold() not in known:
                known.add(name.casefold())
                self.warehouse.add(DatasetReference(self.namespace, name), tuple(parts))

    def _resolve_wildcards(self) -> None:
        """Downstream first. SQL that did not succeed may have failed for the very column that it names."""
        read: dict[DatasetReference, set[str]] = defaultdict(set)
        for name, script in reversed(list(self.scripts.items())):
            if target := self.datasets.get(name):
                script = wildcards.resolved(self.warehouse, script, self.nodes[name], target, read[target])
                self.scripts[name] = script
            for flow in script.flows if name in self._succeeded else ():
                read[flow.source].update(filter(None, [flow.source_column]))

    def _upstream_first(self) -> Iterator[Node]:
        entered: set[str] = set()
        pending = [(name, False) for name in reversed(self.nodes)]
        while pending:
            name, ready = pending.pop()
            if ready:
                yield self.nodes[name]
            elif name in self.nodes and name not in entered:
                entered.add(name)
                pending += [(name, True), *((parent, False) for parent in self.nodes[name].depends)]

    def parents(self, node: Node) -> set[str]:
        """What it depends on by `ref` and `source`, and what the ephemeral models among those depend on."""
        seen, pending = set(node.depends), list(node.depends)
        while pending:
            if (parent := self.nodes.get(pending.pop())) and parent.is_ephemeral:
                pending += set(parent.depends) - seen
                seen.update(parent.depends)
        return seen

    def declared(self, node: Node) -> list[DatasetReference]:
        return list(dict.fromkeys(self.datasets[name] for name in sorted(self.parents(node)) if name in self.datasets))

    def referred(self, name: str) -> DatasetReference | None:
        """The dataset that `ref` gave for a node in this command, where that is known."""
        if name not in self._deferred:
            return self.datasets.get(name)
        return DatasetReference(self.namespace, ".".join(parts)) if (parts := self._deferred[name]) else None

    def inputs(self, node: Node) -> list[DatasetReference]:
        """What its dependencies stood for in this command."""
        if self._invocation.is_clone:
            return [DatasetReference(self.namespace, ".".join(node.state_relation))] if node.state_relation else []
        return list(dict.fromkeys(filter(None, map(self.referred, sorted(self.parents(node))))))

    def lacks(self, dataset: DatasetReference, column: str) -> bool:
        """Whether a catalog or our parse shows that the table has no such column, or field of a column."""
        known = self.catalogued.get(dataset) if dataset in self._incremental else self.warehouse.columns(dataset)
        names = {name.casefold() for name in known or ()}
        return bool(names) and names.isdisjoint((column.casefold(), column.casefold().partition(".")[0]))

    def spelled(self, dataset: DatasetReference, column: str | None) -> str | None:
        """A column of the project's YAML, as the warehouse spells it."""
        known = self.warehouse.columns(dataset) or ()
        alike = [name for name in known if column and name.lower() == column.lower()]
        return alike[0] if len(alike) == 1 else column

    def read(self, node: Node) -> Script | None:
        if node.kind not in ("model", "snapshot", "seed", "operation", "macro"):
            return None
        target = self.datasets.get(node.id)
        database = node.database or self._database
        node = with_deferred_hooks(node, self.nodes, self._deferred)
        if is_clone := self._invocation.is_clone and node.kind in BUILT:
            # A clone that is made as a view runs the node's hooks, as any view does.
            node = replace(node, sql=None)
            node = node if clones_as_view(node, self._invocation) else replace(node, pre=[], post=[])
        self.warehouse.use(self._routines.of(node))
        shared = _sharing_temporaries(node, self.warehouse.dialect)
        if node.sql:
            # A hook may fill a temporary table that the model, or a later hook, then reads.
            sql = _joined([*node.pre, node.sql, *shared])
            script = self.warehouse.read(sql, database=database, target=target)
            if target and script.unresolved and target in script.reads and target in script.created:
                # An incremental model reads itself, and its own query tells which columns it finds there.
                self._remember(node, script)
                script = self.warehouse.read(sql, database=database, target=target)
            script = self._allowing_for_older_parents(node, script, sql, database)
            self.queried[node.id] = script.created.get(target) if target else None
        else:
            script = self._hooks(node.pre, database).finished()
            if (node.kind != "seed" and not node.is_blank) or is_clone:
                # What a hook wrote there does not tell what the model did.
                why = "the model is written in Python" if node.is_python else "the SQL that ran is not in the evidence"
                why = "it was cloned from another environment" if is_clone else why
                script += Script(unresolved=(Unresolved(why, target, unread=True),))
        if target and not (node.sql and script.settles(target)) and not any(c.bare_query for c in script.changes):
            # The build has its place between the hooks, though no SQL shows it.
            flows = tuple(Flow(source, None, target, None, Mode.UNSPECIFIED) for source in self.inputs(node))
            script += Script(changes=(Change(target, Effect.UNKNOWN, 1, flows=flows, bare_query=True),))
        self._remember(node, script)
        if target and node.sql:
            script = with_keys(script, node, target, self._invocation, self.spelled)
        if not is_clone:
            script = replace(script, unresolved=(*script.unresolved, *self._of_macros(node, target)))
        after = self._hooks(node.post[len(shared) :], database)
        for dataset, columns in after.created.items():
            self.warehouse.describe(dataset, columns)
        if None in (*node.pre, *node.post):
            # A gap with no target stands for code that may have written any table.
            written = None if node.hooks_write else target
            after += Script(unresolved=(Unresolved("a hook is a template that only dbt can render", written),))
        if node.post and dialect_named(self.warehouse.dialect).name not in _TRANSACTIONAL:
            # The model's own write stands if a post-hook fails.
            script = script.finished()
        script += after
        if node.sent_hooks and (own := tuple(c._replace(statement=1) for c in script.changes if c.bare_query)):
            before, after = (self._hooks(hooks, database) for hooks in node.sent_hooks)
            script = replace(script, changes=(before.finished() + Script(changes=own) + after).changes)
        return _without_stand_ins(script, target)

    def _allowing_for_older_parents(self, node: Node, script: Script, sql: str, database: str | None) -> Script:
        """A model that this command did not build has the columns of its last build, which its code may have lost."""
        warehouse, lacks_one = self.warehouse, any(UNLISTED in part.reason for part in script.unresolved)
        unbuilt = (name for name in sorted(self.parents(node) - self._succeeded) if name in self.datasets)
        known = {
            self.datasets[n]: warehouse.columns(self.datasets[n]) for n in unbuilt if self.nodes[n].kind == "model"
        }
        if node.id not in self._attempted or not any(known.values()) or not (lacks_one or "*" in sql):
            return script
        for dataset in known:
            warehouse.describe(dataset, None)
        unsure = warehouse.read(sql, database=database, target=self.datasets.get(node.id))
        for dataset, columns in known.items():
            warehouse.describe(dataset, columns)
        if lacks_one and len(unsure.unresolved) < len(script.unresolved):
            return unsure
        has_star = any(UNEXPANDED in part.reason for part in unsure.unresolved)
        return replace(script, may_copy_all_of=tuple(known)) if has_star else script

    def _of_macros(self, node: Node, target: DatasetReference | None) -> Iterator[Unresolved]:
        """What a macro's query returned can stand in the compiled SQL as literals, or can have shaped it."""
        inlined = (parent for name in self.parents(node) if (parent := self.nodes.get(name)) and parent.is_ephemeral)
        kinds = {each.macro_sql for each in (node, *inlined)} - {None}
        if kinds and target:
            yield Unresolved("a macro ran a query that the compiled SQL does not show", target, unread=True)
        if "writes" in kinds:
            yield Unresolved("a macro ran SQL that may write, and that the compiled SQL does not show")

    def _hooks(self, hooks: Iterable[str | None], database: str | None) -> Script:
        return self.warehouse.read(sql, database=database) if (sql := _joined(hooks)) else Script()

    def _remember(self, node: Node, script: Script) -> None:
        for dataset, columns in script.created.items():
            if node.kind == "snapshot" and dataset == self.datasets.get(node.id):
                # Only a manifest tells which columns dbt adds to a snapshot.
                if self.warehouse.columns(dataset) or not node.added_columns:
                    continue
                columns += tuple(name.upper() if "".join(columns).isupper() else name for name in node.added_columns)
            elif dataset == self.datasets.get(node.id) and self._keeps_columns(node, dataset):
                queried = {name.casefold() for name in columns}
                columns += tuple(n for n in self.warehouse.columns(dataset) or () if n.casefold() not in queried)
            self.warehouse.describe(dataset, dict.fromkeys(columns))

    def _keeps_columns(self, node: Node, table: DatasetReference) -> bool:
        """Whether a column that the query has dropped stays in the table, where a `*` still finds its old values."""
        change = change_of(node, table, self._invocation)
        return node.classification == "incremental" and not has_its_querys_columns(node, change)


def _joined(statements: Iterable[str | None]) -> str:
    return joined(sql for sql in statements if sql and sql.strip())


def _sharing_temporaries(node: Node, dialect: str | None) -> list[str | None]:
    """The post-hooks to read in one script with the model. A bare query among them would be taken for the model's."""
    rules = dialect_named(dialect)
    if not (node.sql and node.post and _TEMPORARY.search(_joined(node.pre))):
        return []
    return list(takewhile(lambda hook: not any(map(is_query, split(hook or "", rules))), node.post))


def _without_stand_ins(script: Script, target: DatasetReference | None) -> Script:
    """dbt's `__dbt_tmp` tables are no datasets. One that SQL reads and does not fill hides what fed it."""
    if not any(is_internal(dataset.name) for dataset in (*script.reads, *script.writes)):
        return script
    return replace(
        script,
        flows=tuple(flow for flow in script.flows if not is_internal(f"{flow.source.name} {flow.target.name}")),
        reads=tuple(dataset for dataset in script.reads if not is_internal(dataset.name)),
        writes=tuple(dataset for dataset in script.writes if not is_internal(dataset.name)),
        changes=tuple(
            change
            for change in script.changes
            if not any(is_internal(dataset.name) for dataset in (change.dataset, change.renamed_from) if dataset)
        ),
        unresolved=(
            *(part for part in script.unresolved if not (part.target and is_internal(part.target.name))),
            Unresolved("the rows came through a table of dbt's own, whose filling is not seen", target, unread=True),
        ),
    )
