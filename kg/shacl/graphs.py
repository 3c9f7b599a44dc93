"""Graphs that are read a step at a time, for many nodes at once: in memory, in a store, or both."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property
from itertools import chain, filterfalse
from operator import itemgetter
from typing import Protocol, TypeAlias

from kg.model.grouping import grouped, reachable
from kg.rdf.terms import Triple
from kg.shacl.paths import Chain, Choice, Path, Repeat, Step
from kg.sparql.protocol import Queryable

Links: TypeAlias = Mapping[str, Sequence[str]]
"""Nodes with their distinct values. A node without any is left out."""

_NODES_A_QUERY = 400
_FEW_TRIPLES = 50
# Oxigraph recurses into a UNION, and a long one overflows a thread's stack.
_PARTS_A_UNION = 20
NOTHING: frozenset[str] = frozenset()


class StoredBlankNodeError(Exception):
    """A walk reached a blank node in the store. SPARQL cannot ask about one."""


class Graph(Protocol):
    def values(self, step: Step, nodes: Set[str], cap: int | None = None) -> tuple[Links, Set[str]]:
        """The nodes' values, and the nodes of which only some were read because they have more than `cap`."""

    def predicates(self, nodes: Set[str]) -> set[str]:
        """Every predicate that one of the nodes has as a subject, and perhaps more."""


class MemoryGraph:
    def __init__(self, triples: Iterable[Triple]) -> None:
        forward: dict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
        further: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._backward: dict[str, dict[str, list[str]]] = {}
        for s, p, o in triples:
            links = forward[p]
            if s in links:
                further[s, p].append(o)
            else:
                links[s] = (o,)
        for (s, p), values in further.items():
            forward[p][s] = tuple(dict.fromkeys([*forward[p][s], *values]))
        self._forward = dict(forward)

    def __iter__(self) -> Iterator[Triple]:
        return ((s, p, o) for p, links in self._forward.items() for s, found in links.items() for o in found)

    @cached_property
    def nodes(self) -> set[str]:
        found: set[str] = set()
        for links in self._forward.values():
            found.update(links, *links.values())
        return found

    @cached_property
    def literals(self) -> list[str]:
        return [node for node in self.nodes if node[0] == '"']

    def among(self, triples: Iterable[Triple]) -> set[Triple]:
        """Those of some triples that it has."""
        by_link = grouped(triples, itemgetter(0, 1))
        return {
            (s, p, o)
            for (s, p), asked in by_link.items()
            for o in {o for _, _, o in asked}.intersection(self._forward.get(p, {}).get(s, ()))
        }

    def without(self, triples: Set[Triple]) -> "MemoryGraph":
        return MemoryGraph(filterfalse(triples.__contains__, self)) if triples else self

    def avoiding(self, nodes: set[str]) -> Iterator[Triple]:
        """The triples that have none of these nodes."""
        for p, links in self._forward.items():
            yield from ((s, p, o) for s in links.keys() - nodes for o in links[s] if o not in nodes)

    def links(self, step: Step) -> Links:
        forward = self._forward.get(step.predicate, {})
        if not step.inverse or not forward:
            return forward
        if step.predicate not in self._backward:
            backward = self._backward[step.predicate] = {}
            for s, values in forward.items():
                for o in values:
                    backward.setdefault(o, []).append(s)
        return self._backward[step.predicate]

    def has_links_besides(self, step: Step, nodes: set[str]) -> bool:
        forward = self._forward.get(step.predicate, {})
        return not nodes.issuperset(chain.from_iterable(forward.values()) if step.inverse else forward)

    def links_besides(self, step: Step, nodes: set[str]) -> Links:
        """The links from all other nodes."""
        return {node: values for node, values in self.links(step).items() if node not in nodes}

    def values(self, step: Step, nodes: Set[str], cap: int | None = None) -> tuple[Links, Set[str]]:
        return _only(self.links(step), nodes), NOTHING

    def predicates(self, nodes: Set[str] = NOTHING) -> set[str]:
        return set(self._forward)


