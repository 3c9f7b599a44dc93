"""A project's nodes, each from the best evidence at hand: the manifest, else the run results, else its events."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from kg.model.references import DatasetReference
from kg.model.times import format_time
from kg.sources.dbt import statements
from kg.sources.dbt.invocation import Invocation
from kg.sources.facts import AttemptFacts
from kg.sql.warehouse import file_dataset

BUILT = ("model", "snapshot", "seed")
TESTS = ("test", "unit_test")
_VERB = re.compile(r"(\.build)?\.(run|snapshot|seed)$")
_KINDS = (*BUILT, *TESTS, "operation", "exposure", "macro")


@dataclass(frozen=True)
class Node:
    """Field names are the keys of a stored manifest's nodes."""

    id: str
    kind: str
    name: str = ""
    path: str | None = None
    classification: str | None = None
    template: str | None = None
    database: str | None = None
    relation: list[str] = field(default_factory=list)
    file: str | None = None
    depends: list[str] = field(default_factory=list)
    sql: str | None = None
    sql_digest: str | None = None
    literals: str | None = None
    """The digest of the string literals that `sql` lacks."""
    is_python: bool = False
    pre: list[str | None] = field(default_factory=list)
    post: list[str | None] = field(default_factory=list)
    """Hooks. None stands for one that could not be rendered."""
    sent_hooks: tuple[list[str], list[str]] | None = None
    """The hooks that events show before and after the build, where `post` holds both."""
    build: Mapping[str, Any] | None = None
    """How a model is built. None where its config is not known."""
    refs: list[list[str]] = field(default_factory=list)
    """The relations that the compiled code of a Python model or a test names."""
    state_relation: list[str] = field(default_factory=list)
    """Its relation in the manifest of `--state`."""
    added_columns: list[str] = field(default_factory=list)
    unique_key: list[str] = field(default_factory=list)
    """This and the next three hold the names in a part of the config. Not all of them need be columns."""
    compared: list[str] = field(default_factory=list)
    partitioned_by: list[str] = field(default_factory=list)
    updated_at: list[str] = field(default_factory=list)
    macro_sql: str | None = None
    """`reads` or `writes`, if its template runs SQL that the compiled code does not show."""
    is_blank: bool = False
    """A project's hook that compiled to nothing."""
    hooks_write: bool = False
    """A hook that could not be rendered may write other tables than the node's own."""
    tags: list[Mapping[str, Any]] = field(default_factory=list)
    owner: list[str] = field(default_factory=list)
    contacts: list[str] = field(default_factory=list)
    """Its group's owner with addresses, or the addresses of an exposure's owner."""
    description: str = ""
    column_descriptions: list[tuple[str, str]] = field(default_factory=list)
    metric: str | None = None
    attached: str | None = None
    column: str | None = None
    erased: bool = False

    @property
    def owners(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.owner, *self.contacts]))

    @property
    def is_ephemeral(self) -> bool:
        return self.kind == "model" and self.classification == "ephemeral"

    def dataset(self, namespace: str) -> DatasetReference | None:
        if self.file:
            return file_dataset(self.file)
        return DatasetReference(namespace, ".".join(self.relation)) if self.relation else None


def kind_of(attempt: AttemptFacts) -> str:
    job_type, prefix = attempt.work.kind.lower(), attempt.task.partition(".")[0]
    ending = attempt.task.rpartition(".")[2]
    return next((kind for kind in (job_type, prefix, ending) if kind in _KINDS), "model")


def name_attempts(invocation: Invocation) -> None:
    """Older events give no `unique_id`, but their job is named database.schema.package.node, and perhaps a verb."""
    unique_ids = [*invocation.outcomes, *(invocation.manifest.body["nodes"] if invocation.manifest else ())]
    built = {name.partition(".")[2]: name for name in sorted(unique_ids) if name.partition(".")[0] in BUILT}
    for attempt in invocation.attempts:
        if attempt.task == attempt.work.name and kind_of(attempt) in BUILT:
            tail = attempt.task.split(".", 2)[-1]
            if name := built.get(tail) or built.get(_VERB.sub("", tail)):
                attempt.task = name
                attempt.external_id = attempt.work.invocation and f"{attempt.work.invocation}/{name}"


def gather(invocation: Invocation) -> dict[str, Node]:
    """In the order in which they ran, and then the rest."""
    stored = invocation.manifest.body["nodes"] if invocation.manifest else {}
    nodes = {name: Node(name, **node) for name, node in sorted(stored.items())}
    ended: dict[str, str] = {}
    for name, result in invocation.outcomes.items():
        nodes[name] = _with_result(nodes.get(name), name, result)
        ended[name] = result.get("ended_at", "~")
    for attempt in invocation.attempts:
        nodes[attempt.task] = _with_events(nodes.get(attempt.task), attempt)
        ended.setdefault(attempt.task, max((format_time(r.time) for r in attempt.work.reports), default="~"))
    return {name: nodes[name] for name in sorted(nodes, key=lambda name: (ended.get(name, "~").rstrip("Z"), name))}


def _with_result(node: Node | None, name: str, result: Mapping[str, Any]) -> Node:
    if node is None:
        relation = result.get("relation", [])
        database = relation[0] if len(relation) == 3 else None
        node = Node(name, name.partition(".")[0], relation=relation, database=database, file=result.get("file"))
    if node.sql_digest or node.erased:
        return node
    is_python = node.is_python or result.get("is_python", False)
    sql = None if is_python else result.get("sql")
    return replace(node, sql=sql, sql_digest=result.get("sql_digest"), is_python=is_python, refs=result.get("refs", []))


def _with_events(node: Node | None, attempt: AttemptFacts) -> Node:
    work = attempt.work
    node = node or Node(attempt.task, kind_of(attempt))
    if node.kind in BUILT and not node.template and len(work.outputs) == 1:
        [(output, listing)] = work.outputs.items()
        parts = output.name.split(".")
        node = replace(node, classification=listing.get("materialized"), build=listing.get("incremental"))
        if not (node.is_ephemeral or node.relation):
            node = replace(node, relation=parts, database=parts[0] if len(parts) == 3 else None)
    if node.erased or node.kind not in (*BUILT, "operation"):
        return node
    if work.query and not node.sql_digest:
        is_python = node.is_python or "def model(" in work.query
        node = replace(node, sql=None if is_python else work.query, sql_digest=work.sql_digest, is_python=is_python)
    return _with_statements(node, statements.sent(attempt.statements))


def _with_statements(node: Node, sent: list[str]) -> Node:
    if not sent:
        return node
    identifier = node.relation[-1] if node.relation else ""
    if node.kind == "operation":
        return node if node.sql else replace(node, sql=";\n".join(statements.hooks(sent, identifier)) or None)
    hooks: list[str | None] = [*statements.hooks(sent, identifier)]
    # dbt rendered these itself, so they stand in for the templates that we could not.
    if None in (*node.pre, *node.post) or not node.template:
        node = replace(node, pre=[hook for hook in node.pre if hook], post=hooks)
        node = replace(node, sent_hooks=statements.hooks_around(sent, identifier))
    if node.kind == "model" and not node.classification:
        node = replace(node, classification=statements.materialization(sent, identifier))
    if node.sql or node.is_python or node.kind == "seed":
        return node
    query = statements.model_query(sent, identifier, snapshot=node.kind == "snapshot")
    own = ";\n".join(statements.own_work(sent, identifier))
    fills = any(word in own.lower() for word in ("select", "merge"))
    return replace(node, sql=query or (own if fills else None))
