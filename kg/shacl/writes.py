"""Which focus nodes a write can make fail, worked out from the checks' own paths.

A node that is new to the store is checked in full. A stored node is checked only if some part of a check
turns, at that node, the way that leads to failure. So the walk stops at a hub that merely gains one more
witness, and a write costs the same however much history stands behind it.
"""

from collections.abc import Iterable, Iterator, Set

from kg.rdf.terms import TYPE
from kg.shacl import joins, paths, witnesses
from kg.shacl.checks import Check, Hit
from kg.shacl.evaluation import Evaluator
from kg.shacl.formulas import ANY_STEP, And, AtLeast, Formula, Not, OneOf, Or, Pair, Select, SharedLanguage
from kg.shacl.graphs import (
    NOTHING,
    Links,
    MemoryGraph,
    Overlay,
    StoredBlankNodeError,
    StoredGraph,
    ends,
    reach,
)
from kg.shacl.literals import as_stored
from kg.shacl.paths import Chain, Choice, Path, Repeat, Step
from kg.sparql.protocol import Queryable


def net_change(added: MemoryGraph, removed: MemoryGraph) -> tuple[MemoryGraph, MemoryGraph]:
    """The change with its literals as they would be stored. A triple in both parts stays."""
    if forms := as_stored([*added.literals, *removed.literals]):
        added, removed = (MemoryGraph((s, p, forms.get(o, o)) for s, p, o in part) for part in (added, removed))
    return added, removed.without(added.among(removed))


def overlay(store: Queryable, added: MemoryGraph, removed: MemoryGraph, undescribed: Set[str] = NOTHING) -> Overlay:
    """Drops what would change nothing: a batch repeats the datasets and software that it refers to."""
    if any(node[0] == "_" for node in removed.nodes):
        raise StoredBlankNodeError
    stored = StoredGraph(store)
    # A node that the write gives no type is nearly always stored. To take a new one for stored costs only time.
    fresh = {node for node in added.links(Step(TYPE)) if node[0] == "<"}
    fresh -= stored.mentioned(fresh.difference(undescribed), as_subjects=True)
    fresh -= stored.mentioned(fresh, as_subjects=False)
    fresh.update(node for node in added.nodes if node[0] == "_")
    held = stored.holding([*added.avoiding(fresh), *removed])
    return Overlay(stored, added.without(added.among(held)), MemoryGraph(removed.among(held)), fresh)


