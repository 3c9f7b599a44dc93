"""From a shapes graph to checks. What cannot be compiled is named, for pySHACL to run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from kg.rdf.terms import TYPE
from kg.shacl import formulas as f
from kg.shacl import paths
from kg.shacl.checks import SH, Check, Origin, sh
from kg.shacl.components import PARAMETERS, Components, Constraint, component_of, explain
from kg.shacl.constraints import refuse_requests
from kg.shacl.formulas import Formula
from kg.shacl.literals import as_stored
from kg.shacl.paths import Path, Step
from kg.shacl.shapes import TARGETS, ShapesGraph, UnsupportedError, descendants, shorten

Hierarchy = frozenset[tuple[str, str]]
"""The data's pairs of subclass and class."""

# Rules would add to the data before it is checked, and scripts would run a team's code.
_REFUSED = tuple(map(sh, ("rule", "js", "jsFunctionName", "entailment")))
_OTHER_TERMS = """
    property path inversePath alternativePath zeroOrMorePath oneOrMorePath zeroOrOnePath flags
    ignoredProperties qualifiedValueShape qualifiedValueShapesDisjoint deactivated severity message name
    description order group defaultValue select ask prefixes declare prefix namespace parameter optional
    validator nodeValidator propertyValidator labelTemplate returnType expression filterShape nodes union
    intersection shapesGraph suggestedShapesGraph
"""
_KNOWN = PARAMETERS.union(TARGETS, map(sh, _OTHER_TERMS.split()))


@dataclass(frozen=True, slots=True)
class Program:
    checks: tuple[Check, ...]
    targets: tuple[Formula, ...]
    named_targets: frozenset[str]
    """The nodes that `sh:targetNode` names. They are focus nodes even where no triple mentions them."""
    uncompiled: dict[str, str]
    """The shapes that are left to pySHACL, each with the reason."""


@lru_cache(maxsize=32)
def compile_shapes(shapes: ShapesGraph, hierarchy: Hierarchy, for_store: bool) -> Program:
    """Raises InputError if a shape is ill-formed.

    Subclasses are worked in here, so that no query needs `rdfs:subClassOf*`. For a store, literals in the
    shapes take the form in which it returns them.
    """
    for predicate in _REFUSED:
        for owner, _ in shapes.pairs(predicate):
            raise shapes.ill_formed(owner, f"uses {predicate}, which the gate does not run")
    refuse_requests(shapes)
    return _Compiler(shapes, hierarchy, for_store).program()


def unknown_terms(shapes: ShapesGraph) -> list[str]:
    """Properties in SHACL's namespace that mean nothing, such as a misspelt `sh:mincount`."""
    return sorted({shorten(p) for _, p, _ in shapes.triples if p.startswith(f"<{SH}") and p not in _KNOWN})


def origin(shapes: ShapesGraph, line: list[str], component: str, words: str, constraint: str | None) -> Origin:
    """`line` lists the shape, followed by the shapes that contain it."""
    shape = line[0]
    path = shapes.one(shape, sh("path"))
    messages = (constraint and shapes.all(constraint, sh("message"))) or shapes.all(shape, sh("message"))
    return Origin(
        rule=shapes.rule(line),
        shape=shape,
        component=component,
        severity=shapes.one(shape, sh("severity")) or sh("Violation"),
        path=path and shapes.path(shape, path)[1],
        messages=tuple(messages),
        explanation=words,
        constraint=constraint,
    )


