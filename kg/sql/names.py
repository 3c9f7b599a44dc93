"""Compares a name in SQL with a stored spelling, by a dialect's rules of case and quoting."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from kg.sql.dialects import Case

T = TypeVar("T")


@dataclass(frozen=True)
class Name:
    text: str
    quoted: bool
    case: Case

    @property
    def stored(self) -> str:
        """The spelling that the engine keeps when something is created under this name."""
        if self.case is Case.FOLDED or (self.case in (Case.LOWER, Case.UNSURE) and not self.quoted):
            return self.text.lower()
        return self.text.upper() if self.case is Case.UPPER and not self.quoted else self.text

    @property
    def normalised(self) -> str:
        """One spelling for all the ways to write this name."""
        return self.text.lower() if self.case is Case.IGNORED else self.stored

    def fit(self, spelling: str) -> int:
        """2 if this is the engine's spelling of the name, 1 if it is another one, 0 for a different name."""
        if spelling == self.stored:
            return 2
        if self.case in (Case.LOWER, Case.EXACT):
            return 0
        if self.case is Case.UPPER:
            # dbt spells as the project's files do: in lower case, and meant without quotes.
            return int(spelling.upper() == self.stored and (spelling.islower() or spelling == self.text))
        return int(spelling.lower() == self.text.lower())


def best(candidates: Iterable[T], fit: Callable[[T], int]) -> list[T]:
    """The candidates that fit best, if any fit at all."""
    scored = [(fit(candidate), candidate) for candidate in candidates]
    top = max((score for score, _ in scored), default=0)
    return [candidate for score, candidate in scored if top and score == top]


def spelled(name: Name, spellings: Iterable[str] | None) -> str:
    """The known spelling of a name, else the engine's."""
    found = best(spellings or (), name.fit)
    return found[0] if len(found) == 1 else name.stored
