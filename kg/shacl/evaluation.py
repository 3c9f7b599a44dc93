"""Checks on chosen nodes of a graph that no store holds: a pending write, or files as they are written."""

from collections import Counter
from collections.abc import Iterator, Set

from kg.rdf.terms import Triple
from kg.shacl import formulas as f
from kg.shacl import literals
from kg.shacl.checks import Check, Hit
from kg.shacl.formulas import Formula
from kg.shacl.graphs import NOTHING, Graph, ends, follow, reach
from kg.shacl.paths import SELF, Step
from kg.shacl.scratch import Mirror, Scratch

FIRST_CAP, CAP_GROWTH = 8, 4
"""How many of a hub's stored values are tried first in the search for a witness, and how that widens."""
_FIRST_CHARACTER = {"IRI": "<", "Blank": "_", "Literal": '"'}


class Evaluator:
    def __init__(self, graph: Graph, whole: Mirror | None = None) -> None:
        """With `whole`, SPARQL constraints see all of the graph, and not just their scope."""
        self.graph = graph
        self._whole = whole

    def hits(self, check: Check, nodes: Set[str]) -> Iterator[Hit]:
        """The failures of a check at these focus nodes."""
        if check.offence:
            return self._offences(check.offence, nodes)
        failing = self.where(check.failure, nodes)
        if check.each is None or not failing:
            return map(Hit, failing)
        links = follow(self.graph, check.each, failing)
        bad = failing if check.each == SELF else self.where(check.fault, ends(links))
        return (Hit(node, value) for node, values in links.items() for value in values if value in bad)

    def where(self, formula: Formula, nodes: Set[str]) -> Set[str]:
        """Those of the nodes of which the formula holds."""
        if not nodes:
            return NOTHING
        match formula:
            case f.AtLeast():
                return self._at_least(formula, nodes)
            case f.Not(body):
                return nodes - self.where(body, nodes)
            case f.OneOf(terms):
                return terms & nodes
            case f.And(parts):
                for part in parts:
                    nodes = self.where(part, nodes)
                return nodes
            case f.Or(parts):
                rest = nodes
                for part in parts:
                    if found := self.where(part, rest):
                        rest = rest - found
                return nodes - rest
            case f.Kind(kind):
                return {node for node in nodes if node[0] == _FIRST_CHARACTER[kind]}
            case f.Datatype(datatype):
                return {n for n in nodes if literals.datatype_of(n) == datatype and literals.is_well_formed(n)}
            case f.Test(before, operand, after):
                # No test holds of a blank node. Text is passed apart, since Oxigraph rewrites "01" as "1".
                terms_ = [node for node in nodes if node[0] != "_"]
                rows = [(literals.quoted(node) if operand == "text" else node,) for node in terms_]
                return {terms_[index] for index in literals.where_true(f"{before}?a{after}", "?a", rows)}
        assert isinstance(formula, f.Offence)
        return {hit.focus for hit in self._offences(formula, nodes)}

    def _at_least(self, formula: f.AtLeast, nodes: Set[str]) -> Set[str]:
        count, path, body = formula.count, formula.path, formula.body
        found: set[str] = set()
        cap = FIRST_CAP
        while nodes:
            if isinstance(path, Step):
                links, cut = self.graph.values(path, nodes, cap)
            else:
                links, cut = follow(self.graph, path, nodes), NOTHING
            if count > 1 and max(map(len, links.values()), default=0) < count:
                links = {}
            elif count > 1:
                links = {node: values for node, values in links.items() if len(values) >= count}
            if body is f.TRUE:
                found.update(links)
            elif links and (good := self.where(body, reached := ends(links))):
                if len(good) == len(reached):
                    found.update(links)
                elif count == 1:
                    found.update([node for node, values in links.items() if not good.isdisjoint(values)])
                else:
                    found.update([n for n, values in links.items() if sum(v in good for v in values) >= count])
            nodes, cap = cut - found, cap * CAP_GROWTH
        return found

    def _offences(self, formula: f.Offence, nodes: Set[str]) -> Iterator[Hit]:
        match formula:
            case f.Pair():
                yield from self._pairs(formula, nodes)
            case f.SharedLanguage(path):
                for node, values in follow(self.graph, path, nodes).items():
                    languages = Counter(map(literals.language_of, values))
                    yield from (Hit(node) for language, count in languages.items() if language and count > 1)
            case f.Stray(allowed):
                for predicate in self.graph.predicates(nodes) - allowed:
                    for node, values in follow(self.graph, Step(predicate), nodes).items():
                        yield from (Hit(node, value, predicate) for value in values)
            case f.Select() if self._whole is not None:
                yield from self._whole.hits(formula, nodes)
            case f.Select(scope=scope):
                assert scope is not None
                passed: set[Triple] = set()
                reach(self.graph, scope, nodes, passed)
                yield from Scratch(passed).hits(formula, nodes)

    def _pairs(self, formula: f.Pair, nodes: Set[str]) -> Iterator[Hit]:
        own, other = follow(self.graph, formula.path, nodes), follow(self.graph, formula.other, nodes)
        if formula.relation in ("equals", "disjoint"):
            for node in own.keys() | other.keys():
                left, right = set(own.get(node, ())), set(other.get(node, ()))
                bad = left ^ right if formula.relation == "equals" else left & right
                yield from (Hit(node, value) for value in bad)
            return
        pairs = [(node, a, b) for node, values in own.items() for a in values for b in other.get(node, ())]
        rows = [(a, b) for _, a, b in pairs if a[0] == b[0] == '"']
        ordered = {rows[index] for index in literals.where_true(f"?a {formula.relation} ?b", "?a ?b", rows)}
        yield from (Hit(node, a) for node, a, b in pairs if (a, b) not in ordered)
