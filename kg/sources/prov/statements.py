"""A document's triples, with a note of those that were understood."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import pyoxigraph as ox

from kg.model.text import Text
from kg.rdf.catalogs import standard
from kg.rdf.terms import PREFIXES, TYPE, Triple

PROV, DCAT = f"<{PREFIXES['prov']}", f"<{PREFIXES['dcat']}"


def is_literal(node: str) -> bool:
    return node[0] == '"'


def text_of(literal: str) -> Text:
    [quad] = ox.parse(f"<urn:s> <urn:p> {literal} .", ox.RdfFormat.N_TRIPLES)
    assert isinstance(quad.object, ox.Literal)
    return Text(quad.object.value, quad.object.language or "")


class Statements:
    """Properties and classes are given as prefixed names, and nodes in N-Triples syntax."""

    def __init__(self, triples: Iterable[Triple]) -> None:
        self.triples = set(triples)
        self.understood: set[Triple] = set()
        self._values: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for s, p, o in self.triples:
            self._values[p].setdefault(s, []).append(o)

    def having(self, *properties: str) -> list[Triple]:
        """The triples with one of these properties. This does not count as understanding them."""
        return [(s, p, o) for p in map(standard, properties) for s, found in self._values[p].items() for o in found]

    def peek(self, subject: str, *properties: str) -> list[Triple]:
        """The same, of one subject."""
        return [(subject, p, o) for p in map(standard, properties) for o in self._values[p].get(subject, ())]

    def is_a(self, subject: str, *classes: str) -> bool:
        return any((subject, TYPE, standard(name)) in self.triples for name in classes)

    def take(self, subject: str, *properties: str) -> list[str]:
        """The values of these properties, which now count as understood."""
        found = self.peek(subject, *properties)
        self.understood.update(found)
        return sorted({o for _, _, o in found})

    def texts(self, subject: str, *properties: str) -> list[Text]:
        """The same, for literals alone."""
        found = [triple for triple in self.peek(subject, *properties) if is_literal(triple[2])]
        self.understood.update(found)
        return sorted({text_of(o) for _, _, o in found})

    def passed_over(self) -> Counter[str]:
        """The statements that nothing rests on, counted by property, or by class for the classes of PROV and DCAT."""
        used = {node for s, _, o in self.understood for node in (s, o)}
        return Counter(
            o if p == TYPE and o.startswith((PROV, DCAT)) else p
            for s, p, o in self.triples - self.understood
            if not (p == TYPE and s in used)
        )
