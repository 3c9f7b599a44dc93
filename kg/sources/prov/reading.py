"""Reads a PROV-O or DCAT document. The journal keeps its digest and what was understood, and none of the rest."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from kg.errors import InputError
from kg.model.documents import Document
from kg.model.references import Endpoint
from kg.rdf.catalogs import CATALOG_PREFIXES, IRI_NAMESPACE
from kg.rdf.syntax import RdfFile
from kg.rdf.terms import LIN, PREFIXES
from kg.redaction.locations import clean_name
from kg.sources import limits
from kg.sources.files import Source
from kg.sources.prov.claims import Activity, find_activities, find_claims
from kg.sources.prov.ends import StoredEnd, stored
from kg.sources.prov.entries import entry_of, find_datasets, latest_time
from kg.sources.prov.naming import Names
from kg.sources.prov.statements import DCAT, PROV, Statements, is_literal, text_of
from kg.sources.reading import PROSE_AND_CODE, Options, Reading, Skipped, not_an_input, warning

KIND = "prov"
_LIMIT = 256 * 2**20
_SUFFIXES = {".ttl", ".nt", ".nq", ".trig", ".jsonld", ".rdf"}
_NO_DATA = PROSE_AND_CODE | {".rq", ".ru", ".sparql"}
_LOOKS_LIKE_RDF = re.compile(
    r"\ufeff?(?:\s|#[^\n]*\n)*+(?:@prefix\s|@base\s|(?i:prefix\s+[\w.-]*:\s*<|base\s+<)|(?:<[^\s<>]*>|_:\S+)\s+<"
    r'|(?:\[\s*)?\{\s*"@(?:context|id|graph|type)"|(?=<)(?s:.{0,4000}?)<rdf:RDF\s)'
)
# Relative IRIs are read against this, so that names do not depend on where the file lay.
_NOWHERE = Path("/lineage-kg-document")
_TIMES = ("prov:atTime", "prov:generatedAtTime", "prov:startedAtTime", "prov:endedAtTime")
_LISTED = 12
_Pair = tuple[Endpoint, Endpoint]


def recognises(source: Source) -> bool:
    if source.head is None or source.suffix in _NO_DATA:
        return False
    return source.suffix in _SUFFIXES or bool(_LOOKS_LIKE_RDF.match(source.head))


def read(source: Source, options: Options) -> Reading:
    content = source.read(_LIMIT)
    # Only the suffix, which tells the syntax: the rest of the name would get into relative IRIs.
    path = _NOWHERE / f"document{source.suffix if source.suffix in _SUFFIXES else ''}"
    try:
        document = Statements(RdfFile(path, content).triples())
    except InputError as error:
        raise InputError(error.reason, source.name, error.line) from None
    if any(p.startswith(f"<{LIN}") for _, p, _ in document.triples):
        raise InputError(f"it has lineage-kg records, and its first 64 kB do not name {LIN}. Declare that prefix first")
    digest, namespace = hashlib.sha256(content).hexdigest(), clean_name(options.namespace or IRI_NAMESPACE)
    names = Names(document, namespace, digest, path)
    claimed, datasets, activities = find_claims(document), find_datasets(document), find_activities(document)
    if not (claimed or datasets or activities):
        yield _nothing_understood(source, document)
        return

    pairs = {(names.endpoint(origin), names.endpoint(target)) for origin, target in claimed}
    leads = _leads(activities, names, pairs)
    for activity in activities.values():
        document.understood.update(activity.basis)
        datasets |= activity.used | activity.generated
    entries = [
        [stored(names.endpoint(node), namespace), entry_of(document, names, node)]
        for node in datasets.union(*claimed)
        if names.is_listed_dataset(node)
    ]
    if passed_over := document.passed_over():
        message = f"{passed_over.total()} of {len(document.triples)} statements were not understood"
        yield warning("prov-not-understood", f"{message}: {_listed(passed_over)}.", source.name)
    if not pairs and _mentions(document, PROV):
        message = "It names no entity as derived from another. Usage with generation gives only a lead."
        yield warning("prov-no-derivation", message, source.name)
    body = {
        "file": Path(source.name).name,
        "namespace": namespace,
        "time": latest_time(text_of(o) for _, _, o in document.having(*_TIMES) if is_literal(o)),
        "pairs": _stored(pairs, namespace),
        "leads": _stored(leads, namespace),
        "datasets": sorted(entries, key=str),
    }
    yield Document(KIND, f"sha256:{digest}", body, (f"prov:{digest}",), source.name, whole=True)


def _mentions(document: Statements, *namespaces: str) -> bool:
    return any(p.startswith(namespaces) or o.startswith(namespaces) for _, p, o in document.triples)


def _nothing_understood(source: Source, document: Statements) -> Skipped:
    """In a folder, RDF without PROV is taken for a file of another kind. Any other such file is refused."""
    if not document.triples:
        return not_an_input(source, "the file is empty, or has no RDF statement")
    if not _mentions(document, PROV, DCAT):
        return not_an_input(source, "it is RDF, but has no PROV-O statement, no DCAT dataset and no lineage-kg record")
    reason = (
        "nothing in it was understood: it has no dcat:Dataset, no derivation, and no activity that both used and "
        f"generated an entity. It has {_listed(document.passed_over())}"
    )
    if _mentions(document, PROV):
        raise InputError(reason)
    return not_an_input(source, reason)


def _leads(activities: Mapping[str, Activity], names: Names, claims: set[_Pair]) -> set[_Pair]:
    """Each input with each output, unless a claim joins them. Nothing says which column or partition went where."""
    stated = {(origin.dataset, target.dataset) for origin, target in claims}
    leads: set[_Pair] = set()
    for node, activity in sorted(activities.items()):
        used, generated = (
            {end.dataset.at(end.snapshot) for end in map(names.endpoint, nodes)}
            for nodes in (activity.used, activity.generated)
        )
        if 1 not in (len(used), len(generated)) and len(used) * len(generated) > limits.MAX_PAIRS:
            raise InputError(f"the activity {names.name(node)} is past a limit: {limits.TOO_MANY_PAIRS}. Split it")
        leads.update((a, b) for a in used for b in generated if a != b and (a.dataset, b.dataset) not in stated)
        if len(leads) > limits.MAX_IN_FILE:
            break
    if len(claims) + len(leads) > limits.MAX_IN_FILE:
        raise InputError(limits.FILE_TOO_LARGE)
    return leads


def _stored(pairs: Iterable[_Pair], namespace: str) -> list[list[StoredEnd]]:
    return sorted(([stored(end, namespace) for end in pair] for pair in pairs), key=str)


def _listed(counts: Counter[str]) -> str:
    def short(node: str) -> str:
        name, known = clean_name(node[1:-1]), (PREFIXES | CATALOG_PREFIXES).items()
        return next((name.replace(iri, f"{prefix}:") for prefix, iri in known if name.startswith(iri)), name)

    ranked = sorted(counts.items(), key=lambda item: (not item[0].startswith(PROV), -item[1], item[0]))
    listed = [f"{short(name)} ({number})" for name, number in ranked[:_LISTED]]
    others = [f"others ({sum(number for _, number in ranked[_LISTED:])})"] if ranked[_LISTED:] else []
    return ", ".join(listed + others)
