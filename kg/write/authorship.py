"""Nobody confirms their own correction."""

from collections.abc import Iterator, Sequence

from kg.journal.signatures import signatures
from kg.model.actors import name_key
from kg.model.assertions import EvidencedActivity, LineageAssertion
from kg.model.codes import ActivityKind
from kg.model.documents import COPY
from kg.model.findings import Finding, Severity
from kg.model.grouping import grouped
from kg.model.logs import Justification, LoggedWrite
from kg.questions.graph import Graph
from kg.write.writer import Writer

OWN_CORRECTION = "own-correction"
_STATING = ("corrections", "runs", "edges", "justifications")


def own_corrections(writer: Writer, graph: Graph, edges: Sequence[LineageAssertion], agent: str) -> tuple[Finding, ...]:
    """A finding for each change by hand behind these edges that the agent made, explained, or sent to the server."""
    by_producer = grouped(edges, lambda edge: edge.produced_by)
    activities = {found.iri: found for found in graph.records.load(EvidencedActivity, by_producer)}
    findings = []
    for producer, made in by_producer.items():
        activity = activities.get(producer)
        records: list[str] = [edge.iri for edge in made if edge.manual]
        names = []
        if activity and (records or activity.kind is ActivityKind.LOGGED):
            writes = graph.linking(LoggedWrite, "made_by", [producer])
            explained = graph.linking(Justification, "justifies", [write.iri for write in writes])
            names += [activity.agent.name, *(found.agent.name for found in explained)]
            records += [found.iri for found in explained]
        if name_key(agent) in map(name_key, [*names, *_who_stated(writer, records)]):
            message = f"{agent} made, explained or sent this correction, so another steward must confirm it."
            findings.append(Finding(OWN_CORRECTION, Severity.VIOLATION, message, made[0].iri))
    return tuple(findings)


def _who_stated(writer: Writer, records: Sequence[str]) -> Iterator[str]:
    """A file may name any agent, so the name under which the server took it counts too."""
    keys = {family for iri in records for family in writer.records.families(iri)}
    signed = signatures(writer.log) if keys else {}
    for document in (document for family in writer.documents.families(keys) for document in family.documents):
        if document.kind == COPY or document.body.get("section") in _STATING:
            yield from filter(None, [document.body.get("item", {}).get("agent")])
            if signature := signed.get(writer.documents.ingest_of(document.digest)):
                yield signature.actor.name
