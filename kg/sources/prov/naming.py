"""Says which dataset a node stands for. A foreign node is named by its IRI, and one of our own by its own name."""

import re
from collections.abc import Iterator
from pathlib import Path

from kg.model.references import DatasetReference, Endpoint
from kg.rdf.catalogs import CATALOG, OURS, standard
from kg.redaction.locations import clean_name
from kg.sources.prov.statements import Statements

_DATASET, _ENDPOINT = f"<{OURS}{DatasetReference.KIND}:", f"<{OURS}{Endpoint.KIND}:"
_MOST_MARKS = 8


class Names:
    def __init__(self, document: Statements, namespace: str, digest: str, path: Path) -> None:
        self._document, self._namespace, self._digest, self._base = document, namespace, digest, path.resolve()
        self._known: dict[str, Endpoint] = {}

    def endpoint(self, node: str) -> Endpoint:
        if node not in self._known:
            own = self._own_endpoint(node) if node.startswith(_ENDPOINT) else None
            dataset = self._preferred(node) or DatasetReference(self._namespace, self.name(node))
            self._known[node] = own or dataset.at()
        return self._known[node]

    def name(self, node: str) -> str:
        """A blank node or a relative IRI means something only within its document, so its name says which."""
        if node[0] == "_":
            return f"_:{node.rpartition('n')[2]} in {self._digest[:12]}"
        relative = node[1:-1].removeprefix(self._base.as_uri()).removeprefix(f"{self._base.parent.as_uri()}/")
        return clean_name(relative) if relative == node[1:-1] else f"<{clean_name(relative)}> in {self._digest[:12]}"

    def own_dataset(self, node: str) -> DatasetReference | None:
        """Our IRIs are digests of namespace and name, so the pair that gives this IRI is the dataset's own."""
        if not node.startswith(_DATASET):
            return None
        document = self._document
        for holder, names, namespaces in (
            *((o, "skos:notation", "adms:schemaAgency") for _, _, o in document.peek(node, "adms:identifier")),
            # An export without identifiers has the name as the title, and the namespace as the description.
            (node, "dct:title", "dct:description"),
        ):
            for name in document.texts(holder, names)[:1]:
                for namespace in document.texts(holder, namespaces)[:1]:
                    if (dataset := DatasetReference(namespace.value, name.value)).iri == node[1:-1]:
                        return dataset
        return None

    def is_listed_dataset(self, node: str) -> bool:
        """False for an end of one of our own edges, whose label is no title, and for what our catalog leaves out."""
        return not (node.startswith(_ENDPOINT) or self._is_unlisted(node))

    def _is_unlisted(self, node: str) -> bool:
        """Whether our own catalog leaves this dataset out: it is another's alias, or only in the history."""
        listed = (CATALOG, standard("dcat:dataset"), node) in self._document.triples
        return node.startswith(_DATASET) and self._document.is_a(CATALOG, "dcat:Catalog") and not listed

    def _preferred(self, node: str) -> DatasetReference | None:
        """One of our own datasets, under the name that the exporting store preferred."""
        if not (dataset := self.own_dataset(node)):
            return None
        others = self._document.take(node, "prov:alternateOf") if self._is_unlisted(node) else ()
        dataset = next(filter(None, map(self.own_dataset, others)), dataset)
        return DatasetReference(clean_name(dataset.namespace), clean_name(dataset.name))

    def _own_endpoint(self, node: str) -> Endpoint | None:
        """Its label has its column, partition and snapshot. Where it reads in several ways, the IRI decides."""
        for _, _, general in sorted(self._document.peek(node, "prov:specializationOf")):
            named, preferred = self.own_dataset(general), self._preferred(general)
            labels = [text.value for text in self._document.texts(node, "rdfs:label")]
            if not (named and preferred and labels and labels[0].startswith(named.name)):
                continue
            if readings := list(_readings(labels[0].removeprefix(named.name))):
                exact = (r for r in readings if named.at(r[0], r[1], partition=r[2]).iri == node[1:-1])
                # A field with its schema master's id has an IRI that the label cannot give.
                snapshot, column, partition = (part and clean_name(part) for part in next(exact, readings[0]))
                self._document.take(node, "prov:specializationOf")
                return preferred.at(snapshot, column, partition=partition)
        return None


def _readings(details: str) -> Iterator[tuple[str | None, str | None, str | None]]:
    """Each way to read `.column [partition] @snapshot`, of which any part may be absent. The likeliest is first."""
    for rest, snapshot in _cuts(details, " @"):
        bracketed = _cuts(rest[:-1], " [")[:-1] if rest.endswith("]") else []
        for field, partition in (*bracketed, (rest, None)):
            if field[:1] in ("", "."):
                yield snapshot, field[1:] if field else None, partition


def _cuts(text: str, mark: str) -> list[tuple[str, str | None]]:
    """The text before and after each mark, and last the whole text."""
    found = list(re.finditer(re.escape(mark), text))[:_MOST_MARKS]
    return [*((text[: match.start()], text[match.end() :]) for match in found), (text, None)]
