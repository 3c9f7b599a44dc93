"""Under `--defer`, a `ref` may stand for another environment's relation. Only compiled code shows which."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from kg.sources.dbt.invocation import Invocation
from kg.sources.dbt.nodes import BUILT, Node
from kg.sources.dbt.results import SUCCESSES
from kg.sources.dbt.statements import relations_read

Parts = tuple[str, ...]


def _folded(parts: Parts | list[str]) -> Parts:
    return tuple(part.casefold() for part in parts)


def deferred(invocation: Invocation, nodes: Mapping[str, Node]) -> dict[str, Parts | None]:
    """The nodes for which `ref` did not give their own relation, each with the one that it gave. None: not known."""
    if not invocation.has_option("defer"):
        return {}
    built = {name for name, result in invocation.outcomes.items() if result["status"] in SUCCESSES}
    open_nodes = {name: n for name, n in nodes.items() if n.kind in BUILT and n.relation and name not in built}
    own = {_folded(node.relation) for node in nodes.values()}
    seen: dict[str, set[Parts]] = defaultdict(set)
    for node in nodes.values():
        names = {tuple(parts) for parts in (*node.refs, *relations_read(node.sql or "")) if len(parts) > 1}
        foreign = {parts for parts in names if _folded(parts) not in own}
        parents = [open_nodes[name] for name in node.depends if name in open_nodes]
        for parent in parents:
            if _folded(parent.relation) in map(_folded, names):
                seen[parent.id].add(tuple(parent.relation))
            else:
                aliases = _folded((parent.relation[-1], parent.name))
                alike = {parts for parts in foreign if parts[-1].casefold() in aliases}
                # A Python model's names all come from `ref`, so a lone one fits whatever its alias is.
                seen[parent.id] |= alike or (foreign if node.is_python and len(parents) == 1 else set())
    found: dict[str, Parts | None] = {}
    for name, node in open_nodes.items():
        if not seen[name] and node.state_relation and invocation.has_option("favor_state"):
            seen[name] = {tuple(node.relation if name in invocation.outcomes else node.state_relation)}
        if seen[name] != {tuple(node.relation)}:
            found[name] = next(iter(seen[name])) if len(seen[name]) == 1 else None
    return found


def with_deferred_hooks(node: Node, nodes: Mapping[str, Node], elsewhere: Mapping[str, Parts | None]) -> Node:
    """Stored hooks have each `ref` rendered as this environment's relation."""

    def rendered(hook: str | None) -> str | None:
        for parent in (name for name in node.depends if name in elsewhere):
            spelled = r"\.".join(rf'(["`]?){re.escape(part)}["`]?' for part in nodes[parent].relation)
            pattern = re.compile(rf'(?<![\w."`]){spelled}(?![\w"`])')
            if hook and (match := pattern.search(hook)):
                parts, quote = elsewhere[parent], match[1]
                name = ".".join(quote + part + quote for part in parts or ())
                hook = pattern.sub(name.replace("\\", r"\\"), hook) if name else None
        return hook

    return replace(node, pre=list(map(rendered, node.pre)), post=list(map(rendered, node.post)))
