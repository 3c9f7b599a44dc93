"""A dbt project as one version, and the pairing of two versions' nodes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from kg.check.statements import statements_of
from kg.check.version import Consumer, Dependant, Model, Names, Version, upstream_first
from kg.check.written import Written, words_in
from kg.model.codes import Subtype
from kg.model.grouping import reachable
from kg.model.references import DatasetReference
from kg.sources.allowlist import setting
from kg.sources.dbt.invocation import Invocation
from kg.sources.dbt.nodes import BUILT, Node, gather
from kg.sql.spelling import has_blanks, token_digest
from kg.sql.warehouse import Script, Unresolved, Warehouse, file_dataset

_PART = r'(?:"[^"\n]+"|`[^`\n]+`|\[[^\]\n]+\]|[\w$]+)'
_DOTTED = re.compile(rf"(?<![\w$]){_PART}(?:\.{_PART})+|`[^`\n]+`")
_UNQUOTED = str.maketrans("", "", '"`[]')
_STRICT = (None, "", "ignore", "fail")
"""With these values of `on_schema_change`, dbt does not alter an incremental table to fit its query."""


@dataclass
class Artifacts:
    invocation: Invocation
    written: Written | None = None
    """None for the store's version."""
    folder: PurePosixPath = field(default_factory=PurePosixPath)
    """The project's own, to which the nodes' paths are relative."""
    sql: dict[str, str] = field(default_factory=dict)
    """Each node's compiled SQL with its literals. Empty where versions are compared without them."""
    settings: dict[str, dict[str, object]] = field(default_factory=dict)
    """Each node's config. Empty in the same case."""


def paired(old: Artifacts, new: Artifacts, namespace: str) -> tuple["Project", "Project", list[str]]:
    """Both versions under the base's names, with notes on how they were lined up."""
    before, after = gather(old.invocation), gather(new.invocation)
    for artifacts, nodes in ((old, before), (new, after)) if old.written else ():
        if written := artifacts.written:
            artifacts.sql = {name: sql for name, node in nodes.items() if node.sql and (sql := written.sql(name))}
            artifacts.settings = {name: written.settings(name) for name, node in nodes.items() if node.kind in BUILT}
    moves = _other_target(before, after)
    notes = [f"{'.'.join(a)} is taken for {'.'.join(b)} of another target." for a, b in sorted(moves.items()) if a != b]
    names: dict[tuple[str, ...], DatasetReference] = {}
    for nodes, moved in ((before, {}), (after, moves)):
        for parts in (tuple(node.relation) for node in nodes.values() if node.relation):
            names.setdefault(
                parts, DatasetReference(namespace, ".".join((*moved.get(parts[:-1], parts[:-1]), parts[-1])))
            )
    # A command compiles only the nodes that it selects. An unchanged template stands for the same SQL.
    shared = {name for name in before.keys() & after.keys() if before[name].template == after[name].template}
    for own, other, artifacts, theirs in ((before, after, old, new), (after, before, new, old)):
        for name in (name for name in shared if not own[name].sql and other[name].sql):
            lent = other[name]
            own[name] = replace(own[name], sql=lent.sql, sql_digest=lent.sql_digest, literals=lent.literals)
            if name in theirs.sql:
                artifacts.sql[name] = theirs.sql[name]
    base = Project(old, before, names, namespace, None)
    return base, Project(new, after, names, namespace, base), notes


def _other_target(before: Mapping[str, Node], after: Mapping[str, Node]) -> dict[tuple[str, ...], tuple[str, ...]]:
    """The base's schema for each of the new ones. If no model keeps its schema, the two have different targets."""
    places = [
        (tuple(node.relation[:-1]), tuple(before[name].relation[:-1]), node.kind)
        for name, node in after.items()
        if node.relation and name in before and before[name].relation
    ]
    if any(new == old and kind == "model" for new, old, kind in places):
        return {}
    return {new: old for (new, old), _ in reversed(Counter((new, old) for new, old, _ in places).most_common())}


