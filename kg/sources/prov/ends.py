"""An endpoint as a stored document has it."""

from kg.model.references import DatasetReference, Endpoint

StoredEnd = str | list[str | None]
"""A name in the document's namespace, or else namespace, name, snapshot, column and partition."""


def stored(end: Endpoint, namespace: str) -> StoredEnd:
    dataset, details = end.dataset, [end.snapshot, end.field_name, end.partition]
    if dataset.namespace == namespace and details == [None] * 3:
        return dataset.name
    return [dataset.namespace, dataset.name, *details]


def restored(end: StoredEnd, namespace: str) -> Endpoint:
    if isinstance(end, str):
        return DatasetReference(namespace, end).at()
    own_namespace, name, snapshot, column, partition = end
    return DatasetReference(str(own_namespace), str(name)).at(snapshot, column, partition=partition)
