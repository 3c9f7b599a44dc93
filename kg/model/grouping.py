"""Disjoint sets."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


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
        groups: dict[T, list[T]] = defaultdict(list)
        for item in self._parent:
            groups[self.find(item)].append(item)
        return list(groups.values())
