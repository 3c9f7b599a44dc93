"""Reads a PROV-O document. The journal keeps the claimed pairs and the document's digest, and none of its text."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from kg.errors import InputError
from kg.model.documents import Document
from kg.model.times import format_time, parse_time
from kg.rdf.syntax import RdfFile
from kg.rdf.terms import LIN, PREFIXES, Triple
from kg.redaction.locations import clean_name
from kg.sources.files import Source
from kg.sources.prov.claims import PROV, find_claims
from kg.sources.reading import PROSE_AND_CODE, Options, Reading, not_an_input, warning

KIND = "prov"
NAMESPACE = "iri"
"""Of the datasets, unless the user names one. Their names are the entities' IRIs."""
_LIMIT = 256 * 2**20
_SUFFIXES = {".ttl", ".nt", ".nq", ".trig", ".jsonld", ".rdf"}
_NO_DATA = PROSE_AND_CODE | {".rq", ".ru", ".sparql"}
_LOOKS_LIKE_RDF = re.compile(
    r"\ufeff?(?:\s|#[^\n]*\n)*+(?:@prefix\s|@base\s|(?i:prefix\s+[\w.-]*:\s*<|base\s+<)|(?:<[^\s<>]*>|_:\S+)\s+<"
    r'|(?:\[\s*)?\{\s*"@(?:context|id|graph|type)"|(?=<)(?s:.{0,4000}?)<rdf:RDF\s)'
)
# Relative IRIs are read against this, so that names do not depend on where the file lay.
_NOWHERE = Path("/lineage-kg-document")
_TIMES = {f"{PROV}{name}>" for name in ("atTime", "generatedAtTime", "startedAtTime", "endedAtTime")}
_LISTED = 12


def recognises(source: Source) -> bool:
    if source.head is None or source.suffix in _NO_DATA:
        return False
    return source.suffix in _SUFFIXES or bool(_LOOKS_LIKE_RDF.match(source.head))


def read(source: Source, options: Options) -> Reading:
    content = source.read(_LIMIT)
    # Only the suffix, which tells the syntax: the rest of the name would get into relative IRIs.
    path = _NOWHERE / f"document{source.suffix if source.suffix in _SUFFIXES else ''}"
    try:
        triples = set(RdfFile(path, content).triples())
    except InputError as error:
        raise InputError(error.reason, source.name, error.line) from None
    if any(p.startswith(f"<{LIN}") for _, p, _ in triples):
        raise InputError(f"it has lineage-kg records, and its first 64 kB do not name {LIN}. Declare that prefix first")
    if not any(p.startswith(PROV) or o.startswith(PROV) for _, p, o in triples):
        yield not_an_input(source, "it is RDF, but has no PROV-O statement and no lineage-kg record")
        return

    digest = hashlib.sha256(content).hexdigest()
    claimed, passed_over = find_claims(triples)
    pairs = {tuple(_name(node, digest, path) for node in pair) for pair in claimed}
    if passed_over:
        yield warning("prov-not-understood", _passed_over(passed_over, len(triples)), source.name)
    if not pairs:
        message = "It names no entity as derived from another, so it gives no edge. Usage and generation imply none."
        yield warning("prov-no-derivation", message, source.name)
    body = {
        "file": Path(source.name).name,
        "namespace": clean_name(options.namespace or NAMESPACE),
        "time": _latest_time(triples),
        "pairs": sorted(map(list, pairs)),
    }
    yield Document(KIND, f"sha256:{digest}", body, (f"prov:{digest}",), source.name, whole=True)


def _name(node: str, digest: str, path: Path) -> str:
    """A blank node or a relative IRI means something only within its document, so its name says which."""
    if node[0] == "_":
        return f"_:{node.rpartition('n')[2]} in {digest[:12]}"
    base = path.resolve()
    relative = node[1:-1].removeprefix(base.as_uri()).removeprefix(f"{base.parent.as_uri()}/")
    return clean_name(relative) if relative == node[1:-1] else f"<{clean_name(relative)}> in {digest[:12]}"


def _latest_time(triples: Collection[Triple]) -> str | None:
    times = []
    for _, p, o in triples:
        if p in _TIMES and o[0] == '"':
            with suppress(ValueError):
                times.append(parse_time(o.split('"')[1]))
    return format_time(max(times)) if times else None


def _passed_over(counts: Counter[str], total: int) -> str:
    def short(node: str) -> str:
        name = clean_name(node[1:-1])
        return next((name.replace(iri, f"{prefix}:") for prefix, iri in PREFIXES.items() if name.startswith(iri)), name)

    ranked = sorted(counts.items(), key=lambda item: (not item[0].startswith(PROV), -item[1], item[0]))
    listed = [f"{short(name)} ({number})" for name, number in ranked[:_LISTED]]
    others = [f"others ({sum(number for _, number in ranked[_LISTED:])})"] if ranked[_LISTED:] else []
    return f"{counts.total()} of {total} statements were not understood as lineage: {', '.join(listed + others)}."
