"""Whom to tell about some datasets."""

from collections.abc import Iterable
from dataclasses import dataclass

from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.model.results import Result
from kg.questions.answers import Ref
from kg.questions.graph import Graph
from kg.rdf.terms import LIN


@dataclass(frozen=True)
class Owner(Result):
    """The datasets of an answer that have the same owners."""

    owners: tuple[str, ...]
    """Names and addresses."""
    datasets: tuple[Ref, ...]


def owners_now(graph: Graph, datasets: Iterable[DatasetReference]) -> dict[DatasetReference, tuple[str, ...]]:
    """Names and addresses, under each dataset's preferred name. A dataset without an owner is left out."""
    names = graph.by_iri(datasets)
    rows = grouped(
        graph.rows("owners", dataset=graph.among(f"{LIN}owner", names)), lambda row: names[row["dataset"].value]
    )
    return {dataset: tuple(sorted({row["owner"].value for row in own})) for dataset, own in rows.items()}


def owners_of_all(graph: Graph, datasets: Iterable[DatasetReference]) -> tuple[Owner, ...]:
    owners = owners_now(graph, datasets)
    owned = grouped(sorted(owners, key=lambda dataset: (dataset.name, dataset.namespace)), owners.__getitem__)
    return tuple(Owner(names, tuple(Ref.of(dataset.at()) for dataset in owned[names])) for names in sorted(owned))
