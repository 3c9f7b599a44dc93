"""The terms that the plain PROV and DCAT export writes, and that its reader must know again."""

from functools import cache

from kg.rdf.terms import PREFIXES

OURS = "urn:lineage-kg:"
# These are apart from PREFIXES, which every export and every user's query begins with.
CATALOG_PREFIXES = {
    **{name: PREFIXES[name] for name in ("dcat", "dct", "owl", "prov", "rdfs", "skos", "xsd")},
    "adms": "http://www.w3.org/ns/adms#",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "vcard": "http://www.w3.org/2006/vcard/ns#",
}
_READ_ONLY = {"dc": "http://purl.org/dc/elements/1.1/"}

IRI_NAMESPACE = "iri"
"""Of a foreign catalog's datasets, unless the user names one. Their names are their IRIs."""
CATALOG = f"<{OURS}catalog>"
OWNER, REPORTER = f"<{OURS}role:owner>", f"<{OURS}role:reporter>"


@cache
def standard(prefixed: str) -> str:
    """`foaf:name` as `<http://xmlns.com/foaf/0.1/name>`."""
    prefix, name = prefixed.split(":")
    return f"<{(PREFIXES | CATALOG_PREFIXES | _READ_ONLY)[prefix]}{name}>"
