"""Grouping by a key, by what can be reached, and into disjoint sets."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Set
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)
Item = TypeVar("Item")
Value = TypeVar("Value", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], T]) -> defaultdict[T, list[Item]]:
    """In the order given. A key that no item has gives an empty list."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def sets_by_key(pairs: Iterable[tuple[T, Value]]) -> defaultdict[T, set[Value]]:
    """A key that no pair has gives an empty set."""
    sets = defaultdict(set)
    for key, value in pairs:
        sets[key].add(value)
    return sets


def ordered_set(items: Iterable[T]) -> Set[T]:
    """In the order given. A pass over a million triples is several times faster in the order of their making."""
    return dict.fromkeys(items).keys()


def reachable(starts: Iterable[T], onward: Callable[[set[T]], Iterable[T]]) -> set[T]:
    """The starts, and all that follows from them. `onward` is given a whole frontier at a time."""
    found = set(starts)
    frontier = set(found)
    while frontier and (frontier := set(onward(frontier)) - found):
        found |= frontier
    return found


class Groups(Generic[T]):
    def __init__(self) -> None:
        self._parent: dict[T, T] = {}

    def find(self, item: T) -> T:
        """The item that stands for this one's group."""
        while (parent := self._parent.get(item, item)) != item:
            self._parent[item] = item = self._parent[parent]
        return item

    def join(self, first: T, *others: T) -> None:
        root = self.find(first)
        self._parent.setdefault(root, root)
        for other in others:
            self._parent[self.find(other)] = root

    def all(self) -> list[list[T]]:
        return list(grouped(self._parent, self.find).values())
