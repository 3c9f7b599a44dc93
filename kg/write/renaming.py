"""Gives copied datasets and endpoints the IRIs that follow from their names, since questions work those out."""

from collections.abc import Iterable, Mapping

from kg.model.references import DatasetReference, Endpoint
from kg.rdf.encoding import triples_of
from kg.rdf.terms import TYPE, Triple, term

_SAME_AS, _FIELD_ID = term("owl:sameAs"), term("lin:fieldId")
Renaming = Mapping[str, DatasetReference | Endpoint]
"""Each record under its own IRI, by the foreign IRI as a term."""


def misnamed(datasets: Iterable[DatasetReference], ends: Iterable[Endpoint]) -> Renaming:
    def own(dataset: DatasetReference) -> DatasetReference:
        return DatasetReference(dataset.namespace, dataset.name)

    found: dict[str, DatasetReference | Endpoint] = {dataset.iri: own(dataset) for dataset in datasets}
    for end in (end for end in ends if isinstance(end.dataset, DatasetReference)):
        given = None if end.field_id_derived else end.field_id
        found[end.iri] = own(end.dataset).at(end.snapshot, end.field_name, partition=end.partition, field_id=given)
    return {f"<{iri}>": record for iri, record in found.items() if record.iri != iri}


def renamed(triples: Iterable[Triple], renaming: Renaming) -> list[Triple]:
    """`owl:sameAs` leads to the foreign IRI."""

    def own(node: str) -> str:
        return f"<{renaming[node].iri}>" if node in renaming else node

    found: set[Triple] = set()
    for s, p, o in triples:
        if s in renaming and p == TYPE:
            found.update(triples_of(renaming[s]), [(own(s), _SAME_AS, s)])
        # A derived id follows from the dataset's IRI.
        if not (s in renaming and p == _FIELD_ID):
            found.add((own(s), p, o if p == _SAME_AS else own(o)))
    return sorted(found)
