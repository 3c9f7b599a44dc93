"""A shapes graph: look-ups that refuse what SHACL's syntax rules do not allow."""

import re
from collections.abc import Iterable
from functools import cached_property

import pyoxigraph as ox

from kg.errors import InputError
from kg.model.grouping import reachable
from kg.rdf.terms import PREFIXES, TYPE, Triple, term
from kg.shacl import paths
from kg.shacl.checks import SH, SUBCLASS_OF, sh
from kg.shacl.literals import datatype_of, is_well_formed, text_of
from kg.shacl.paths import Path, Step

TARGETS = tuple(map(sh, ("targetClass", "targetNode", "targetSubjectsOf", "targetObjectsOf", "target")))
_FIRST, _REST, _NIL, _RULE = term("rdf:first"), term("rdf:rest"), term("rdf:nil"), term("lin:rule")
_WRAPPERS = ("inversePath", "zeroOrMorePath", "oneOrMorePath", "zeroOrOnePath")
_NAMESPACES = {**PREFIXES, "sh": SH}


class UnsupportedError(Exception):
    """The shape is well-formed, and only pySHACL can run it. The message says why."""


def parse_turtle(text: str, label: str) -> list[Triple]:
    """The triples, with blank nodes numbered under the label so that reports are the same on every run."""
    blanks: dict[str, str] = {}

    def name(node: object) -> str:
        written = str(node)
        return blanks.setdefault(written, f"_:{label}n{len(blanks)}") if written[0] == "_" else written

    try:
        return [(name(s), str(p), name(o)) for s, p, o, _ in ox.parse(text, ox.RdfFormat.TURTLE)]
    except SyntaxError as error:
        raise InputError(f"the shapes are not Turtle: {error.msg}") from error


def shorten(text: str) -> str:
    """N-Triples terms within a text, with the prefixes that readers know."""
    for prefix, namespace in _NAMESPACES.items():
        if namespace in text:
            text = re.sub(rf"<{re.escape(namespace)}([\w-]+)>", rf"{prefix}:\1", text)
    return text


def descendants(root: str, links: Iterable[tuple[str, str]]) -> set[str]:
    """A class and all below it, given pairs of subclass and class."""
    return reachable([root], lambda parents: (child for child, parent in links if parent in parents))


