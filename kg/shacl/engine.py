"""One shapes graph, checked against a store, a pending write, or triples in memory."""

from collections.abc import Callable, Iterable, Iterator, Set
from functools import cache

from kg.rdf.terms import Triple
from kg.shacl import writes
from kg.shacl.checks import SUBCLASS_OF, Check, Outcome
from kg.shacl.compiler import Hierarchy, Program, compile_shapes
from kg.shacl.evaluation import Evaluator
from kg.shacl.formulas import FALSE, UNSCOPED
from kg.shacl.graphs import MemoryGraph, Overlay, StoredBlankNodeError, StoredGraph
from kg.shacl.paths import Step
from kg.shacl.scratch import Mirror
from kg.shacl.shapes import ShapesGraph
from kg.shacl.survey import Survey
from kg.sparql.protocol import Queryable, UnreliableQueryError


def stored_triples(store: Queryable) -> Iterator[Triple]:
    for triple in store.construct("CONSTRUCT { ?s ?p ?o } WHERE { ?s ?p ?o }"):
        yield str(triple.subject), str(triple.predicate), str(triple.object)


class Engine:
    """Each shapes graph is enforced in full, so a later one cannot switch off a shape of an earlier one."""

    def __init__(self, *layers: ShapesGraph, compiled: bool = True) -> None:
        self.layers = layers
        self._compiled = compiled

    def programs(self, hierarchy: Hierarchy = frozenset(), for_store: bool = True) -> list[Program]:
        return [compile_shapes(shapes, hierarchy, for_store) for shapes in self.layers]

    def on_store(self, store: Queryable) -> tuple[list[Outcome], bool]:
        """The results, and whether any shape found a target."""
        hierarchy = _stored_hierarchy(store)
        if any(child[0] == "_" for child, _ in hierarchy):
            # No query can name a class that is a blank node.
            return self._on_copy(store)
        programs = self.programs(hierarchy)
        survey = Survey(store)
        try:
            outcomes = [outcome for check in self._checks(programs) for outcome in survey.outcomes(check)]
        except UnreliableQueryError:
            return self._on_copy(store)
        outcomes += self._left_to_pyshacl(programs, stored_triples(store))
        return outcomes, bool(outcomes) or self.has_targets(store)

    def has_targets(self, store: Queryable) -> bool:
        survey, programs = Survey(store), self.programs(_stored_hierarchy(store))
        return any(survey.pruned(target) is not FALSE for program in programs for target in program.targets)

    def _on_copy(self, store: Queryable) -> tuple[list[Outcome], bool]:
        outcomes, focus = self.on_memory(MemoryGraph(stored_triples(store)), for_store=True)
        return outcomes, bool(focus)

    def on_memory(self, graph: MemoryGraph, for_store: bool = False) -> tuple[list[Outcome], Set[str]]:
        """The results, and the focus nodes. Literals are taken as they are written."""
        subclasses = graph.links(Step(SUBCLASS_OF)).items()
        programs = self.programs(frozenset((s, o) for s, values in subclasses for o in values), for_store)
        evaluator = Evaluator(graph, Mirror(graph))
        nodes = graph.nodes.union(*(program.named_targets for program in programs))
        focus = cache(lambda target: evaluator.where(target, nodes))
        outcomes = [c.outcome(hit) for c in self._checks(programs) for hit in evaluator.hits(c, focus(c.focus))]
        outcomes += self._left_to_pyshacl(programs, graph)
        return outcomes, set().union(*(focus(target) for program in programs for target in program.targets))

    def on_write(self, store: Queryable, graph: Overlay) -> list[Outcome] | None:
        """The results that the write causes, or None if the whole graph must be validated."""
        programs = self.programs(_stored_hierarchy(store))
        checks = self._checks(programs)
        if SUBCLASS_OF in graph.added.predicates() | graph.removed.predicates() or not self._is_local(programs):
            return None
        write = writes.Write(graph, frozenset().union(*(program.named_targets for program in programs)))
        try:
            return [check.outcome(hit) for check, hit in write.hits(checks)]
        except (StoredBlankNodeError, UnreliableQueryError):
            return None

    def on_nodes(self, store: Queryable, nodes_of: Callable[[Check], Set[str] | None]) -> list[Outcome] | None:
        """The results of each check at some stored nodes, or for None at all. None if the whole must be validated."""
        programs = self.programs(_stored_hierarchy(store))
        if not self._is_local(programs):
            return None
        evaluator, survey = Evaluator(StoredGraph(store)), Survey(store)

        def outcomes(check: Check) -> Iterable[Outcome]:
            if (nodes := nodes_of(check)) is None:
                return survey.outcomes(check)
            return map(check.outcome, evaluator.hits(check, evaluator.where(check.focus, nodes))) if nodes else ()

        try:
            return [outcome for check in self._checks(programs) for outcome in outcomes(check)]
        except (StoredBlankNodeError, UnreliableQueryError):
            return None

    def _is_local(self, programs: list[Program]) -> bool:
        """Whether every check says which part of the graph it reads."""
        uncompiled = any(map(self._uncompiled, self.layers, programs))
        return not uncompiled and all(UNSCOPED not in check.failure.steps for check in self._checks(programs))

    def _checks(self, programs: list[Program]) -> Iterable[Check]:
        if not self._compiled:
            return ()
        if len(programs) == 1:
            return programs[0].checks
        return dict.fromkeys(check for program in programs for check in program.checks)

    def _uncompiled(self, shapes: ShapesGraph, program: Program) -> list[str]:
        return list(program.uncompiled) if self._compiled else shapes.targeted

    def _left_to_pyshacl(self, programs: list[Program], triples: Iterable[Triple]) -> list[Outcome]:
        chosen = list(map(self._uncompiled, self.layers, programs))
        if not any(chosen):
            return []
        from kg.shacl import reference

        data = reference.to_graph(triples)
        runs = (reference.run(shapes, some, data) for shapes, some in zip(self.layers, chosen, strict=True) if some)
        return [outcome for outcomes in runs for outcome in outcomes]


def _stored_hierarchy(store: Queryable) -> Hierarchy:
    return frozenset((str(row["s"]), str(row["o"])) for row in store.select(f"SELECT * {{ ?s {SUBCLASS_OF} ?o }}"))
