"""The triples by which a graph names its profile. The index, an export and a published graph all have them."""

from kg import resources
from kg.rdf.terms import Triple, literal, term

STAMP = "urn:lineage-kg:export"


def stamp() -> list[Triple]:
    version = resources.profile_version()
    about = {
        "dct:conformsTo": f"<urn:lineage-kg:profile:{version}>",
        "lin:digest": literal(resources.profile_digest()),
        "lin:version": literal(version),
    }
    return [(f"<{STAMP}>", term(name), value) for name, value in about.items()]
