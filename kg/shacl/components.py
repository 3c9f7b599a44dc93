"""The constraint components of SHACL Core, each compiled to the condition under which it fails."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kg.rdf.terms import literal
from kg.shacl import formulas as f
from kg.shacl.checks import SH, sh
from kg.shacl.constraints import read_select
from kg.shacl.formulas import Formula
from kg.shacl.literals import text_of, where_true
from kg.shacl.paths import SELF, Path, Step
from kg.shacl.shapes import ShapesGraph, UnsupportedError

_KINDS: dict[str, tuple[Literal["IRI", "Blank", "Literal"], ...]] = {
    sh("IRI"): ("IRI",),
    sh("BlankNode"): ("Blank",),
    sh("Literal"): ("Literal",),
    sh("BlankNodeOrIRI"): ("Blank", "IRI"),
    sh("BlankNodeOrLiteral"): ("Blank", "Literal"),
    sh("IRIOrLiteral"): ("IRI", "Literal"),
}
_RANGES = {"minInclusive": ">=", "minExclusive": ">", "maxInclusive": "<=", "maxExclusive": "<"}
_PAIRS: dict[str, Literal["equals", "disjoint", "<", "<="]] = {
    "equals": "equals",
    "disjoint": "disjoint",
    "lessThan": "<",
    "lessThanOrEquals": "<=",
}
_COUNTS = ("minCount", "maxCount", "qualifiedMinCount", "qualifiedMaxCount")
_NEED_A_PATH = {"minCount", "maxCount", "lessThan", "lessThanOrEquals", "uniqueLang"}
_WORDS = {
    "class": "must be an instance of {}",
    "datatype": "must be a well-formed {}",
    "nodeKind": "must be of the kind {}",
    "minInclusive": "must be at least {}",
    "minExclusive": "must be more than {}",
    "maxInclusive": "must be at most {}",
    "maxExclusive": "must be less than {}",
    "minLength": "must have a length of at least {}",
    "maxLength": "must have a length of at most {}",
    "pattern": "must match {}",
    "languageIn": "must be in one of the languages {}",
    "in": "must be one of {}",
    "not": "must not fit {}",
    "node": "must fit {}",
    "and": "must fit all of {}",
    "or": "must fit one of {}",
    "xone": "must fit exactly one of {}",
    "closed": "is not allowed: the shape is closed",
    "minCount": "has too few values: it needs {}",
    "maxCount": "has too many values: it may have {}",
    "qualifiedMinCount": "has too few values that fit the qualified shape: it needs {}",
    "qualifiedMaxCount": "has too many values that fit the qualified shape: it may have {}",
    "hasValue": "must have the value {}",
    "uniqueLang": "has two values in one language",
    "equals": "must have the same values as {}",
    "disjoint": "must share no value with {}",
    "lessThan": "must be less than {}",
    "lessThanOrEquals": "must be at most {}",
    "sparql": "fails a SPARQL constraint",
}
PARAMETERS = frozenset(map(sh, _WORDS))


class Constraint(NamedTuple):
    parameter: str
    value: str
    fault: Formula
    each: Path | None
    """The path to the failing value, if the constraint is about values."""


def component_of(parameter: str) -> str:
    name = "SPARQL" if parameter == "sparql" else parameter[0].upper() + parameter[1:]
    return sh(f"{name}ConstraintComponent")


def explain(shapes: ShapesGraph, shape: str, parameter: str, value: str) -> str:
    """What a constraint asks, for shapes that have no message."""
    is_list = parameter in ("in", "languageIn", "and", "or", "xone")
    terms = shapes.members(shape, value) if is_list else [value]
    words = [text_of(t) if t[0] == '"' else "a nested shape" if t[0] == "_" else t for t in terms]
    return _WORDS[parameter].format(", ".join(words))


@dataclass(frozen=True)
class Components:
    shapes: ShapesGraph
    conforms: Callable[[str], Formula]
    """What holds of a node that conforms to a shape."""
    instance_of: Callable[[str], Formula]
    one_of: Callable[[list[str]], Formula]

    def of(self, shape: str, path: Path | None) -> Iterator[Constraint]:
        """A shape's own constraints, apart from its property shapes."""
        for predicate, values in self.shapes.about(shape).items():
            if predicate not in PARAMETERS:
                continue
            name = predicate[len(SH) + 1 : -1]
            if path is None and name in _NEED_A_PATH:
                raise self.shapes.ill_formed(shape, f"has {predicate} and no sh:path")
            for value in values:
                if (fault := self._fault_of_focus(shape, name, value, path)) is not None:
                    yield Constraint(name, value, fault, None)
                else:
                    fault = f.negation(self._demand_on_value(shape, name, value))
                    yield Constraint(name, value, fault, path or SELF)

    def _fault_of_focus(self, shape: str, name: str, value: str, path: Path | None) -> Formula | None:
        shapes, way = self.shapes, path or SELF
        if name in _COUNTS:
            count = int(shapes.scalar(shape, sh(name), value, "xsd:integer"))
            body = self._qualified(shape) if name.startswith("qualified") else f.TRUE
            if body is None:
                return f.FALSE
            if name.lower().endswith("maxcount"):
                return f.at_least(count + 1, way, body)
            return f.negation(f.at_least(count, way, body))
        if name in _PAIRS:
            return f.pair(_PAIRS[name], way, Step(shapes.iri(shape, sh(name), value)))
        if name == "hasValue":
            return f.negation(f.some(way, self.one_of([value])))
        if name == "uniqueLang":
            return f.shared_language(way) if shapes.flag(shape, sh(name)) else f.FALSE
        if name == "sparql":
            return f.FALSE if shapes.flag(value, sh("deactivated")) else read_select(shapes, value, path)
        if name == "closed":
            if not shapes.flag(shape, sh(name)):
                return f.FALSE
            if path is not None:
                raise UnsupportedError("it closes a property shape")
            own = [p for held in shapes.all(shape, sh("property")) for p in shapes.all(held, sh("path"))]
            lists = shapes.all(shape, sh("ignoredProperties"))
            ignored = [p for head in lists for p in shapes.members(shape, head)]
            return f.stray(frozenset(p for p in own + ignored if p[0] == "<"))
        return None

    def _demand_on_value(self, shape: str, name: str, value: str) -> Formula:
        shapes = self.shapes
        match name:
            case "class":
                return self.instance_of(shapes.iri(shape, sh(name), value))
            case "datatype":
                return f.datatype(shapes.iri(shape, sh(name), value))
            case "nodeKind" if value in _KINDS:
                return f.any_of(map(f.kind, _KINDS[value]))
            case "minLength" | "maxLength":
                length = int(shapes.scalar(shape, sh(name), value, "xsd:integer"))
                return f.test("STRLEN(", "text", f") {'>=' if name == 'minLength' else '<='} {length}")
            case "pattern":
                return self._pattern(shape, value)
            case "languageIn":
                tags = [shapes.scalar(shape, sh(name), t, "xsd:string") for t in shapes.members(shape, value)]
                return f.any_of(f.test("LANGMATCHES(LANG(", "value", f"), {literal(tag)})") for tag in tags)
            case "in":
                return self.one_of(shapes.members(shape, value))
            case "node":
                return self.conforms(value)
            case "not":
                return f.negation(self.conforms(value))
            case "and" | "or" | "xone":
                parts = [self.conforms(member) for member in shapes.members(shape, value)]
                return {"and": f.all_of, "or": f.any_of, "xone": _exactly_one}[name](parts)
            case _ if name in _RANGES and value[0] == '"':
                return f.test("", "value", f" {_RANGES[name]} {value}")
        raise shapes.ill_formed(shape, f"cannot have {value} for {sh(name)}")

    def _pattern(self, shape: str, value: str) -> Formula:
        written = [(sh("pattern"), value), (sh("flags"), self.shapes.one(shape, sh("flags")) or '""')]
        arguments = ", ".join(literal(self.shapes.scalar(shape, p, o, "xsd:string")) for p, o in written)
        if not where_true(f"isLiteral(REGEX(?a, {arguments}))", "?a", [('""',)]):
            raise UnsupportedError("Oxigraph cannot run its pattern")
        return f.test("REGEX(", "text", f", {arguments})")

    def _qualified(self, shape: str) -> Formula | None:
        shapes = self.shapes
        own = shapes.one(shape, sh("qualifiedValueShape"))
        if own is None:
            return None
        siblings = []
        if shapes.flag(shape, sh("qualifiedValueShapesDisjoint")):
            parents = [parent for parent, child in shapes.pairs(sh("property")) if child == shape]
            held = [child for parent in parents for child in shapes.all(parent, sh("property"))]
            siblings = [s for child in held for s in shapes.all(child, sh("qualifiedValueShape")) if s != own]
        return f.all_of([self.conforms(own), *(f.negation(self.conforms(other)) for other in siblings)])


def _exactly_one(parts: list[Formula]) -> Formula:
    return f.any_of(
        f.all_of(part if index == chosen else f.negation(part) for index, part in enumerate(parts))
        for chosen in range(len(parts))
    )
