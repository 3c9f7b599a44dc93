"""What the gate's tests share: stores, valid lineage, and seeded ways to spoil it."""

import random
from collections.abc import Iterable
from functools import cache
from itertools import islice
from pathlib import Path

from benchmarks.lineage import Estate
from kg import resources
from kg.index.embedded import EmbeddedIndex
from kg.model.findings import Finding, Severity
from kg.rdf.terms import LIN, PREFIXES, TYPE, Triple, literal, term, to_ntriples
from kg.shacl.shapes import parse_turtle

HEAD = "".join(f"@prefix {name}: <{namespace}> .\n" for name, namespace in PREFIXES.items())
HEAD += "@prefix sh: <http://www.w3.org/ns/shacl#> .\n@prefix : <urn:x:> .\n"


def turtle(text: str) -> list[Triple]:
    return parse_turtle(HEAD + text, "t")


def store_of(triples: Iterable[Triple]) -> EmbeddedIndex:
    store = EmbeddedIndex()
    store.bulk_load(to_ntriples(triples))
    return store


def violations(findings: Iterable[Finding]) -> set[Finding]:
    return {finding for finding in findings if finding.severity is Severity.VIOLATION}


@cache
def lineage() -> tuple[Triple, ...]:
    """One small pipeline, with a retry and a retraction, and a correction. It has a warning, and no violation."""
    others = parse_turtle(Path(__file__).with_name("stewardship.ttl").read_text(encoding="utf-8"), "s")
    batches = Estate(seed=0, pipelines=1, tasks=1, columns=1).batches()
    return tuple(sorted({triple for batch in islice(batches, 2) for triple in batch} | set(others)))


@cache
def _vocabulary() -> tuple[list[str], list[str]]:
    """The properties and other terms that the shapes mention, so that a new shape is probed too."""
    shapes = [t for path in resources.shape_files() for t in parse_turtle(path.read_text(encoding="utf-8"), "s")]
    names = sorted({o for _, _, o in shapes if o.startswith((f"<{LIN}", f"<{PREFIXES['prov']}"))})
    properties = [name for name in names if name.split("#")[1][0].islower()]
    return [*properties, term("owl:sameAs")], [name for name in names if name not in properties]


def mutation(chance: random.Random, graph: Iterable[Triple]) -> tuple[set[Triple], set[Triple]]:
    """Triples to add, and triples to remove."""
    triples = sorted(graph)
    properties, terms = _vocabulary()
    # By predicate, so that rare records are spoilt as often as common ones.
    predicate = chance.choice(sorted({p for _, p, _ in triples}))
    s, p, o = triple = chance.choice([t for t in triples if t[1] == predicate])
    siblings = [value for _, q, value in triples if q == p]
    oddities = ["<urn:x:dangling>", literal(""), literal("text"), literal(0), literal(3), literal(True)]
    other = chance.choice(chance.choice([siblings, siblings, terms, oddities, [t[0] for t in triples]]))
    record = {t for t in triples if t[0] == s}
    copy = f"<urn:x:copy{chance.randrange(10**6)}>"
    edge = chance.choice([t[0] for t in triples if t[1] == term("lin:source")] or [s])
    state = term(chance.choice(["lin:Confirmed", "lin:Retracted", "lin:Superseded"]))
    change = turtle(
        f"""{copy} a lin:StateChange ; lin:changes {edge} ; lin:state {state} ; lin:reportedBy :steward ;
            lin:occurredAt "2025-0{chance.randint(1, 9)}-01T00:00:00Z"^^xsd:dateTime ."""
    )
    options: list[tuple[set[Triple], set[Triple]]] = [
        (set(), {triple}),
        ({(s, p, other)}, set()),
        ({(s, p, other)}, {triple}),
        ({(s, p, other)}, {triple}),
        ({(s, chance.choice(properties), other)}, set()),
        ({(s, TYPE, chance.choice(terms))}, set()),
        (set(), record),
        ({(copy, q, value) for _, q, value in record}, set()),
        ({(copy, q, other if (q, value) == (p, o) else value) for _, q, value in record}, set()),
        (set(change), set()),
        ({(edge, term("lin:supersedes"), chance.choice([edge, s]))}, set()),
    ]
    return chance.choice(options)