class Project(Version):
    def __init__(
        self,
        artifacts: Artifacts,
        nodes: Mapping[str, Node],
        names: Mapping[tuple[str, ...], DatasetReference],
        namespace: str,
        base: "Project | None",
    ) -> None:
        super().__init__()
        self._artifacts, self._all, self._names = artifacts, nodes, Names()
        self._warehouse = Warehouse(namespace, artifacts.invocation.adapter)
        for parts, dataset in names.items():
            self._warehouse.add(dataset, parts)
            self._names.add(parts, dataset)
        self._datasets = {
            name: file_dataset(node.file) if node.file else names[tuple(node.relation)]
            for name, node in nodes.items()
            if node.file or node.relation
        }
        self._nodes = {dataset: nodes[name] for name, dataset in self._datasets.items() if nodes[name].kind in BUILT}
        self._base, written = base, artifacts.written
        seeds = {dataset: node.id for dataset, node in self._nodes.items() if node.kind == "seed"}
        self._headers = {d: header for d, name in seeds.items() if written and (header := written.seed_columns(name))}
        self.models = {dataset: self._model(dataset, node) for dataset, node in self._nodes.items()}
        self._add_descriptions()
        listed = artifacts.invocation.catalogued(namespace).items()
        self._own = {found: tuple(table["columns"]) for parts, table in listed if (found := self._names.find(parts))}
        self._own |= self._headers
        self._stale: set[DatasetReference] = set()
        self._scripts: dict[DatasetReference, Script] = {}
        self._described: set[DatasetReference] = set()
        if base:
            self._share_catalogs(base)
            for name, node in nodes.items():
                if node.is_ephemeral and node.sql and any("field" in tag for tag in node.tags):
                    self._tag_originals(node, node.sql, DatasetReference(namespace, f"__dbt__cte__{node.name}.tagged"))
                if node.is_ephemeral and name in base._all and node.template != base._all[name].template:
                    cte = f"__dbt__cte__{node.name}".casefold()
                    self.inlined[cte] = Model(
                        DatasetReference(namespace, node.name), self._file(node.path), frozenset()
                    )

    def _tag_originals(self, node: Node, sql: str, scratch: DatasetReference) -> None:
        """An ephemeral model is no dataset, so the tag of its column goes to the column that this copies."""
        for parent in self._inputs(node):
            self.columns(parent)
        self._warehouse.add(scratch)
        for flow in self._warehouse.read(sql, database=node.database, target=scratch).flows:
            if flow.subtype is Subtype.IDENTITY and (column := flow.target_column):
                tags = (tag for tag in node.tags if tag.get("field", "").casefold() == column.casefold())
                self.tags[flow.source].update((flow.source_column, setting(tag)) for tag in tags)

    def _share_catalogs(self, base: "Project") -> None:
        """A catalog spares analysing what the change cannot touch. For the rest, the SQL tells the columns."""
        edited = {d for d, model in self.models.items() if not model.is_like(base.models.get(d))}
        edited |= base.models.keys() - self.models.keys()
        edited |= {d for d in self._own.keys() & base._own.keys() - self.models.keys() if self._own[d] != base._own[d]}
        stale = reachable(edited, lambda found: (r for d in found for r in (*self.readers[d], *base.readers[d])))
        for own, other in ((base, self), (self, base)):
            own._stale = stale
            borrowed = {d: columns for d, columns in other._own.items() if d not in stale}
            # The new catalog may be of tables that were not built again.
            outdated = {d for d in stale & self.models.keys() if own is self and self.models[d].code}
            for dataset, columns in (borrowed | own._own).items():
                if dataset in outdated:
                    continue
                own._warehouse.describe(dataset, columns)
                own._described.update([] if dataset in stale else [dataset])

    def _model(self, dataset: DatasetReference, node: Node) -> Model:
        ephemeral = sorted(n.template or "" for n in self._ancestors(node) if n.is_ephemeral)
        unseen = "it is a seed" if node.kind == "seed" else "it is written in Python" if node.is_python else None
        code = self._artifacts.sql.get(node.id, node.sql)
        is_blanked = node.id not in self._artifacts.sql and has_blanks(node.sql or "")
        adapter = self._warehouse.dialect
        hooks = [[sql and token_digest(self._unmoved(sql), adapter) for sql in part] for part in (node.pre, node.post)]
        keeps_columns = node.classification == "incremental" and (node.build or {}).get("on_schema_change") in _STRICT
        is_incremental, written = node.classification == "incremental", self._artifacts.written
        settings: dict[str, object] = {"materialization": (node.classification, node.build), "hooks": hooks}
        return Model(
            dataset,
            self._file(node.path),
            frozenset({*self._inputs(node), *self._named_in([node.sql, *node.pre, *node.post])}),
            (code,) if code else (),
            adapter,
            digest=node.sql_digest,
            wording=self._unmoved(code or ""),
            literals=(node.literals or node.sql_digest) if is_blanked else None,
            template=" ".join([node.template or "", *ephemeral]),
            settings=settings | self._artifacts.settings.get(node.id, {}),
            unseen=unseen or (None if code else "it was not compiled"),
            is_incremental=is_incremental,
            keeps_columns=keeps_columns,
            has_header=dataset in self._headers,
            may_be_altered=any(hook is None or "alter" in words_in(hook) for hook in node.post),
            branch_words=written.branch_words(node.id) if written and is_incremental else frozenset(),
            template_words=written.template_words(node.id) if written else None,
        )

    def _file(self, path: str | None) -> str | None:
        return str(self._artifacts.folder / path) if path else None

    def _unmoved(self, sql: str) -> str:
        """The SQL with each table under the base's name for it."""
        return _DOTTED.sub(lambda name: found.name if (found := self._named(name[0])) else name[0], sql)

    def _named(self, dotted: str) -> DatasetReference | None:
        parts = dotted.translate(_UNQUOTED).split(".")
        return self._names.find(parts) if len(parts) > 1 else None

    def _ancestors(self, node: Node) -> Iterator[Node]:
        """Its parents, and those of the ephemeral models among them."""

        def parents(names: set[str]) -> Iterator[str]:
            through = (self._all[name] for name in names if name in self._all)
            return (parent for n in through if n.is_ephemeral or n is node for parent in n.depends)

        return (self._all[name] for name in reachable([node.id], parents) - {node.id} if name in self._all)

    def _inputs(self, node: Node) -> list[DatasetReference]:
        return sorted({self._datasets[n.id] for n in self._ancestors(node) if n.id in self._datasets}, key=str)

    def _named_in(self, texts: Sequence[str | None]) -> Iterator[DatasetReference]:
        """The datasets that SQL names outright, without `ref` or `source`."""
        return filter(None, (self._named(name) for text in texts if text for name in set(_DOTTED.findall(text))))

    def _add_descriptions(self) -> None:
        for name, dataset in self._datasets.items():
            node = self._all[name]
            self.owners[dataset].update(node.owners)
            self.tags[dataset].update((t.get("field"), setting(t)) for t in node.tags)
        earlier = self._base._datasets if self._base else {}
        for node in (node for node in self._all.values() if node.kind == "exposure"):
            # A dashboard knows a table by its name, so it does not follow a model that gets another.
            left = {earlier[name] for name in node.depends if name in earlier} - {*self._datasets.values()}
            uses = [*self._inputs(node), *sorted(left, key=str)]
            self.consumers.append(Consumer(node.name, node.classification, node.owners, uses))

    def dependants(self) -> Iterator[Dependant]:
        written, dialect = self._artifacts.written, self._warehouse.dialect
        for label, path, name, names, stops_build, lists_all in written.mentions() if written else ():
            about = self._datasets.get(name)
            yield Dependant(label, self._file(path), (), None, about, names, lists_all, about if stops_build else None)
        for name, node in self._all.items():
            file, dataset = self._file(node.path), self._datasets.get(name)
            if node.kind in ("test", "operation"):
                about = self._datasets.get(node.attached or (node.depends[0] if len(node.depends) == 1 else ""))
                names = frozenset([node.column.casefold()] if node.column else ())
                label = f"the {'test' if node.kind == 'test' else 'hook'} {node.name}"
                yield Dependant(label, file, statements_of(self._compiled(node), dialect), dialect, about, names)
            for hook in filter(None, (*node.pre, *node.post)):
                yield Dependant("its hook", file, statements_of(hook, dialect), dialect, model=dataset)
            if written and None in node.post:
                names = words_in(" ".join(written.hooks(name, "post")))
                yield Dependant("its hook", file, about=dataset, names=names, is_certain=False)

    def _compiled(self, node: Node) -> str:
        """A test's SQL. Where it was not compiled, that of the same test in the base stands in."""
        versions = (
            v for v in (self, self._base) if v and node.id in v._all and v._all[node.id].template == node.template
        )
        return next((sql for v in versions if v._artifacts.written and (sql := v._artifacts.written.sql(node.id))), "")

    def table(self, parts: Sequence[str]) -> DatasetReference | None:
        return self._names.find(parts)

    def columns(self, dataset: DatasetReference) -> tuple[str, ...] | None:
        if dataset in self.models and dataset not in self._described:
            self.script(dataset)
        return self._warehouse.columns(dataset)

    def script(self, dataset: DatasetReference) -> Script:
        if dataset not in self._scripts:
            parents = sorted(self.models[dataset].parents - {dataset}, key=str)
            self._described.add(dataset)
            for needed in (*upstream_first(self.models, parents, self._described), dataset):
                self._scripts[needed] = self._analyse(needed, self._nodes[needed])
        return self._scripts[dataset]

    def _analyse(self, dataset: DatasetReference, node: Node) -> Script:
        warehouse = self._warehouse
        if dataset not in warehouse:
            warehouse.add(dataset)
        if not node.sql:
            return Script(unresolved=(Unresolved(self.models[dataset].unseen or "", dataset, unread=True),))
        sql = ";\n".join([*filter(None, node.pre), node.sql])
        script = warehouse.read(sql, database=node.database, target=dataset)
        if columns := script.created.get(dataset):
            if dataset in self._stale or not warehouse.columns(dataset):
                warehouse.describe(dataset, dict.fromkeys((*columns, *node.added_columns)))
            if script.unresolved and dataset in script.reads:
                script = warehouse.read(sql, database=node.database, target=dataset)
        after = ";\n".join(filter(None, node.post))
        return script + warehouse.read(after, database=node.database) if after else script
