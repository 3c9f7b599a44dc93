"""The consumers outside the pipelines, such as dashboards, that are declared to use some datasets."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from kg.model.definitions import Exposure
from kg.model.references import DatasetReference
from kg.model.results import Result
from kg.questions.answers import Ref
from kg.questions.graph import Graph
from kg.questions.intent import standing_definitions


@dataclass(frozen=True)
class UsedBy(Result):
    """An exposure, such as a dashboard, that is declared to use some of the datasets in an answer."""

    name: str
    kind: str | None
    owners: tuple[str, ...]
    through: tuple[Ref, ...]


@dataclass(frozen=True)
class Described(UsedBy):
    description: str | None


def all_exposures(graph: Graph, descriptions: Mapping[tuple[str, str], str]) -> list[Described]:
    """Also those that name no dataset. `descriptions` go by definition and name."""
    every = graph.all(Exposure)
    standing = standing_definitions(graph) if every else ()
    return [
        Described(
            e.name,
            e.classification,
            e.owner,
            tuple(Ref.of(graph.preferred(d).at()) for d in e.expected_input),
            descriptions.get((e.in_definition, e.name)),
        )
        for e in sorted(every, key=lambda e: (e.name, e.iri))
        if e.in_definition in standing
    ]


def exposures_of(graph: Graph, datasets: Collection[DatasetReference]) -> dict[Exposure, list[DatasetReference]]:
    """Each with those of the datasets that it uses. Only the standing version of each definition counts."""
    uses = {e: [d for d in map(graph.preferred, e.expected_input) if d in datasets] for e in graph.all(Exposure)}
    standing = standing_definitions(graph) if any(uses.values()) else ()
    found = (exposure for exposure, used in uses.items() if used and exposure.in_definition in standing)
    return {exposure: uses[exposure] for exposure in sorted(found, key=lambda e: (e.name, e.iri))}
