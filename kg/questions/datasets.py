"""`kg datasets`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from kg.model.codes import AliasKind, CaptureMethod
from kg.model.datasets import Description, Party, Tagging, standing_owners, standing_taggings
from kg.model.references import DatasetReference
from kg.model.results import Result
from kg.model.text import shown
from kg.questions.answers import DatasetName
from kg.questions.catalog import Words
from kg.questions.graph import Graph
from kg.rdf.ontology import codes, facts
from kg.rdf.terms import LIN

Observation = Literal["observed", "unobserved", "unresolved-upstream"]


@dataclass(frozen=True)
class OtherName(DatasetName):
    kind: AliasKind | None
    id: str | None
    """Of the alias, by which it can be retracted."""


@dataclass(frozen=True)
class Tag(Result):
    name: str
    value: str | None
    column: str | None

    @classmethod
    def of(cls, tagging: Tagging) -> "Tag":
        return cls(tagging.tag.name, tagging.tag.value or None, tagging.tags.field_name)

    @property
    def text(self) -> str:
        return self.name if self.value in (None, self.name, "true") else f"{self.name}={self.value}"


@dataclass(frozen=True)
class Contact(Result):
    """A publisher or a contact point."""

    name: str | None
    iri: str | None
    addresses: tuple[str, ...]

    @classmethod
    def of(cls, party: Party) -> "Contact":
        return cls(party.name, party.id, party.locator)

    def __str__(self) -> str:
        known, addresses = self.name or self.iri, ", ".join(a.removeprefix("mailto:") for a in self.addresses)
        return f"{known} ({addresses})" if known and addresses else known or addresses


@dataclass(frozen=True)
class Dataset(DatasetName):
    aliases: tuple[OtherName, ...]
    boundary: bool
    observation: Observation
    """Observed: an evidenced edge leads into it from another dataset. Unobserved: it is a boundary. Else unresolved."""
    alias_candidates: tuple[DatasetName, ...]
    """Names that look alike. They are never merged."""
    owners: tuple[str, ...]
    tags: tuple[Tag, ...]
    title: str | None = None
    """A label, in one language. It is no name: equal titles merge nothing."""
    description: str | None = None
    keywords: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    publishers: tuple[Contact, ...] = ()
    contacts: tuple[Contact, ...] = ()
    described_by: tuple[str, ...] = ()
    """The documents and programs that the title and the fields after it come from."""


@dataclass(frozen=True)
class Datasets(Result):
    datasets: tuple[Dataset, ...]


def list_datasets(graph: Graph, text: str | None = None, namespace: str | None = None) -> Datasets:
    """Those with the text in a name, a namespace, or what catalogs say of them, whatever its case."""
    everything = graph.datasets()
    wanted, mentioning = (text or "").casefold(), graph.mentioning(text) if text else {}
    within = (dataset for dataset in everything if namespace in (None, dataset.namespace))
    matching = (d for d in within if wanted in f"{d.namespace}/{d.name}".casefold() or graph.preferred(d) in mentioning)
    chosen = sorted({graph.preferred(dataset) for dataset in matching}, key=lambda d: (d.name, d.namespace))
    return Datasets(describe(graph, chosen, everything))


def describe(
    graph: Graph, chosen: list[DatasetReference], everything: list[DatasetReference] | None = None
) -> tuple[Dataset, ...]:
    """`chosen` go by their preferred names. `everything` is `graph.datasets()`, where the caller has that already."""
    lookalikes = Lookalikes(graph, everything or graph.datasets())
    described, words, observed = graph.descriptions(chosen), graph.words(chosen), _observed(graph, chosen)
    joins = {name: alias for alias in graph.aliases for name in [alias.alias_of]} | {a.alias: a for a in graph.aliases}

    def entry(dataset: DatasetReference) -> Dataset:
        boundary, said = dataset in graph.boundaries, words[dataset]
        return Dataset(
            dataset.namespace,
            dataset.name,
            aliases=tuple(
                OtherName(n.namespace, n.name, joins[n].kind, str(joins[n].iri)) for n in graph.names(dataset)[1:]
            ),
            boundary=boundary,
            observation="unobserved" if boundary else "observed" if dataset in observed else "unresolved-upstream",
            alias_candidates=lookalikes.of(dataset),
            owners=owners_of(described[dataset], said),
            tags=_tags(described[dataset]),
            title=" / ".join(shown(said.titles)) or None,
            description="\n\n".join(shown(said.descriptions)) or None,
            keywords=tuple(sorted({keyword.value for keyword in said.keywords})),
            identifiers=said.identifiers,
            publishers=tuple(map(Contact.of, said.publishers)),
            contacts=tuple(map(Contact.of, said.contacts)),
            described_by=said.sources,
        )

    return tuple(map(entry, chosen))


def owners_of(descriptions: Sequence[Description], words: Words) -> tuple[str, ...]:
    """A harvested owner counts only where no producer or steward has named one."""
    reported = standing_owners(descriptions)
    return tuple(sorted({owner for owners in reported.values() for owner in owners})) if reported else words.owners


def _tags(descriptions: Sequence[Description]) -> tuple[Tag, ...]:
    tags = {Tag.of(tagging) for _, tagging in standing_taggings(descriptions)}
    return tuple(sorted(tags, key=lambda tag: (tag.column or "", tag.name, tag.value or "")))


def _observed(graph: Graph, datasets: list[DatasetReference]) -> set[DatasetReference]:
    """The few edges into a table as a whole settle most. Only for the others are those into each column read."""
    names, methods = graph.by_iri(datasets), codes(CaptureMethod)

    def fed(nodes: Mapping[str, DatasetReference], side: str) -> set[DatasetReference]:
        rows = graph.rows("incoming-methods", node=nodes, side=[f"{LIN}{side}"])
        evidenced = (row for row in rows if facts(methods[str(row["method"])]).evidenced)
        pairs = ((names.get(row["source"].value), nodes[row["node"].value]) for row in evidenced)
        return {target for source, target in pairs if source != target}

    found = fed({name.at().iri: dataset for dataset in datasets for name in graph.names(dataset)}, "hopTo")
    return found | fed(graph.by_iri(set(datasets) - found), "hopToDataset")


class Lookalikes:
    """Names that differ only in case, quoting, accents' encoding, or the qualifiers in front of them."""

    def __init__(self, graph: Graph, datasets: list[DatasetReference]) -> None:
        self._graph = graph
        self._whole: dict[tuple[str, ...], set[DatasetReference]] = defaultdict(set)
        self._ending: dict[tuple[str, ...], set[DatasetReference]] = defaultdict(set)
        for dataset in datasets:
            parts = _parts(dataset)
            self._whole[parts].add(graph.preferred(dataset))
            for start in range(1, len(parts) - 1):
                self._ending[parts[start:]].add(graph.preferred(dataset))

    def of(self, dataset: DatasetReference) -> tuple[DatasetName, ...]:
        found: set[DatasetReference] = set()
        for parts in map(_parts, self._graph.names(dataset)):
            found |= self._ending[parts]
            found.update(*(self._whole[parts[start:]] for start in range(max(len(parts) - 1, 1))))
        for group in (group for group in self._graph.lookalike_places if dataset in group):
            found.update(map(self._graph.preferred, group))
        return tuple(DatasetName.of(other) for other in sorted(found - {dataset}, key=lambda d: (d.name, d.namespace)))


def _parts(dataset: DatasetReference) -> tuple[str, ...]:
    plain = re.sub(r"[\"`'\[\]\s]", "", unicodedata.normalize("NFKC", dataset.name).casefold())
    return tuple(part for part in plain.strip("/").split(".") if part)
