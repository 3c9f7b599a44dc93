"""An attempt's write into a boundary node resolves it, whichever of the two was recorded first."""

from kg.index import querylib
from kg.journal.records import Records
from kg.model.datasets import BoundaryNode, Resolution
from kg.model.digests import Id
from kg.model.runs import Attempt, Materialization
from kg.sparql.protocol import Queryable
from kg.write.revision import Revision


def resolve_boundaries(index: Queryable, records: Records, revision: Revision) -> None:
    """The index is as before the revision, and the journal as after it."""
    datasets: dict[str, str] = {
        node.iri: node.bounds.iri for node in revision.written if isinstance(node, BoundaryNode)
    }
    # For a new boundary, or one whose resolution has gone, the write may be an earlier one.
    to_search = set(datasets)
    for row in querylib.select(index, "index/boundaries"):
        boundary, write = row["boundary"].value, row["write"]
        if write is None:
            datasets[boundary] = row["dataset"].value
        elif records.exists(write.value) and records.exists(boundary):
            datasets.pop(boundary, None)
        else:
            datasets[boundary] = row["dataset"].value
            to_search.add(boundary)
    if not datasets:
        return

    attempts = {record.iri for record in revision.written if isinstance(record, Attempt)}
    writes: dict[str, str] = {
        write.writes.dataset.iri: write.iri
        for write in revision.written
        if isinstance(write, Materialization) and write.bound_to in attempts
    }
    for row in querylib.select(index, "answers/writes", dataset=[datasets[b] for b in to_search & datasets.keys()]):
        if row["task"] is not None and records.exists(row["write"].value):
            writes[row["dataset"].value] = row["write"].value
    for boundary, dataset in datasets.items():
        resolved = dataset in writes and records.exists(boundary)
        if resolved or boundary in to_search:
            name = f"resolution:{boundary}"
            revision.restate(name, [name], [Resolution(Id(boundary), Id(writes[dataset]))] if resolved else [])
    revision.finish()