class _Compiler:
    def __init__(self, shapes: ShapesGraph, hierarchy: Hierarchy, for_store: bool) -> None:
        self._shapes, self._hierarchy, self._for_store = shapes, hierarchy, for_store
        self._components = Components(shapes, self._conforms, self._instance_of, self._one_of)
        self._conformance: dict[str, Formula] = {}
        self._open: set[str] = set()
        declared = [parameter for _, parameter in shapes.pairs(sh("parameter"))]
        # A copy of SHACL's own vocabulary declares the Core parameters too.
        custom = {p for parameter in declared for p in shapes.all(parameter, sh("path"))} - _KNOWN
        self._custom = custom | {sh("expression")}

    def program(self) -> Program:
        shapes = self._shapes
        checks: list[Check] = []
        targets, uncompiled = [], {}
        for shape in shapes.targeted:
            if shapes.flag(shape, sh("deactivated")):
                continue
            targets.append(self._target(shape))
            try:
                if shapes.all(shape, sh("target")):
                    raise UnsupportedError("it has a custom target")
                checks += list(self._checks([shape], targets[-1]))
            except UnsupportedError as reason:
                uncompiled[shape] = str(reason)
                self._open.clear()
        named = self._terms([node for _, node in shapes.pairs(sh("targetNode"))])
        return Program(tuple(checks), tuple(dict.fromkeys(targets)), frozenset(named), uncompiled)

    def _target(self, shape: str) -> Formula:
        shapes = self._shapes

        def iris(name: str) -> list[str]:
            return [shapes.iri(shape, sh(name), value) for value in shapes.all(shape, sh(name))]

        classes = iris("targetClass") + [shape] * (shape in shapes.class_shapes)
        return f.any_of(
            [
                self._instance_of(*classes),
                self._one_of(shapes.all(shape, sh("targetNode"))),
                *(f.some(Step(predicate)) for predicate in iris("targetSubjectsOf")),
                *(f.some(Step(predicate, inverse=True)) for predicate in iris("targetObjectsOf")),
            ]
        )

    def _checks(self, line: list[str], focus: Formula) -> Iterator[Check]:
        shapes, shape = self._shapes, line[0]
        if shape in line[1:]:
            raise UnsupportedError("it is recursive")
        path, constraints, held = self._read(shape)
        for name, value, fault, each in constraints:
            if fault is not f.FALSE:
                words, node = explain(shapes, shape, name, value), value if name == "sparql" else None
                yield Check(origin(shapes, line, component_of(name), words, node), focus, fault, each)
        for child in held:
            yield from self._checks([child, *line], f.some(paths.inverse(path), focus))

    def _conforms(self, shape: str) -> Formula:
        if shape in self._open:
            raise UnsupportedError("it is recursive")
        if shape not in self._conformance:
            self._open.add(shape)
            path, constraints, held = self._read(shape)
            faults = [c.fault for c in constraints if c.each is None]
            of_values = [c.fault for c in constraints if c.each is not None]
            of_values += [f.negation(self._conforms(child)) for child in held]
            self._conformance[shape] = f.negation(f.any_of([*faults, f.some(path, f.any_of(of_values))]))
            self._open.remove(shape)
        return self._conformance[shape]

    def _read(self, shape: str) -> tuple[Path, list[Constraint], list[str]]:
        """A shape's path, its own constraints and its property shapes."""
        shapes = self._shapes
        if shape[0] == '"':
            raise shapes.ill_formed(shape, "is a literal where a shape is needed")
        if shapes.flag(shape, sh("deactivated")):
            return paths.SELF, [], []
        if used := self._custom.intersection(shapes.about(shape)):
            raise UnsupportedError(f"it uses {shorten(min(used))}, which is beyond SHACL Core")
        held = shapes.all(shape, sh("property"))
        for child in held:
            if not shapes.all(child, sh("path")) and not shapes.flag(child, sh("deactivated")):
                raise shapes.ill_formed(shape, "has a property shape without sh:path")
        node = shapes.one(shape, sh("path"))
        path = shapes.path(shape, node)[0] if node else None
        return path or paths.SELF, list(self._components.of(shape, path)), held

    def _instance_of(self, *classes: str) -> Formula:
        return f.some(Step(TYPE), f.one_of(c for root in classes for c in descendants(root, self._hierarchy)))

    def _one_of(self, terms: list[str]) -> Formula:
        return f.one_of(self._terms(terms))

    def _terms(self, terms: list[str]) -> list[str]:
        # A blank node of the shapes is never a node of the data.
        forms = as_stored(terms) if self._for_store else {}
        return [forms.get(node, node) for node in terms if node[0] != "_"]
