"""The gate's front door."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from kg import resources
from kg.errors import InputError, KgError
from kg.gate.validation import Profile, Validation
from kg.model.findings import Finding, Severity
from kg.rdf.terms import LIN, Triple, to_ntriples
from kg.store.protocol import Store

_EVERYTHING = "CONSTRUCT { ?s ?p ?o } WHERE { ?s ?p ?o }"


class Validator:
    def __init__(self, team_shapes: Sequence[str] = (), engine: str = "sparql") -> None:
        self._shapes = [*(path.read_text(encoding="utf-8") for path in resources.shape_files()), *team_shapes]

    def check_write(
        self, store: Store, added: Collection[Triple], removed: Collection[Triple]
    ) -> list[Finding]:
        """Findings on the graph as the change would leave it. The store is not written."""
        graph = set(store.construct(_EVERYTHING))
        graph -= {quad.triple for quad in ox.parse(to_ntriples(removed), ox.RdfFormat.N_TRIPLES)}
        graph |= {quad.triple for quad in ox.parse(to_ntriples(added), ox.RdfFormat.N_TRIPLES)}
        touched = {node for s, _, o in (*added, *removed) for node in (s, o)}
        return [
            finding
            for finding in self._run(graph).findings
            if finding.severity is Severity.VIOLATION or f"<{finding.focus}>" in touched
        ]

    def validate_store(self, store: Store) -> Validation:
        return self._run(set(store.construct(_EVERYTHING)))

    def validate_files(self, paths: Sequence[Path]) -> Validation:
        return self._run({triple for path in paths for triple in _read(path)})

    def _run(self, triples: Collection[ox.Triple]) -> Validation:
        import pyshacl
        from rdflib import SH, Graph, URIRef

        shapes = Graph()
        for text in self._shapes:
            shapes.parse(data=text, format="turtle")
        data = Graph().parse(data="".join(f"{triple} .\n" for triple in triples), format="nt")
        report: Any = pyshacl.validate(data, shacl_graph=shapes, inference="none")[1]
        if not isinstance(report, Graph):
            raise KgError(f"pySHACL failed: {report}")
        findings = []
        for result in report.objects(None, SH.result):
            shape = report.value(result, SH.sourceShape)
            holder = shapes.value(None, SH.property, shape) or shape
            rule = str(shapes.value(holder, URIRef(f"{LIN}rule")) or holder)
            violation = report.value(result, SH.resultSeverity) == SH.Violation
            message = str(report.value(result, SH.resultMessage)).removeprefix(f"{rule}: ")
            severity = Severity.VIOLATION if violation else Severity.WARNING
            findings.append(Finding(rule, severity, message, str(report.value(result, SH.focusNode))))
        conforms = all(finding.severity is Severity.WARNING for finding in findings)
        profile = Profile(resources.profile_version(), resources.profile_digest())
        return Validation(conforms, not findings, tuple(dict.fromkeys(findings)), profile)


def read_shapes(path: Path) -> str:
    """A team's shapes file, as Turtle."""
    return "".join(f"{triple} .\n" for triple in _read(path))


def _read(path: Path) -> list[ox.Triple]:
    try:
        return [quad.triple for quad in ox.parse(path=path, rename_blank_nodes=True)]
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(str(error), str(path)) from error