class Write:
    def __init__(self, graph: Overlay, named_targets: Set[str]) -> None:
        self._graph = graph
        self._after, self._before = Evaluator(graph), Evaluator(graph.stored)
        self._named = named_targets
        self._turned: dict[tuple[Formula, bool], Set[str]] = {}
        self._entering: dict[Formula, Set[str]] = {}
        changed = graph.added.predicates() | graph.removed.predicates()
        steps = (Step(predicate, inverse) for predicate in changed for inverse in (False, True))
        self._changes = {
            (step, gained): part
            for step in steps
            for gained, part in ((True, graph.added), (False, graph.removed))
            if part.has_links_besides(step, graph.fresh)
        }
        self._steps = {ANY_STEP, *(step for step, _ in self._changes)}
        self._links: dict[tuple[Step, bool], Links] = {}

    def hits(self, checks: Iterable[Check]) -> Iterator[tuple[Check, Hit]]:
        for check in checks:
            nodes = self._new_focus(check.focus)
            if (select := check.select) and select.witness:
                touched = self._touched(select.witness.scope)
                stated = witnesses.links_in_doubt(self._graph, select.witness, nodes, touched)
                focus = self._after.where(check.focus, {node for node, _ in stated})
                found = witnesses.unbacked(self._graph, select, {c for c in stated if c[0] in focus})
            else:
                if suspects := self._may_turn(check.failure, True):
                    suspects = self._after.where(check.focus, suspects)
                    nodes = nodes | (self._screen(select, suspects - nodes) if select else suspects)
                if not nodes:
                    continue
                found = self._after.hits(check, nodes)
            yield from ((check, hit) for hit in found)

    def _screen(self, select: Select, nodes: Set[str]) -> Set[str]:
        """The nodes whose scope the write touches, and must be read in full."""
        if not nodes or select.join is None or select.scope is None:
            return nodes
        retested = nodes & self._touched(select.scope, select.join.tested)
        return retested | joins.with_new_solution(self._graph, select, select.join, nodes - retested)

    def _new_focus(self, focus: Formula) -> Set[str]:
        if focus not in self._entering:
            candidates = self._graph.fresh & self._may_hold(focus) | self._named
            self._entering[focus] = self._after.where(focus, candidates) | self._turns(focus, True)
        return self._entering[focus]

    def _may_hold(self, formula: Formula) -> Set[str]:
        """A superset of the fresh nodes of which the formula holds. All their triples are in the write."""
        match formula:
            case Or(parts):
                return NOTHING.union(*map(self._may_hold, parts))
            case AtLeast(count, Step() as step, OneOf(terms)) if count:
                holders = self._graph.added.links(step.reversed())
                return NOTHING.union(*(holders.get(term, ()) for term in terms))
            case AtLeast(count, Step() as step, _) if count:
                return self._graph.added.links(step).keys()
        return self._graph.fresh

    def _turns(self, formula: Formula, to: bool) -> Set[str]:
        """The stored nodes at which the write makes the formula true, or false."""
        if isinstance(formula, Not):
            return self._turns(formula.body, not to)
        if self._steps.isdisjoint(formula.steps):
            return NOTHING
        if (formula, to) not in self._turned:
            nodes = self._may_turn(formula, to)
            # Truth is asked first: one witness settles it, while falsehood takes a look at every value.
            true, false = (self._after, self._before) if to else (self._before, self._after)
            nodes = true.where(formula, nodes)
            self._turned[formula, to] = nodes - false.where(formula, nodes)
        return self._turned[formula, to]

    def _may_turn(self, formula: Formula, to: bool) -> Set[str]:
        """A superset of the nodes at which the write changes the formula's value."""
        if self._steps.isdisjoint(formula.steps):
            return NOTHING
        match formula:
            case Not(body):
                return self._may_turn(body, not to)
            case And(parts) | Or(parts):
                return NOTHING.union(*(self._turns(part, to) for part in parts))
            case AtLeast(_, path, body):
                behind = reach(self._graph.stored, paths.inverse(path), self._turns(body, to))
                if not isinstance(path, Step):
                    return behind | self._touched(path)
                links = self._changed(path, to)
                counted = (self._after if to else self._before).where(body, ends(links))
                return behind.union(node for node, values in links.items() if not counted.isdisjoint(values))
            case Pair(_, path, other):
                return self._touched(path) | self._touched(other)
            case SharedLanguage(scope) | Select(scope=scope):
                assert scope is not None
                return self._touched(scope)
        return {node for step, gained in self._changes if not step.inverse for node in self._changed(step, gained)}

    def _touched(self, path: Path, only: Set[str] | None = None) -> set[str]:
        """The stored nodes from which the path runs into a changed triple, with `only` these predicates."""
        match path:
            case Step(predicate) if only is None or predicate in only:
                return {*self._changed(path, True), *self._changed(path, False)}
            case Chain(first, rest):
                behind = reach(self._graph.stored, paths.inverse(first), self._touched(rest, only))
                return self._touched(first, only) | behind
            case Choice(options):
                return set().union(*(self._touched(option, only) for option in options))
            case Repeat(inner):
                nodes = self._touched(inner, only)
                return nodes | reach(self._graph.stored, paths.inverse(path), nodes)
        return set()

    def _changed(self, step: Step, gained: bool) -> Links:
        """The links of stored nodes that the write adds, or removes. No check follows most steps backwards."""
        if (key := (step, gained)) not in self._links:
            self._links[key] = self._changes[key].links_besides(step, self._graph.fresh) if key in self._changes else {}
        return self._links[key]
