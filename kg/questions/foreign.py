"""Datasets that an export brought under other IRIs than follow from their names. A walk by name misses their edges."""

from collections.abc import Iterable

from kg.model.references import DatasetReference
from kg.model.text import some
from kg.questions.graph import Graph

REMEDY = "ingest them with the IRIs that follow from their names"
_SHOWN = 3


def _foreign(graph: Graph) -> set[DatasetReference]:
    return set(map(graph.preferred, graph.load(DatasetReference, "foreign-datasets", "dataset")))


def unfollowed(graph: Graph, datasets: Iterable[DatasetReference]) -> list[str]:
    """One sentence if a walk that came to these datasets may have missed an edge there."""
    foreign = graph.shared(_foreign)
    names = sorted({dataset.name for dataset in datasets if foreign and graph.preferred(dataset) in foreign})
    return [f"records that give {some(names, _SHOWN)} a foreign IRI are not followed"] if names else []
