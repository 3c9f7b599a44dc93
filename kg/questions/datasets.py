"""`kg datasets`."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from kg.model.codes import AliasKind, CaptureMethod
from kg.model.references import DatasetReference
from kg.model.results import Result
from kg.questions.answers import DatasetName
from kg.questions.graph import Graph
from kg.rdf.ontology import codes, facts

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


@dataclass(frozen=True)
class Datasets(Result):
    datasets: tuple[Dataset, ...]


def list_datasets(graph: Graph, text: str | None = None, namespace: str | None = None) -> Datasets:
    """Those with the text in any of their names or namespaces, whatever its case."""
    everything = graph.datasets()
    wanted = (text or "").casefold()
    matching = (
        d for d in everything if wanted in f"{d.namespace}/{d.name}".casefold() and namespace in (None, d.namespace)
    )
    chosen = sorted({graph.preferred(dataset) for dataset in matching}, key=lambda d: (d.name, d.namespace))
    lookalikes = _Lookalikes(graph, everything)
    described, observed = graph.descriptions(chosen), _observed(graph, chosen)
    joins = {name: alias for alias in graph.aliases for name in [alias.alias_of]} | {a.alias: a for a in graph.aliases}

    def entry(dataset: DatasetReference) -> Dataset:
        boundary = dataset in graph.boundaries
        taggings = [tagging for description in described[dataset] for tagging in description.tagging]
        tags = {Tag(t.tag.name, t.tag.value or None, t.tags.field_name) for t in taggings}
        return Dataset(
            dataset.namespace,
            dataset.name,
            aliases=tuple(
                OtherName(n.namespace, n.name, joins[n].kind, str(joins[n].iri)) for n in graph.names(dataset)[1:]
            ),
            boundary=boundary,
            observation="unobserved" if boundary else "observed" if dataset in observed else "unresolved-upstream",
            alias_candidates=lookalikes.of(dataset),
            owners=tuple(sorted({owner for description in described[dataset] for owner in description.owner})),
            tags=tuple(sorted(tags, key=lambda tag: (tag.column or "", tag.name, tag.value or ""))),
        )

    return Datasets(tuple(map(entry, chosen)))


def _observed(graph: Graph, datasets: list[DatasetReference]) -> set[DatasetReference]:
    wanted = graph.by_iri(datasets)
    methods = codes(CaptureMethod)
    rows = graph.rows("incoming-methods", dataset=wanted)
    evidenced = (row for row in rows if facts(methods[str(row["method"])]).evidenced)
    pairs = ((wanted.get(row["source"].value), wanted[row["dataset"].value]) for row in evidenced)
    return {target for source, target in pairs if source != target}


class _Lookalikes:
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
