"""Finds the datasets of a DCAT catalog, and what it says of each in words. All of that passes the redactor."""

from collections.abc import Iterable
from contextlib import suppress

from kg.model.text import Text, shown
from kg.model.times import format_time, parse_time
from kg.rdf.catalogs import OURS, OWNER, standard
from kg.redaction.locations import clean_name
from kg.redaction.text import clean_prose
from kg.sources.allowlist import Json
from kg.sources.prov.naming import Names
from kg.sources.prov.statements import Statements, is_literal, text_of

# In order of preference.
_PARTY_NAMES = ("foaf:name", "vcard:fn", "vcard:organization-name", "skos:prefLabel", "rdfs:label", "dct:title")
_MAIL = ("vcard:hasEmail", "vcard:email", "foaf:mbox")
_OTHER_ADDRESSES = ("vcard:hasTelephone", "foaf:phone", "vcard:hasURL", "foaf:homepage", "foaf:page")


def find_datasets(document: Statements) -> set[str]:
    """The nodes that are typed as datasets, or that have a place in the document that DCAT gives to datasets alone."""
    classes = {standard("dcat:Dataset"), standard("dcat:DatasetSeries")}
    typed = [triple for triple in document.having("rdf:type") if triple[2] in classes]
    listed = [triple for triple in document.having("dcat:dataset", "dcat:servesDataset") if not is_literal(triple[2])]
    document.understood.update(typed, listed)
    return {s for s, _, _ in (*typed, *document.having("dcat:distribution"))} | {o for _, _, o in listed}


def entry_of(document: Statements, names: Names, node: str) -> Json:
    """As it is stored. It is empty if the document says nothing of the dataset in words."""
    titles = document.texts(node, "dct:title", "dc:title")
    labels = document.texts(node, "rdfs:label") if not titles or node.startswith(f"<{OURS}") else []
    titles, descriptions = titles or labels, document.texts(node, "dct:description", "dc:description")
    if own := names.own_dataset(node):
        # Our export has the name among the titles, and the namespace among the descriptions.
        titles = [title for title in titles if title != Text(own.name)]
        descriptions = [description for description in descriptions if description != Text(own.namespace)]
    entry: Json = {
        "title": _stored(titles),
        "description": _stored(descriptions),
        "keyword": _stored(document.texts(node, "dcat:keyword")),
        "identifier": _identifiers(document, names, node),
        "publisher": _parties(document, names, document.take(node, "dct:publisher", "dc:publisher")),
        "contact": _parties(document, names, document.take(node, "dcat:contactPoint")),
        "owner": _owners(document, node),
    }
    entry = {key: value for key, value in entry.items() if value}
    time = _date(document, node) if entry else None
    return {**entry, "time": time} if time else entry


def _date(document: Statements, node: str) -> str | None:
    """A date that cannot be read does not count as understood."""
    given = (triple for triple in document.peek(node, "dct:modified", "dct:issued") if is_literal(triple[2]))
    readable = [triple for triple in given if latest_time([text_of(triple[2])])]
    document.understood.update(readable)
    return latest_time(text_of(value) for _, _, value in readable)


def latest_time(texts: Iterable[Text]) -> str | None:
    """What is no ISO 8601 date or time dates nothing."""
    times = []
    for text in texts:
        with suppress(ValueError):
            times.append(parse_time(text.value))
    return format_time(max(times)) if times else None


def _stored(texts: Iterable[Text]) -> list[list[str]]:
    cleaned = {Text(clean_prose(text.value), text.language) for text in texts}
    return [text.key() for text in sorted(cleaned) if text.value]


def _identifiers(document: Statements, names: Names, node: str) -> list[str]:
    """An identifier is a literal, an IRI, or a node with a notation."""
    found = set()
    for value in document.take(node, "dct:identifier", "dc:identifier", "adms:identifier"):
        if is_literal(value):
            found.add(clean_prose(text_of(value).value))
        elif value.startswith(f"<{OURS}"):
            continue
        elif notations := document.texts(value, "skos:notation"):
            found.update(clean_prose(notation.value) for notation in notations)
        elif value[0] == "<":
            found.add(names.name(value))
    return sorted(found - {""})


def _parties(document: Statements, names: Names, nodes: Iterable[str]) -> list[Json]:
    return sorted(filter(None, (_party(document, names, node) for node in nodes)), key=str)


def _party(document: Statements, names: Names, node: str) -> Json:
    if is_literal(node):
        party: Json = {"name": clean_prose(text_of(node).value)}
    else:
        has_iri = node[0] == "<" and not node.startswith(f"<{OURS}")
        party = {
            "name": _name(document, node),
            "id": names.name(node) if has_iri else None,
            "locator": _addresses(document, names, node),
        }
    return {key: value for key, value in party.items() if value}


def _name(document: Statements, node: str) -> str | None:
    named = (name for prefixed in _PARTY_NAMES for name in shown(document.texts(node, prefixed)))
    return next(filter(None, map(clean_prose, named)), None)


def _addresses(document: Statements, names: Names, node: str) -> list[str]:
    found = set()
    for prefixed in (*_MAIL, *_OTHER_ADDRESSES):
        for given in document.take(node, prefixed):
            # vCard may put a node between, to say which kind of address this is.
            for value in document.take(given, "vcard:hasValue") or [given]:
                if value[0] == "<":
                    found.add(names.name(value))
                elif is_literal(value) and (text := clean_name(clean_prose(text_of(value).value))):
                    found.add(f"mailto:{text}" if prefixed in _MAIL and ":" not in text else text)
    return sorted(found)


def _owners(document: Statements, node: str) -> list[str]:
    """Only the role that our own export gives makes an owner. Any other attribution says less."""
    found = set()
    for qualified in document.peek(node, "prov:qualifiedAttribution"):
        if (role := (qualified[2], standard("dcat:hadRole"), OWNER)) in document.triples:
            for agent in document.take(qualified[2], "prov:agent"):
                found.add(_name(document, agent))
                document.understood.update((qualified, role, (node, standard("prov:wasAttributedTo"), agent)))
    return sorted(filter(None, found))
