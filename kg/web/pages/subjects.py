"""The page that shows a record."""

from typing import NamedTuple

from kg.model.datasets import BoundaryNode, Description
from kg.model.perimeters import Gap, Perimeter, StandingPerimeter
from kg.model.record import Record
from kg.model.references import DatasetReference, Endpoint
from kg.model.runs import Run
from kg.questions.edges import producers
from kg.questions.graph import Graph


class Address(NamedTuple):
    path: str
    parameters: dict[str, object]


def address_of(graph: Graph, iri: str) -> Address:
    """A record with no page of its own leads to its triples."""
    kind = iri.removeprefix("urn:lineage-kg:").partition(":")[0]
    if kind == "assertion":
        return Address("/edge", {"id": iri})
    if kind == "attempt" and (run := producers(graph, [iri])[iri].run):
        return Address("/run", {"id": run})
    classes: tuple[type[Record], ...] = (
        DatasetReference,
        Endpoint,
        Run,
        Perimeter,
        StandingPerimeter,
        BoundaryNode,
        Description,
        Gap,
    )
    records = (graph.records.one(cls, iri) for cls in classes if kind == cls.KIND)
    match next(filter(None, records), None):
        case Run(id=name):
            return Address("/run", {"id": name})
        case Perimeter(id=name, revision=revision) | StandingPerimeter(id=name, revision=revision):
            return Address("/perimeter", {"id": name, "revision": revision})
        case Endpoint(dataset=dataset, field_name=column, snapshot=snapshot):
            return _lineage(dataset, column=column, snapshot=snapshot)
        case (
            (DatasetReference() as dataset)
            | BoundaryNode(bounds=dataset)
            | Description(describes=dataset)
            | Gap(upstream_of=dataset)
        ):
            return _lineage(dataset)
    return Address("/query", {"query": f"SELECT ?property ?value WHERE {{\n  <{iri}> ?property ?value\n}}"})


def _lineage(dataset: DatasetReference, **more: object) -> Address:
    return Address("/lineage", {"name": dataset.name, "namespace": dataset.namespace, **more})
