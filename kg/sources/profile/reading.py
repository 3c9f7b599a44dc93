"""Reads an export as a copy of its records. What a store derives from records is left out, and derived again."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyoxigraph as ox

from kg.errors import InputError
from kg.model.assertions import LineageAssertion
from kg.model.digests import digest_text
from kg.model.documents import COPY, Document
from kg.model.edgesets import COMPACT_KINDS
from kg.model.references import DatasetReference, Endpoint
from kg.rdf.decoding import Decoder
from kg.rdf.projection import SHORTCUTS, ended, is_whole, project
from kg.rdf.terms import LIN, PREFIXES, TYPE, Triple, term, to_ntriples
from kg.sources.files import Source
from kg.sources.profile.compact import decoder_of, spell_out
from kg.sources.reading import PROSE_AND_CODE, Format, Importer, Reading, warning

MAX_SIZE = 2**31
_NOT_RDF = PROSE_AND_CODE | {".ipynb", ".rq", ".sparql", ".yaml", ".yml", ".csv", ".tsv", ".jsonl", ".log"}
_OURS, _PROV = f"<{LIN}", f"<{PREFIXES['prov']}"
_HOP, _DERIVED_FROM, _SAME_AS = term("lin:Hop"), term("prov:wasDerivedFrom"), term("owl:sameAs")
_HOP_LINK, _DESCRIBES, _EXPORT = term("lin:hop"), term("lin:describes"), "<urn:lineage-kg:export>"
_HOPS = "<urn:lineage-kg:hop:"
_NAMED = term("lin:DatasetReference"), term("lin:Endpoint")


def recognises(source: Source) -> bool:
    head = source.head or ""
    # The ontology and the shapes use the namespace too, and hold no records.
    is_profile = source.named.in_folder and any(
        mark in head for mark in ("shacl#", "skos:definition", "skos:example", "dx/prof/")
    )
    return LIN in head and '"eventTime"' not in head and source.suffix not in _NOT_RDF and not is_profile


def copy_in(source: Source) -> Reading:
    from kg.rdf.syntax import RdfFile

    # Oxigraph gives each literal one spelling, and the journal must hold the one that the index gives back.
    graph = ox.Store()
    graph.bulk_load(to_ntriples(RdfFile(Path(source.name), source.read(MAX_SIZE)).triples()), ox.RdfFormat.N_TRIPLES)
    spell_out(graph, source.name)
    about: dict[str, list[Triple]] = defaultdict(list)
    for quad in graph:
        about[subject := str(quad.subject)].append((subject, str(quad.predicate), str(quad.object)))

    ignored: Counter[str] = Counter()
    kept = sorted(_records(about, ignored))
    if not kept:
        raise InputError("it uses the profile's namespace, and holds no record", source.name)
    if any(part.startswith("_:") for triple in kept for part in triple):
        raise InputError("a record is, or points at, a blank node. Give each an IRI", source.name)
    if taken := next((s for s, _, _ in kept if s[1:].startswith(COMPACT_KINDS)), None):
        raise InputError(f"{taken} has the IRI of a part of an edge set, and is none. Give it another", source.name)
    decoder = decoder_of(graph)
    kept += _unbacked(decoder, about, kept)
    if misnamed := _misnamed(decoder, kept):
        message = (
            f"{len(misnamed)} dataset(s) or endpoint(s) lack the IRI that follows from their name, such as "
            f"<{misnamed[0].iri}> for <{replace(misnamed[0]).iri}>. Questions by name miss what this file says of them."
        )
        yield warning("not-understood", message, source.name)
    if ignored:
        listed = ", ".join(f"{name} ({number})" for name, number in ignored.most_common(5))
        yield warning(
            "not-understood", f"{ignored.total()} triples are about no record, and were left out: {listed}", source.name
        )
    text = to_ntriples(kept)
    digest = digest_text(text)
    yield Document(COPY, digest, {"triples": text}, (f"copy:{digest}",), source.name, whole=True)


def _records(about: dict[str, list[Triple]], ignored: Counter[str]) -> Iterator[Triple]:
    """A record keeps what other vocabularies say of it, but not its PROV, which only the projection may state."""
    described = {o for triples in about.values() for _, p, o in triples if p == _DESCRIBES}
    for subject, triples in about.items():
        if subject == _EXPORT or subject.startswith(_HOPS) or (subject, TYPE, _HOP) in triples:
            continue
        if subject.startswith(_OURS) or not any((o if p == TYPE else p).startswith(_OURS) for _, p, o in triples):
            ignored.update(p for _, p, _ in triples)
            continue
        for s, p, o in triples:
            derived = p == _HOP_LINK or p.startswith(_PROV) or (p == _SAME_AS and o == s)
            derived = derived or (p in SHORTCUTS and s in described)
            if not derived and not (p == TYPE and o.startswith("<http://www.w3.org/")):
                yield s, p, o


def _misnamed(decoder: Decoder, kept: list[Triple]) -> list[DatasetReference | Endpoint]:
    named = [s[1:-1] for s, p, o in kept if p == TYPE and o in _NAMED]
    records: list[DatasetReference | Endpoint] = [
        *decoder.load(DatasetReference, named),
        *decoder.load(Endpoint, named),
    ]
    return [found for found in records if found.iri != replace(found).iri]


def _unbacked(decoder: Decoder, about: dict[str, list[Triple]], kept: list[Triple]) -> list[Triple]:
    """Derivations that no assertion in the file projects. They go to the gate, which names the rule."""
    stated = {triple for triples in about.values() for triple in triples if triple[1] == _DERIVED_FROM}
    if stated:
        assertion, closed = term("lin:LineageAssertion"), ended(kept)
        current = {s[1:-1] for s, p, o in kept if p == TYPE and o == assertion} - closed
        for edge in filter(is_whole, decoder.load(LineageAssertion, current)):
            stated.difference_update(project(edge))
    return sorted(triple for triple in stated if not triple[0].startswith("_:"))


IMPORTER = Importer([Format(recognises, lambda source, _: copy_in(source))])
