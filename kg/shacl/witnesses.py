"""SPARQL constraints that ask for a witness behind each triple of one property, such as an edge behind a
derivation. Both ends may be hubs, so only the links in doubt are checked, and only until one witness holds.
"""

from collections.abc import Iterator, Set
from typing import TypeAlias

from kg.shacl.checks import Hit
from kg.shacl.evaluation import CAP_GROWTH, FIRST_CAP
from kg.shacl.formulas import Select, Witness
from kg.shacl.graphs import Graph, Overlay, StoredBlankNodeError, ends, follow, reach
from kg.shacl.scratch import Scratch

Link: TypeAlias = tuple[str, str]
"""The subject and the object of a triple that needs a witness."""


def links_in_doubt(graph: Overlay, witness: Witness, new_focus: Set[str], touched: Set[str]) -> set[Link]:
    """New links, those of new focus nodes, and those that a changed witness stood behind."""
    tables = (graph.added.links(witness.claim), follow(graph, witness.claim, new_focus))
    stated = {(node, value) for links in tables for node, values in links.items() for value in values}
    shaken = _backed(graph.stored, witness, touched).keys()
    if any(node[0] == "_" for link in shaken for node in link):
        raise StoredBlankNodeError
    stored = graph.stored.holding((s, witness.claim.predicate, o) for s, o in shaken)
    removed = graph.removed.links(witness.claim)
    return stated | {(s, o) for s, _, o in stored if o not in removed.get(s, ())}


def unbacked(graph: Overlay, select: Select, stated: set[Link]) -> Iterator[Hit]:
    witness = select.witness
    assert witness is not None
    # The write's own witnesses are tried before the store is asked for any.
    source: Graph = graph.added
    cap = FIRST_CAP
    while stated:
        by_subject, cut_subjects = source.values(witness.subject.reversed(), {s for s, _ in stated}, cap)
        by_object, cut_objects = source.values(witness.object.reversed(), {o for _, o in stated}, cap)
        backed = _backed(graph, witness, ends(by_subject) | ends(by_object))
        triples = {(s, witness.claim.predicate, o) for s, o in stated}
        reach(graph, witness.scope, {node for link in stated for node in backed.get(link, ())}, triples)
        undecided: set[Link] = set()
        for hit in Scratch(triples).hits(select, {s for s, _ in stated}):
            named = (hit.focus, hit.value or "")
            blamed = {named} if named in stated else {link for link in stated if link[0] == hit.focus}
            # Once either end has been read in full, so has every witness.
            if source is not graph or any(s in cut_subjects and o in cut_objects for s, o in blamed):
                undecided |= blamed
            else:
                yield hit
        cap *= CAP_GROWTH if source is graph else 1
        stated, source = undecided, graph


def _backed(graph: Graph, witness: Witness, nodes: Set[str]) -> dict[Link, list[str]]:
    subjects = follow(graph, witness.subject, nodes)
    found: dict[Link, list[str]] = {}
    for node, objects in follow(graph, witness.object, subjects.keys()).items():
        for link in ((s, o) for s in subjects[node] for o in objects):
            found.setdefault(link, []).append(node)
    return found
