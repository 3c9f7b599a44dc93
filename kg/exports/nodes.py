"""What the plain export's parts share: triples from prefixed names, and the nodes that no record stands for."""

from collections.abc import Iterator

from kg.model.digests import mint
from kg.model.references import Agent
from kg.rdf.catalogs import standard
from kg.rdf.terms import TYPE, Triple, literal


def about(subject: str, *pairs: tuple[str, str]) -> Iterator[Triple]:
    """Each pair is a prefixed property and a value in N-Triples syntax, or `a` and a prefixed class."""
    return ((subject, TYPE, standard(o)) if p == "a" else (subject, standard(p), o) for p, o in pairs)


def node(kind: str, *key: str | None) -> str:
    """An export has no blank nodes, so that two exports diff well."""
    return f"<{mint(kind, key)}>"


def named_agent(name: str) -> tuple[str, Iterator[Triple]]:
    """An owner or a publisher that is known by name alone, and the triples that describe it."""
    agent, text = f"<{Agent(name).iri}>", literal(name)
    return agent, about(agent, ("a", "prov:Agent"), ("a", "foaf:Agent"), ("foaf:name", text), ("rdfs:label", text))