class ShapesGraph:
    def __init__(self, triples: Iterable[Triple]) -> None:
        self.triples = list(dict.fromkeys(triples))
        self._nodes: dict[str, dict[str, list[str]]] = {}
        self._pairs: dict[str, list[tuple[str, str]]] = {}
        for s, p, o in self.triples:
            self._nodes.setdefault(s, {}).setdefault(p, []).append(o)
            self._pairs.setdefault(p, []).append((s, o))

    def about(self, node: str) -> dict[str, list[str]]:
        return self._nodes.get(node, {})

    def all(self, node: str, predicate: str) -> list[str]:
        return self.about(node).get(predicate, [])

    def pairs(self, predicate: str) -> list[tuple[str, str]]:
        return self._pairs.get(predicate, [])

    def one(self, node: str, predicate: str) -> str | None:
        values = self.all(node, predicate)
        if len(values) > 1:
            raise self.ill_formed(node, f"has more than one {predicate}")
        return values[0] if values else None

    def instances(self, kind: str) -> list[str]:
        kinds = descendants(kind, self.pairs(SUBCLASS_OF))
        return [node for node, its_kind in self.pairs(TYPE) if its_kind in kinds]

    @cached_property
    def class_shapes(self) -> list[str]:
        """The shapes that are classes too, and so target their own instances."""
        classes = {*self.instances(term("rdfs:Class")), *self.instances(term("owl:Class"))}
        shapes = [*self.instances(sh("NodeShape")), *self.instances(sh("PropertyShape"))]
        shapes += [shape for shape, _ in self.pairs(sh("property"))]
        return [shape for shape in dict.fromkeys(shapes) if shape in classes]

    @cached_property
    def targeted(self) -> list[str]:
        explicit = [shape for shape, p, _ in self.triples if p in TARGETS]
        return list(dict.fromkeys([*explicit, *self.class_shapes]))

    def members(self, owner: str, head: str) -> list[str]:
        cells: dict[str, str] = {}
        while head != _NIL:
            first, rest = self.all(head, _FIRST), self.all(head, _REST)
            if head in cells or len(first) != 1 or len(rest) != 1:
                raise self.ill_formed(owner, "has a value that must be a list, written ( ... )")
            cells[head], head = first[0], rest[0]
        return list(cells.values())

    def iri(self, owner: str, predicate: str, value: str | None) -> str:
        if value is None or value[0] != "<":
            raise self.ill_formed(owner, f"needs an IRI for {predicate}")
        return value

    def scalar(self, owner: str, predicate: str, value: str, datatype: str) -> str:
        if datatype_of(value) != term(datatype) or not is_well_formed(value):
            raise self.ill_formed(owner, f"needs an {datatype} for {predicate}, not {value}")
        return text_of(value)

    def flag(self, owner: str, predicate: str) -> bool:
        value = self.one(owner, predicate)
        # The specification asks for the term `true`, so "1"^^xsd:boolean switches nothing on.
        return value is not None and self.scalar(owner, predicate, value, "xsd:boolean") == "true"

    def path(self, owner: str, node: str, above: tuple[str, ...] = ()) -> tuple[Path, str]:
        """The path, and the same as Turtle."""
        if node[0] == "<" and node != _NIL:
            return Step(node), node
        if node in above:
            raise self.ill_formed(owner, "has a path that contains itself")
        above = (*above, node)
        is_sequence = _FIRST in self.about(node)
        if head := node if is_sequence else self.one(node, sh("alternativePath")):
            parts = [self.path(owner, member, above) for member in self.members(owner, head)]
            if parts:
                found, turtle = [path for path, _ in parts], f"( {' '.join(text for _, text in parts)} )"
                if is_sequence:
                    return paths.chain(*found), turtle
                return paths.choice(*found), f"[ {sh('alternativePath')} {turtle} ]"
        for wrapper in _WRAPPERS:
            if inner := self.one(node, sh(wrapper)):
                path, turtle = self.path(owner, inner, above)
                if wrapper == "inversePath":
                    path = paths.inverse(path)
                if wrapper.endswith("MorePath"):
                    path = paths.repeat(path)
                if wrapper.startswith("zero"):
                    path = paths.choice(paths.SELF, path)
                return path, f"[ {sh(wrapper)} {turtle} ]"
        raise self.ill_formed(owner, "has a path that is no SHACL path")

    def holders(self, shape: str) -> list[str]:
        """A shape, then the shapes that hold it as a property shape, outwards."""
        line = [shape]
        while above := [s for s, o in self.pairs(sh("property")) if o == line[-1] and s not in line]:
            line.append(above[0])
        return line

    def rule(self, line: list[str]) -> str:
        """The nearest `lin:rule` among a shape and its holders, or else the nearest name."""
        codes = [text_of(code) for shape in line for code in self.all(shape, _RULE)]
        names = [re.split("[#/:]", shape[1:-1].rstrip("#/"))[-1] for shape in line if shape[0] == "<"]
        words = [word for shape in line for p in (sh("name"), term("rdfs:label")) for word in self.all(shape, p)]
        return [*codes, *names, *map(text_of, words), "unnamed-shape"][0]

    def name(self, node: str) -> str:
        """The node if it has an IRI, or else the named one that it hangs from."""
        seen, prefix = {node}, ""
        while node[0] == "_":
            above = [s for s, _, o in self.triples if o == node and s not in seen]
            if not above:
                return "a shape without a name"
            node, prefix = above[0], "a shape in "
            seen.add(node)
        return prefix + shorten(node)

    def ill_formed(self, node: str, reason: str) -> InputError:
        return InputError(f"ill-formed shapes: {self.name(node)} {shorten(reason)}")
