"""What shapes compile to: statements about one node.

Build formulas with the functions, not the classes. They simplify, and give the same object for the same
statement, so that formulas compare by identity and work shared between shapes is done once.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, NamedTuple

from kg.shacl import paths
from kg.shacl.paths import Chain, Choice, Path, Step

ANY_STEP = Step("*")
"""A wildcard step: the formula may read any triple."""
UNSCOPED = Step("?")
"""Beside the wildcard: it may read triples that cannot be reached from the node."""


class Formula:
    @cached_property
    def steps(self) -> frozenset[Step]:
        """The steps that it takes through the graph. None, if it looks at the term alone."""
        match self:
            case Not(body):
                return body.steps
            case And(parts) | Or(parts):
                return frozenset().union(*(part.steps for part in parts))
            case AtLeast(_, path, body):
                return paths.steps(path) | body.steps
            case Pair(_, path, other):
                return paths.steps(path) | {other}
            case SharedLanguage(scope) | Select(scope=scope) if scope is not None:
                return paths.steps(scope)
            case Select():
                return frozenset([ANY_STEP, UNSCOPED])
            case Stray():
                return frozenset([ANY_STEP])
        return frozenset()


@dataclass(frozen=True, eq=False)
class OneOf(Formula):
    terms: frozenset[str]


@dataclass(frozen=True, eq=False)
class Kind(Formula):
    kind: Literal["IRI", "Blank", "Literal"]


@dataclass(frozen=True, eq=False)
class Datatype(Formula):
    """A well-formed literal of this datatype."""

    datatype: str


@dataclass(frozen=True, eq=False)
class Test(Formula):
    """A SPARQL expression that is true of the term. An error counts as false."""

    before: str
    operand: Literal["value", "text"]
    after: str


@dataclass(frozen=True, eq=False)
class Not(Formula):
    body: Formula


@dataclass(frozen=True, eq=False)
class And(Formula):
    parts: tuple[Formula, ...]


@dataclass(frozen=True, eq=False)
class Or(Formula):
    parts: tuple[Formula, ...]


@dataclass(frozen=True, eq=False)
class AtLeast(Formula):
    """The path reaches at least this many distinct nodes that satisfy the body."""

    count: int
    path: Path
    body: Formula


class Offence(Formula):
    """Holds where there is something to report. Each thing is a result of its own."""


@dataclass(frozen=True, eq=False)
class Pair(Offence):
    """The values of the path do not stand in this relation to those of the other property."""

    relation: Literal["equals", "disjoint", "<", "<="]
    path: Path
    other: Step


@dataclass(frozen=True, eq=False)
class SharedLanguage(Offence):
    path: Path


@dataclass(frozen=True, eq=False)
class Stray(Offence):
    """The node has a property beyond those allowed."""

    allowed: frozenset[str]


@dataclass(frozen=True, slots=True)
class Witness:
    """What `lin:witness` declares: a node backs `s claim o` if it has `subject` s and `object` o."""

    claim: Step
    subject: Step
    object: Step
    scope: Path
    """What is read from a witness onwards."""


class Link(NamedTuple):
    """A triple pattern. In a Join, it leads from a variable, by one IRI, to a variable or an IRI."""

    subject: str
    predicate: str
    object: str

    def __str__(self) -> str:
        return f"{self.subject} {self.predicate} {self.object} ."


@dataclass(frozen=True, slots=True)
class Join:
    """Triple patterns that hang together, and those of each EXISTS in their filters."""

    links: tuple[Link, ...]
    tests: tuple["Join", ...]

    @property
    def tested(self) -> set[str]:
        """The predicates that the filters read."""
        return {p for test in self.tests for p in (*(link.predicate for link in test.links), *test.tested)}


@dataclass(frozen=True, eq=False)
class Select(Offence):
    """A SPARQL constraint. Joining the pieces with a pattern that binds ?this gives its query."""

    pieces: tuple[str, ...]
    scope: Path | None
    witness: Witness | None
    join: Join | None
    """Set where the query is nothing more than that."""


TRUE: Formula = And(())
FALSE: Formula = Or(())

kind, datatype, test = cache(Kind), cache(Datatype), cache(Test)
pair, shared_language, stray, select = cache(Pair), cache(SharedLanguage), cache(Stray), cache(Select)
_one_of, _not, _and, _or, _at_least = cache(OneOf), cache(Not), cache(And), cache(Or), cache(AtLeast)


def one_of(terms: Iterable[str]) -> Formula:
    members = frozenset(terms)
    return _one_of(members) if members else FALSE


def negation(formula: Formula) -> Formula:
    match formula:
        case Not(body):
            return body
        case And(parts):
            return any_of(map(negation, parts))
        case Or(parts):
            return all_of(map(negation, parts))
    return _not(formula)


def conjuncts(formula: Formula) -> tuple[Formula, ...]:
    return formula.parts if isinstance(formula, And) else (formula,)


def all_of(formulas: Iterable[Formula]) -> Formula:
    parts = tuple(dict.fromkeys(part for formula in formulas for part in conjuncts(formula)))
    if FALSE in parts:
        return FALSE
    return parts[0] if len(parts) == 1 else _and(parts) if parts else TRUE


def any_of(formulas: Iterable[Formula]) -> Formula:
    nested = (formula.parts if isinstance(formula, Or) else (formula,) for formula in formulas)
    parts = tuple(dict.fromkeys(part for group in nested for part in group))
    if TRUE in parts:
        return TRUE
    return parts[0] if len(parts) == 1 else _or(parts) if parts else FALSE


def some(path: Path, body: Formula = TRUE) -> Formula:
    """The path is split into single steps, since each step needs only one witness."""
    match path:
        case paths.Stay():
            return body
        case Chain(first, rest):
            return some(first, some(rest, body))
        case Choice(options):
            return any_of(some(option, body) for option in options)
    return FALSE if body is FALSE else _at_least(1, path, body)


def at_least(count: int, path: Path, body: Formula = TRUE) -> Formula:
    if count <= 1:
        return some(path, body) if count == 1 else TRUE
    return FALSE if body is FALSE or path == paths.SELF else _at_least(count, path, body)
