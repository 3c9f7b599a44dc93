"""One constraint of one shape, ready to run, and what it reports."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kg.rdf.terms import PREFIXES, literal
from kg.shacl.formulas import Formula, Offence, Select, some
from kg.shacl.literals import quoted, text_of
from kg.shacl.paths import Path

SH = "http://www.w3.org/ns/shacl#"
SUBCLASS_OF = f"<{PREFIXES['rdfs']}subClassOf>"
_PLACEHOLDER = re.compile(r"\{[?$](\w+)\}")


def sh(name: str) -> str:
    return f"<{SH}{name}>"


_ITEMISING = {
    sh(f"{name}ConstraintComponent")
    for name in ("Equals", "Disjoint", "LessThan", "LessThanOrEquals", "UniqueLang", "Closed", "SPARQL")
}


class Hit(NamedTuple):
    """One failure of a check. Terms are N-Triples text."""

    focus: str
    value: str | None = None
    path: str | None = None
    bindings: Mapping[str, str] | None = None
    """The solution of a SPARQL constraint, which its message may quote."""


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a constraint stands in the shapes, and what it has to say."""

    rule: str
    shape: str
    component: str
    severity: str
    path: str | None
    """As Turtle."""
    messages: tuple[str, ...]
    explanation: str
    """The message to use if the shape has none."""
    constraint: str | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    """A SHACL validation result."""

    origin: Origin
    focus: str
    value: str | None
    path: str | None
    messages: tuple[str, ...]


@dataclass(frozen=True)
class Check:
    origin: Origin
    focus: Formula
    """Which nodes are checked."""
    fault: Formula
    """The failing condition: on each value of the path `each`, or on the focus node if there is no path."""
    each: Path | None = None

    @cached_property
    def failure(self) -> Formula:
        """What holds of a focus node that has a result."""
        return self.fault if self.each is None else some(self.each, self.fault)

    @cached_property
    def offence(self) -> Offence | None:
        """The fault, if the constraint is of a kind that lists its results itself."""
        return self.fault if self.origin.component in _ITEMISING and isinstance(self.fault, Offence) else None

    @property
    def select(self) -> Select | None:
        return self.offence if isinstance(self.offence, Select) else None

    @property
    def variables(self) -> set[str]:
        """Those that a result can be made of."""
        named = {name for message in self.origin.messages for name in _PLACEHOLDER.findall(message)}
        return {"this", "value", "path", "message", "failure"} | named

    def outcome(self, hit: Hit) -> Outcome:
        origin, value, messages = self.origin, hit.value, self.origin.messages
        if self.select and (bindings := hit.bindings):
            value = value or (None if origin.path else hit.focus)
            filled = tuple(_fill(message, bindings) for message in messages)
            messages = (bindings["message"],) if bindings.get("message", "")[:1] == '"' else filled
        return Outcome(origin, hit.focus, value, hit.path or origin.path, messages)


def _fill(message: str, bindings: Mapping[str, str]) -> str:
    text = _PLACEHOLDER.sub(lambda m: text_of(bindings[m[1]]) if m[1] in bindings else m[0], text_of(message))
    return literal(text) + message[len(quoted(message)) :]
