"""SHACL paths, in a form that keeps "stay where you are" out of SPARQL.

Stores disagree on whether a zero-length path matches a node that is in no triple, and some answer it by
listing every node. So `SELF` only ever appears alone, or as an option of the outermost choice.
"""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, TypeAlias


class Step(NamedTuple):
    predicate: str
    inverse: bool = False

    def reversed(self) -> "Step":
        return Step(self.predicate, not self.inverse)


@dataclass(frozen=True, slots=True)
class Chain:
    first: "Path"
    rest: "Path"


@dataclass(frozen=True, slots=True)
class Choice:
    options: tuple["Path", ...]


@dataclass(frozen=True, slots=True)
class Repeat:
    """One or more times."""

    path: "Path"


@dataclass(frozen=True, slots=True)
class Stay:
    pass


Path: TypeAlias = Step | Chain | Choice | Repeat | Stay
SELF = Stay()


def choice(*paths: Path) -> Path:
    options = tuple(dict.fromkeys(option for path in paths for option in _options(path)))
    return options[0] if len(options) == 1 else Choice(options)


def chain(*paths: Path) -> Path:
    return reduce(lambda rest, first: _join(first, rest), reversed(paths))


def repeat(path: Path) -> Path:
    stays, moves = split(path)
    return choice(*([SELF] if stays else []), *([Repeat(moves)] if moves else []))


def split(path: Path) -> tuple[bool, Path | None]:
    """Whether the path reaches its own start without a triple, and the rest of it."""
    moves = [option for option in _options(path) if option != SELF]
    return SELF in _options(path), choice(*moves) if moves else None


def inverse(path: Path) -> Path:
    match path:
        case Step():
            return path.reversed()
        case Chain(first, rest):
            return Chain(inverse(rest), inverse(first))
        case Choice(options):
            return Choice(tuple(map(inverse, options)))
        case Repeat(inner):
            return Repeat(inverse(inner))
    return SELF


def steps(path: Path) -> frozenset[Step]:
    match path:
        case Step():
            return frozenset([path])
        case Chain(first, rest):
            return steps(first) | steps(rest)
        case Choice(options):
            return frozenset().union(*map(steps, options))
        case Repeat(inner):
            return steps(inner)
    return frozenset()


def to_sparql(path: Path) -> str:
    match path:
        case Step(predicate, backwards):
            return f"^{predicate}" if backwards else predicate
        case Chain(first, rest):
            return f"({to_sparql(first)}/{to_sparql(rest)})"
        case Repeat(inner):
            return f"(({to_sparql(inner)})+)"
    stays, moves = split(path)
    if moves is None:
        raise ValueError("SPARQL has no empty path")
    return f"(({to_sparql(moves)})?)" if stays else f"({'|'.join(map(to_sparql, _options(moves)))})"


def _options(path: Path) -> tuple[Path, ...]:
    return path.options if isinstance(path, Choice) else (path,)


def _join(first: Path, rest: Path) -> Path:
    (first_stays, head), (rest_stays, tail) = split(first), split(rest)
    options = [
        Chain(head, tail) if head and tail else None,
        head if rest_stays else None,
        tail if first_stays else None,
        SELF if first_stays and rest_stays else None,
    ]
    return choice(*filter(None, options))
