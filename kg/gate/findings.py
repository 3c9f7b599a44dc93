"""From SHACL results to findings in a reader's words."""

import re
from collections.abc import Collection, Iterator, Set

from kg.model.findings import Finding, Severity
from kg.rdf.terms import literal, term
from kg.shacl.checks import Origin, Outcome, sh
from kg.shacl.graphs import Graph, MemoryGraph, StoredBlankNodeError, ends, follow
from kg.shacl.literals import datatype_of, is_well_formed, language_of, text_of
from kg.shacl.paths import Step
from kg.shacl.shapes import shorten

WELL_FORMED = Origin(
    rule="well-formed-literal",
    shape="_:wellFormedLiteral",
    component=sh("DatatypeConstraintComponent"),
    severity=sh("Violation"),
    path=None,
    messages=(),
    explanation="",
)

# A node's label comes from the first of these templates for which it has every property.
_FORMS = (
    "{source} -> {target}",
    "{expectedSource} -> {expectedTarget}",
    "{sourceDataset} -> {targetDataset}",
    "{hopFrom} -> {hopTo}",
    "{edgeSet} by {producedBy}",
    "the edges into {targetDataset}",
    "{id} of {pipeline}",
    "{ofTask}, attempt {sequence}",
    "{id}",
    "{pipeline} {version}",
    "{name} in {inRun}",
    "{name}",
    "{pipeline}",
    "{dataset}.{fieldName}@{snapshot}",
    "{dataset}.{fieldName}",
    "{dataset}@{snapshot}",
    "{alias} = {aliasOf}",
    "{start} to {end}",
    *(f"{{{name}}}" for name in ("dataset", "bounds", "reads", "writes", "mayHaveWritten", "declares")),
    *(f"{{{name}}}" for name in ("publishes", "changes", "about", "supplements", "metric", "source", "target")),
)
_FIELDS = {form: re.findall(r"\{(\w+)\}", form) for form in _FORMS}
_LABEL_DEPTH = 4
_UNREPORTED = term("lin:Unreported")


def is_mild(origin: Origin) -> bool:
    """A severity that SHACL does not define counts as a violation."""
    return origin.severity in (sh("Warning"), sh("Info"))


def severity_of(outcome: Outcome) -> Severity:
    return Severity.WARNING if is_mild(outcome.origin) else Severity.VIOLATION


def message_of(outcome: Outcome) -> str:
    if not outcome.messages:
        # Only the shapes' own terms are shortened, never the text of a value.
        words = shorten(f"{outcome.path or 'The node'} {outcome.origin.explanation}.")
        return words if outcome.value in (None, outcome.focus) else f"{words} Found {outcome.value}."
    chosen = min(outcome.messages, key=lambda message: language_of(message)[:2] not in ("", "en"))
    return text_of(chosen).removeprefix(f"{outcome.origin.rule}: ")


def ill_formed_literals(graph: MemoryGraph) -> Iterator[Outcome]:
    """Literals are checked as written, since the index turns "300"^^xsd:byte into a sound integer."""
    if not (unsound := {node for node in graph.literals if not is_well_formed(node)}):
        return
    for s, p, o in (triple for triple in graph if triple[2] in unsound):
        kind = shorten(datatype_of(o) or "")
        message = f"{literal(text_of(o))} is no valid {kind}. Mend this value of {shorten(p)}, or its datatype."
        yield Outcome(WELL_FORMED, s, o, p, (literal(message),))


def to_findings(outcomes: Collection[Outcome], graph: Graph) -> dict[Finding, str]:
    """Each distinct finding with its focus node: violations first, then by rule."""
    try:
        names = labels(graph, {outcome.focus for outcome in outcomes})
    except StoredBlankNodeError:
        names = {}
    found = {
        Finding(o.origin.rule, severity_of(o), message_of(o), text_of(o.focus), label=names.get(o.focus)): o.focus
        for o in outcomes
    }
    order = sorted(found, key=lambda f: (f.severity, f.rule, f.message, f.label or "", f.focus or ""))
    return {finding: found[finding] for finding in order}


def labels(graph: Graph, nodes: Set[str], depth: int = _LABEL_DEPTH) -> dict[str, str]:
    if not nodes or not depth:
        return {}
    present = graph.predicates(nodes)
    names = {name for fields in _FIELDS.values() for name in fields if term(f"lin:{name}") in present}
    links = {name: follow(graph, Step(term(f"lin:{name}")), nodes) for name in names}
    values = set().union(*map(ends, links.values())) - {_UNREPORTED}
    words = {value: text_of(value) for value in values if value[0] == '"'}
    words |= labels(graph, values - words.keys(), depth - 1)
    found = {}
    for node in nodes:
        known = ((name, [words[v] for v in links[name].get(node, ()) if v in words]) for name in names)
        own = {name: min(texts) for name, texts in known if texts}
        if form := next((form for form in _FORMS if all(name in own for name in _FIELDS[form])), None):
            found[node] = form.format(**own)
    return found
