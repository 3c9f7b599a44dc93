"""What catalogs and producers say of datasets in words, put together for each dataset."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from kg.model.datasets import CatalogEntry, Party, current_entries, latest_entries
from kg.model.text import Text

T = TypeVar("T")


@dataclass(frozen=True)
class Words:
    titles: tuple[Text, ...]
    descriptions: tuple[Text, ...]
    keywords: tuple[Text, ...]
    identifiers: tuple[str, ...]
    publishers: tuple[Party, ...]
    contacts: tuple[Party, ...]
    owners: tuple[str, ...]
    sources: tuple[str, ...]
    """The documents and programs that say so."""

    @property
    def searched(self) -> list[str]:
        """The texts that a search looks in, in all their languages."""
        texts = (text.value for text in (*self.titles, *self.descriptions, *self.keywords))
        return [*texts, *self.identifiers, *(party.name for party in self.publishers if party.name)]


def words_of(entries: Sequence[CatalogEntry]) -> Words:
    """Each quality comes from the latest entries that give it. An entry without a time is the oldest."""
    current = current_entries(entries)
    sources: set[str] = set()

    def quality(values: Callable[[CatalogEntry], Iterable[T]]) -> tuple[T, ...]:
        giving = latest_entries([entry for entry in current if values(entry)])
        sources.update(entry.evidence[0].name if entry.evidence else entry.reported_by.name for entry in giving)
        return tuple(sorted({value for entry in giving for value in values(entry)}, key=repr))

    return Words(
        quality(lambda entry: entry.title),
        quality(lambda entry: entry.description),
        quality(lambda entry: entry.keyword),
        quality(lambda entry: entry.identifier),
        quality(lambda entry: entry.publisher),
        quality(lambda entry: entry.contact),
        quality(lambda entry: entry.owner),
        tuple(sorted(sources)),
    )
