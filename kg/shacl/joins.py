"""SPARQL constraints that are a join of triple patterns, with filters.

While nothing that the filters read changes, a new solution has to use a new triple. Following the join
outwards from the new triples passes by all the history that a hub in the constraint's scope has.
"""

from collections.abc import Iterable, Set

from kg.rdf.terms import Triple
from kg.shacl.formulas import Join, Link, Select
from kg.shacl.graphs import Graph, Overlay
from kg.shacl.paths import Step
from kg.shacl.scratch import Scratch

_Domains = dict[str, Set[str]]
"""For each variable, nodes that include all that it can take."""


def with_new_solution(graph: Overlay, select: Select, join: Join, nodes: Set[str]) -> set[str]:
    """A superset of the focus nodes for which the added triples create a solution."""
    triples: set[Triple] = set()
    for seed in join.links:
        domains: _Domains = {seed.subject: graph.added.links(Step(seed.predicate)).keys()}
        if _follow(graph.added, seed, domains, triples):
            _spread(graph, [link for link in join.links if link is not seed], join.tests, domains, triples)
    return {hit.focus for hit in Scratch(triples).hits(select, nodes)}


def _spread(
    graph: Overlay, links: Iterable[Link], tests: Iterable[Join], domains: _Domains, found: set[Triple]
) -> None:
    waiting = list(links)
    while waiting:
        # Steps from subject to object come first, and then those back from new nodes: neither meets a hub.
        link = max(
            (link for link in waiting if link.subject in domains or link.object in domains),
            key=lambda link: (link.subject in domains, link.object in domains and domains[link.object] <= graph.fresh),
        )
        waiting.remove(link)
        if not _follow(graph, link, domains, found):
            return
    for test in tests:
        _spread(graph, test.links, test.tests, dict(domains), found)


def _follow(graph: Graph, link: Link, domains: _Domains, found: set[Triple]) -> bool:
    """Narrow the domains to the triples that match, and say whether there is one."""
    if link.subject in domains:
        links = graph.values(Step(link.predicate), domains[link.subject])[0]
        pairs = [(s, o) for s, values in links.items() for o in values]
    else:
        links = graph.values(Step(link.predicate, inverse=True), domains[link.object])[0]
        pairs = [(s, o) for o, values in links.items() for s in values]
    allowed = domains.get(link.object) if link.object[0] == "?" else {link.object}
    pairs = [(s, o) for s, o in pairs if allowed is None or o in allowed]
    found.update((s, link.predicate, o) for s, o in pairs)
    domains[link.subject] = {s for s, _ in pairs}
    if link.object[0] == "?":
        domains[link.object] = {o for _, o in pairs}
    return bool(pairs)
