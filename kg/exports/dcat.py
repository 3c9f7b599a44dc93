"""The datasets as a DCAT catalog, and what DCAT-AP 3.0 requires of it that the store does not know."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property

from kg.exports.nodes import about, named_agent, node
from kg.model.datasets import Description, Party, standing_taggings
from kg.model.references import DatasetReference
from kg.presentation.wording import counted, printable
from kg.questions.catalog import Words
from kg.questions.datasets import Tag, owners_of
from kg.questions.graph import Graph
from kg.rdf.catalogs import CATALOG, IRI_NAMESPACE, OWNER
from kg.rdf.terms import Triple, iri, literal

_NAMED_IN_A_NOTE = 3
_FOAF_ADDRESSES = {"mailto": "foaf:mbox", "tel": "foaf:phone", "": "foaf:page"}
_VCARD_ADDRESSES = {"mailto": "vcard:hasEmail", "tel": "vcard:hasTelephone", "": "vcard:hasURL"}
_SHORTFALLS = {
    "description": "DCAT-AP requires a description of each dataset. The namespace stands in for it in {}",
    "publisher's name": "DCAT-AP requires a publisher to have a name. None is known for the publisher of {}",
    "one publisher": "DCAT-AP allows a dataset one publisher. Several are given for {}",
}


class Catalog:
    def __init__(self, graph: Graph, publisher: str | None) -> None:
        self._graph, self._publisher = graph, publisher
        self._short_of: dict[str, set[DatasetReference]] = {quality: set() for quality in _SHORTFALLS}

    @cached_property
    def _listed(self) -> set[DatasetReference]:
        """Those that `kg datasets` lists."""
        return set(map(self._graph.preferred, self._graph.datasets()))

    def triples(self) -> Iterator[Triple]:
        """Of the catalog itself."""
        yield from about(
            CATALOG,
            ("a", "dcat:Catalog"),
            ("a", "prov:Entity"),
            ("dct:title", literal("Datasets and their lineage")),
            ("dct:description", literal("The datasets that a lineage-kg store has on record, with their provenance.")),
            *(("dcat:dataset", f"<{dataset.iri}>") for dataset in self._listed),
        )
        if self._publisher:
            agent, description = named_agent(self._publisher)
            yield from (*description, *about(CATALOG, ("dct:publisher", agent)))

    def dataset_triples(self, iris: Collection[str]) -> Iterator[Triple]:
        """What is said of a dataset under any of its names goes out under the preferred one."""
        datasets = self._graph.records.load(DatasetReference, iris)
        words, descriptions = self._graph.words(datasets), self._graph.descriptions(datasets)
        for dataset in datasets:
            preferred = self._graph.preferred(dataset)
            yield from self._named(dataset, words[preferred])
            if preferred == dataset:
                yield from self._described(dataset, words[dataset], descriptions[dataset])
            else:
                yield from about(f"<{dataset.iri}>", ("prov:alternateOf", f"<{preferred.iri}>"))

    def missing(self) -> Iterator[str]:
        """A sentence for each requirement that the triples given so far do not meet."""
        if not self._publisher:
            yield "DCAT-AP requires the catalog to have a publisher. Name one with --publisher."
        for quality, datasets in self._short_of.items():
            if names := sorted(printable(dataset.name) for dataset in datasets):
                listed = ", ".join(names[:_NAMED_IN_A_NOTE]) + (" and others" if names[_NAMED_IN_A_NOTE:] else "")
                yield _SHORTFALLS[quality].format(f"{counted(len(names), 'dataset')}: {listed}.")

    def _named(self, dataset: DatasetReference, words: Words) -> Iterator[Triple]:
        subject, name, namespace = f"<{dataset.iri}>", literal(dataset.name), literal(dataset.namespace)
        identifier = node("identifier", dataset.namespace, dataset.name)
        yield from about(
            identifier, ("a", "adms:Identifier"), ("skos:notation", name), ("adms:schemaAgency", namespace)
        )
        yield from about(
            subject,
            ("adms:identifier", identifier),
            # Queries find a dataset by its name in dct:title and its namespace in dct:description, so those stay.
            *(("dct:title", title) for title in [name, *map(literal, words.titles)]),
            *(("dct:description", text) for text in [namespace, *map(literal, words.descriptions)]),
        )
        if dataset.namespace == IRI_NAMESPACE and (original := _as_iri(dataset.name)):
            yield from about(subject, ("owl:sameAs", original))
        if not words.descriptions and dataset in self._listed:
            self._short_of["description"].add(dataset)

    def _described(self, dataset: DatasetReference, words: Words, reports: list[Description]) -> Iterator[Triple]:
        subject = f"<{dataset.iri}>"
        yield from about(subject, *(("dcat:keyword", literal(keyword)) for keyword in words.keywords))
        yield from about(subject, *(("dct:identifier", literal(identifier)) for identifier in words.identifiers))
        for _, tagging in standing_taggings(reports):
            tagged = f"<{tagging.tags.iri}>" if tagging.tags.field_name else subject
            yield from about(tagged, ("dcat:keyword", literal(Tag.of(tagging).text)))
        for agent, description in map(named_agent, owners_of(reports, words)):
            attribution = node("attribution", dataset.iri, agent, OWNER)
            yield from description
            yield from about(subject, ("prov:wasAttributedTo", agent), ("prov:qualifiedAttribution", attribution))
            yield from about(attribution, ("a", "prov:Attribution"), ("prov:agent", agent), ("dcat:hadRole", OWNER))
        for party in words.publishers:
            yield from _party(subject, party, "dct:publisher", "foaf:Agent", "foaf:name", _FOAF_ADDRESSES)
            if not party.name:
                self._short_of["publisher's name"].add(dataset)
        if len({party.id or party.iri for party in words.publishers}) > 1:
            self._short_of["one publisher"].add(dataset)
        for party in words.contacts:
            yield from _party(subject, party, "dcat:contactPoint", "vcard:Kind", "vcard:fn", _VCARD_ADDRESSES)


def _party(subject: str, party: Party, link: str, kind: str, name: str, addresses: dict[str, str]) -> Iterator[Triple]:
    """`addresses` has the property for each scheme, and under the empty scheme that for any other."""
    own = _as_iri(party.id or "") or f"<{party.iri}>"
    yield from about(subject, (link, own))
    yield from about(own, ("a", kind), *([(name, literal(party.name))] if party.name else []))
    for address in party.locator:
        prefixed = addresses.get(address.partition(":")[0].lower(), addresses[""])
        yield from about(own, (prefixed, _as_iri(address) or literal(address)))


def _as_iri(text: str) -> str | None:
    with suppress(ValueError):
        return iri(text)
    return None
