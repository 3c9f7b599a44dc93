"""Runs SPARQL constraints on triples that are in no store."""

from collections.abc import Iterable, Iterator, Set

import pyoxigraph as ox

from kg.errors import KgError
from kg.model.grouping import grouped
from kg.rdf.terms import TYPE, Triple, literal, to_ntriples
from kg.shacl.checks import Hit
from kg.shacl.formulas import Select
from kg.shacl.graphs import MemoryGraph
from kg.shacl.literals import as_stored
from kg.shacl.paths import Step
from kg.sparql.protocol import Row

# The focus nodes sit in a named graph, where the constraint cannot see them and they may be blank.
_FOCUS = "<urn:lineage-kg:gate:focus>"
_TRIPLES_A_LOAD = 20_000


class Scratch:
    def __init__(self, triples: Iterable[Triple]) -> None:
        self._store = ox.Store()
        self._runs = 0
        self.load(triples)

    def load(self, triples: Iterable[Triple]) -> None:
        listed = list(triples)
        for start in range(0, len(listed), _TRIPLES_A_LOAD):
            self._add(to_ntriples(listed[start : start + _TRIPLES_A_LOAD]))

    def hits(self, select: Select, nodes: Set[str]) -> Iterator[Hit]:
        self._runs += 1
        mark = f"{_FOCUS} <urn:lineage-kg:gate:run:{self._runs}>"
        self._add("".join([f"{mark} {node} {_FOCUS} .\n" for node in nodes]))
        forms = as_stored(nodes)
        written = dict(grouped(nodes, lambda node: forms.get(node, node)))
        rows = self._store.query(f" GRAPH {_FOCUS} {{ {mark} ?this }} ".join(select.pieces))
        assert isinstance(rows, ox.QuerySolutions)
        variables = [variable.value for variable in rows.variables]
        for row in rows:
            hit = solution_hit(row, variables)
            yield from (hit._replace(focus=node) for node in written[hit.focus])

    def _add(self, nquads: str) -> None:
        # Loading text would rename blank nodes.
        self._store.extend(ox.parse(nquads, ox.RdfFormat.N_QUADS, lenient=True))


class Mirror:
    """Runs constraints on all of a graph, and copies only the predicates that they can read."""

    def __init__(self, graph: MemoryGraph) -> None:
        self._graph, self._scratch = graph, Scratch(())
        self._waiting = graph.predicates()

    def hits(self, select: Select, nodes: Set[str]) -> Iterator[Hit]:
        wanted = self._waiting
        if select.scope is not None:
            # What the query names counts too, so that a scope that is too narrow hides nothing here.
            query = "".join(select.pieces)
            scoped = {TYPE, *(step.predicate for step in select.steps)}
            wanted = {predicate for predicate in wanted if predicate in scoped or predicate in query}
        for predicate in wanted:
            links = self._graph.links(Step(predicate))
            self._scratch.load((s, predicate, o) for s, values in links.items() for o in values)
        self._waiting = self._waiting - wanted
        return self._scratch.hits(select, nodes)


def solution_hit(row: Row, variables: Iterable[str]) -> Hit:
    bindings = {name: str(row[name]) for name in variables if row[name] is not None}
    if bindings.get("failure") == literal(True):
        raise KgError(f"a SPARQL constraint reports that it could not check {bindings['this']}")
    path = bindings.get("path", "")
    return Hit(bindings["this"], bindings.get("value"), path if path[:1] == "<" else None, bindings)
