"""The file and line that a stored record came from. The graph does not say, so its documents are derived again."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace

from kg.index import querylib
from kg.journal.documents import Documents, Family
from kg.journal.log import Log
from kg.journal.records import IRI_IS, Records
from kg.model.assertions import LineageAssertion
from kg.model.documents import COPY
from kg.model.edgesets import ASSERTION
from kg.model.findings import Finding
from kg.rdf.encoding import encode
from kg.sources.registry import derive
from kg.sparql.protocol import Queryable

Origin = tuple[str | None, int | None]


def located(log: Log, store: Queryable, findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """The findings, each with the place of its focus as it was when ingested, where the journal can tell."""
    records, wanted = Records(log), defaultdict[str, set[str]](set)
    foci = {finding.focus for finding in findings if finding.focus}
    # A member of a group has no record of its own, and comes from the same family as its producer.
    asserted = querylib.decoder(store).load(LineageAssertion, [iri for iri in foci if iri.startswith(ASSERTION)])
    producers: dict[str, str] = {edge.iri: edge.produced_by for edge in asserted}
    for focus in foci:
        if families := records.families(focus) or records.families(producers.get(focus, "")):
            wanted[min(families)].add(focus)
    origins: dict[str | None, Origin] = {}
    for family in Documents(log).families(wanted):
        origins.update(_origins(family, {iri for key in family.keys for iri in wanted.get(key, ())}).items())
    origins.update(_by_ingest(log, foci - origins.keys()).items())
    places = (origins.get(finding.focus, (None, None)) for finding in findings)
    return tuple(replace(f, source=source, line=line) for f, (source, line) in zip(findings, places, strict=True))


def _origins(family: Family, iris: Set[str]) -> dict[str, Origin]:
    """The place that the source names for a record, or else the first document that gives the record by itself."""
    documents = sorted(family.documents, key=lambda document: (document.source or "", document.line or 0))
    if not documents:
        return {}
    if documents[0].kind == COPY:
        return dict.fromkeys(iris, (documents[0].source, None))
    named = derive(family.documents, family.context).origins
    found = {iri: named[iri] for iri in iris if iri in named}
    for document in documents:
        if len(found) == len(iris):
            break
        for record, _ in encode(derive([document], family.context).records):
            if record.iri in iris:
                found.setdefault(record.iri, (document.source, document.line))
    return dict.fromkeys(iris, (documents[0].source, None)) | found


def _by_ingest(log: Log, iris: Set[str]) -> dict[str, Origin]:
    """No family vouches for some records, such as endpoints. Their file is known if their ingest read only one."""
    sources = defaultdict[str, list[str | None]](list)
    for ingest, source, _ in Documents(log).sources() if iris else ():
        sources[ingest].append(source)
    first = f"SELECT min(+added) FROM records WHERE {IRI_IS}"
    query = f"SELECT ingest FROM commits WHERE seq >= ({first}) ORDER BY seq LIMIT 1"
    ingests = ((iri, ingest) for iri in iris for (ingest,) in log.db.execute(query, {"iri": iri}))
    return {iri: (sources[ingest][0], None) for iri, ingest in ingests if len(sources[ingest]) == 1}