class StoredGraph:
    """Queries the index and caches the answers, so the index must not change while this is in use."""

    def __init__(self, store: Queryable) -> None:
        self._store = store
        self._whole: dict[Step, dict[str, list[str]]] = {}
        self._partial: dict[Step, dict[str, list[str]]] = {}

    def mentioned(self, nodes: Set[str], *, as_subjects: bool) -> set[str]:
        """Those of the nodes that are the subject of a triple, or else its object."""
        if len(nodes) > _NODES_A_QUERY:
            # A first write can have 100,000 nodes, and a store that is nearly empty is quicker to read whole.
            rows = list(self._store.select(f"SELECT ?s ?o {{ ?s ?p ?o }} LIMIT {_FEW_TRIPLES}"))
            if len(rows) < _FEW_TRIPLES:
                return {node for row in rows if (node := str(row["s" if as_subjects else "o"])) in nodes}
        test = "FILTER EXISTS { ?n ?p ?o }" if as_subjects else "FILTER EXISTS { ?s ?p ?n }"
        queries = (f"SELECT ?n {{ VALUES ?n {{ {' '.join(chunk)} }} {test} }}" for chunk in _chunks(nodes))
        return {str(row["n"]) for query in queries for row in self._store.select(query)}

    def holding(self, triples: Iterable[Triple]) -> set[Triple]:
        """Those of the triples that are stored."""
        tables = (" ".join(chunk) for chunk in _chunks(f"({s} {p} {o})" for s, p, o in triples))
        queries = (f"SELECT * {{ VALUES (?s ?p ?o) {{ {t} }} FILTER EXISTS {{ ?s ?p ?o }} }}" for t in tables)
        return {(str(r["s"]), str(r["p"]), str(r["o"])) for q in queries for r in self._store.select(q)}

    def values(self, step: Step, nodes: Set[str], cap: int | None = None) -> tuple[Links, Set[str]]:
        whole, partial = self._whole.setdefault(step, {}), self._partial.setdefault(step, {})
        unread = [n for n in nodes if n not in whole and (cap is None or len(partial.get(n, ())) <= cap)]
        for chunk in _chunks(node for node in unread if step.inverse or node[0] != '"'):
            found, is_cut = self._read(step, chunk, cap)
            for node in chunk:
                values = found.get(node, [])
                (partial if is_cut and cap is not None and len(values) > cap else whole)[node] = values
        cut = {node for node in partial.keys() & nodes if node not in whole}
        links = {node: whole[node] for node in nodes if whole.get(node)}
        return links | {node: partial[node] for node in cut}, cut

    def predicates(self, nodes: Set[str]) -> set[str]:
        tables = (" ".join(chunk) for chunk in _chunks(node for node in nodes if node[0] != '"'))
        queries = (f"SELECT DISTINCT ?p {{ VALUES ?s {{ {table} }} ?s ?p ?o }}" for table in tables)
        return {str(row["p"]) for query in queries for row in self._store.select(query)}

    def _read(self, step: Step, nodes: list[str], cap: int | None) -> tuple[dict[str, list[str]], bool]:
        """The values, and whether each node's were limited to one more than the cap."""
        pattern = f"?v {step.predicate} {{}}" if step.inverse else f"{{}} {step.predicate} ?v"
        query = f"SELECT ?n ?v {{ VALUES ?n {{ {' '.join(nodes)} }} {pattern.format('?n')} }}"
        if cap is None:
            return self._links(query), False
        limit = cap + 2 * len(nodes)
        if len(nodes) > 1:
            found = self._links(f"{query} LIMIT {limit}")
            if sum(map(len, found.values())) < limit:
                return found, False
        # There may be a hub among them, so each node gets a limit of its own.
        parts = (f"{{ SELECT ({n} AS ?n) ?v {{ {pattern.format(n)} }} LIMIT {cap + 1} }}" for n in nodes)
        unions = (" UNION ".join(chunk) for chunk in _chunks(parts, _PARTS_A_UNION))
        return self._links(*(f"SELECT ?n ?v {{ {union} }}" for union in unions)), True

    def _links(self, *queries: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for row in (row for query in queries for row in self._store.select(query)):
            found.setdefault(str(row["n"]), []).append(str(row["v"]))
        return found


class Overlay:
    """A stored graph as a change would leave it. All of `removed` is stored, and none of `added`."""

    def __init__(self, stored: StoredGraph, added: MemoryGraph, removed: MemoryGraph, fresh: set[str]) -> None:
        self.stored, self.added, self.removed = stored, added, removed
        self.fresh = fresh
        """Nodes of the change that the store has never heard of, and need not be asked about."""

    def values(self, step: Step, nodes: Set[str], cap: int | None = None) -> tuple[Links, Set[str]]:
        own = _only(self.added.links(step), nodes)
        if nodes <= self.fresh:
            return own, NOTHING
        stored, cut = self.stored.values(step, nodes - self.fresh, cap)
        removed = self.removed.links(step)
        for node, values in stored.items():
            gone = set(removed.get(node, ()))
            if kept := [value for value in values if value not in gone]:
                own[node] = [*own.get(node, ()), *kept]
        return own, cut

    def predicates(self, nodes: Set[str]) -> set[str]:
        return self.added.predicates() | self.stored.predicates(nodes - self.fresh)


def ends(links: Links) -> set[str]:
    return set().union(*links.values())


def follow(graph: Graph, path: Path, nodes: Set[str]) -> Links:
    """All that a path reaches from each node."""
    match path:
        case Step():
            return graph.values(path, nodes)[0]
        case Chain(first, rest):
            near = follow(graph, first, nodes)
            far = follow(graph, rest, ends(near))
            found = {node: {end for via in vias for end in far.get(via, ())} for node, vias in near.items()}
        case Choice(options):
            found = {}
            for option in options:
                for node, values in follow(graph, option, nodes).items():
                    found.setdefault(node, set()).update(values)
        case Repeat(inner):
            links: dict[str, Sequence[str]] = {}
            seen, frontier = set(nodes), nodes
            while frontier:
                links.update(more := follow(graph, inner, frontier))
                frontier = ends(more) - seen
                seen |= frontier
            found = {node: reachable(links.get(node, ()), lambda near: ends(_only(links, near))) for node in nodes}
        case _:
            return {node: [node] for node in nodes}
    return {node: list(values) for node, values in found.items() if values}


def reach(graph: Graph, path: Path, nodes: Set[str], passed: set[Triple] | None = None) -> set[str]:
    """All that a path reaches from any of the nodes. `passed` collects the triples on the way."""
    if not nodes:
        return set()
    match path:
        case Step(predicate, inverse):
            links = graph.values(path, nodes)[0]
            if passed is not None:
                pairs = ((node, value) for node, values in links.items() for value in values)
                passed.update((b, predicate, a) if inverse else (a, predicate, b) for a, b in pairs)
            return ends(links)
        case Chain(first, rest):
            return reach(graph, rest, reach(graph, first, nodes, passed), passed)
        case Choice(options):
            return set().union(*(reach(graph, option, nodes, passed) for option in options))
        case Repeat(inner):
            return reachable(reach(graph, inner, nodes, passed), lambda near: reach(graph, inner, near, passed))
    return set(nodes)


def _only(links: Links, nodes: Set[str]) -> dict[str, Sequence[str]]:
    if len(links) <= len(nodes):
        if links.keys() <= nodes:
            return dict(links)
        return {node: values for node, values in links.items() if node in nodes}
    return {node: links[node] for node in nodes if node in links}


def _chunks(items: Iterable[str], size: int = _NODES_A_QUERY) -> Iterator[list[str]]:
    listed = list(items)
    if any(item[0] == "_" for item in listed):
        raise StoredBlankNodeError
    return (listed[start : start + size] for start in range(0, len(listed), size))
