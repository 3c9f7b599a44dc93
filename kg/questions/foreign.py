"""Datasets that an export brought under other IRIs than follow from their names. A walk by name misses their edges."""

from collections.abc import Iterable

from kg.model.references import DatasetReference
from kg.model.text import some
from kg.questions.graph import Graph

REMEDY = "ingest them with the IRIs that follow from their names"
GAP = f"records that give it a foreign IRI are not followed: {REMEDY}"
_SHOWN = 3


def _foreign(graph: Graph) -> set[DatasetReference]:
    return set(map(graph.preferred, graph.load(DatasetReference, "foreign-datasets", "dataset")))


def among(graph: Graph, datasets: Iterable[DatasetReference]) -> set[DatasetReference]:
    """Those that some records give a foreign IRI."""
    foreign = graph.shared(_foreign)
    return {dataset for dataset in datasets if foreign and graph.preferred(dataset) in foreign}


def unfollowed(graph: Graph, datasets: Iterable[DatasetReference]) -> list[str]:
    """One sentence if a walk that came to these datasets may have missed an edge there."""
    names = sorted({dataset.name for dataset in among(graph, datasets)})
    return [f"records that give {some(names, _SHOWN)} a foreign IRI are not followed"] if names else []
