"""A validation as a SHACL report, SARIF or JUnit. Whatever the data says stays text in each."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from kg.gate.findings import message_of
from kg.gate.validation import Validation
from kg.model.findings import Finding, Severity
from kg.rdf.terms import PREFIXES, literal, prefix_lines
from kg.shacl.checks import SH, Outcome

# What XML cannot hold, and line breaks, which would pass for the start of another finding.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def turtle(validation: Validation) -> str:
    """The standard SHACL report. In it even a warning makes `sh:conforms` false, as the standard demands."""
    prefixes = {"sh": SH, **{name: PREFIXES[name] for name in ("lin", "owl", "prov", "rdfs")}}
    profile = validation.profile
    statements = [
        "[] a sh:ValidationReport",
        f"sh:conforms {str(validation.complete).lower()}",
        f"prov:used [ owl:versionInfo {literal(profile.version)} ; lin:digest {literal(profile.digest)} ]",
        *(f"prov:used [ lin:digest {literal(digest)} ]" for digest in validation.team_shapes),
        *(f"rdfs:comment {literal(_printable([note]))}" for note in validation.notes),
        *sorted(map(_shacl_result, validation.results)),
    ]
    return f"{prefix_lines(prefixes)}\n" + " ;\n    ".join(statements) + " .\n"


def sarif(validation: Validation, checked: str = "lineage-graph") -> str:
    properties = {key: value for key, value in validation.to_json().items() if key != "findings"}
    return sarif_of(validation.findings, validation.rules, validation.notes, properties, checked)


def sarif_of(
    findings: Iterable[Finding], rules: Iterable[str], notes: Iterable[str], properties: dict[str, Any], checked: str
) -> str:
    """GitHub refuses a result without a file. One whose file is not known is put at the first line of `checked`."""
    notices = [{"level": "note", "message": _sarif_message(note)} for note in notes]
    run = {
        "tool": {"driver": {"name": "lineage-kg", "rules": [{"id": rule} for rule in rules]}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notices}],
        "results": [_sarif_result(finding, checked) for finding in findings],
        "properties": properties,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def junit(validation: Validation, strict: bool = False) -> str:
    """One test case for each rule. With `strict`, a warning fails it too."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="kg validate", errors="0")
    properties = ElementTree.SubElement(suite, "properties")
    named = [("profile.version", validation.profile.version), ("profile.digest", validation.profile.digest)]
    for name, value in [*named, *(("team-shapes.digest", digest) for digest in validation.team_shapes)]:
        ElementTree.SubElement(properties, "property", name=name, value=value)
    for rule in validation.rules:
        case = ElementTree.SubElement(suite, "testcase", classname="lineage-kg", name=_printable([rule]))
        findings = [finding for finding in validation.findings if finding.rule == rule]
        if failed := [finding for finding in findings if strict or finding.severity is Severity.VIOLATION]:
            failure = ElementTree.SubElement(case, "failure", message=_printable([failed[0].message]), type="SHACL")
            failure.text = _printable(_details(findings))
        elif findings:
            ElementTree.SubElement(case, "system-out").text = _printable(_details(findings))
        elif not validation.checked:
            ElementTree.SubElement(case, "skipped", message="No shape found a target.")
    if validation.notes:
        ElementTree.SubElement(suite, "system-out").text = _printable(validation.notes)
    for name, tag in {"tests": "testcase", "failures": "*/failure", "skipped": "*/skipped"}.items():
        suite.set(name, str(len(suite.findall(tag))))
    ElementTree.indent(root)
    return f"{ElementTree.tostring(root, 'us-ascii', xml_declaration=True).decode()}\n"


def _subject(finding: Finding) -> str:
    return f"{finding.label}  ({finding.focus})" if finding.label else finding.focus or ""


def _details(findings: list[Finding]) -> Iterator[str]:
    for finding in findings:
        where = ":".join(str(part) for part in (finding.source, finding.line) if part)
        place = f"{where}  {_subject(finding)}" if where else _subject(finding)
        yield f"{finding.severity}: {place}: {finding.message}"


def _printable(lines: Iterable[str]) -> str:
    return "\n".join(_UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", line) for line in lines)


def _shacl_result(outcome: Outcome) -> str:
    origin = outcome.origin
    parts = [
        ("a", "sh:ValidationResult"),
        ("lin:rule", literal(origin.rule)),
        ("sh:resultSeverity", origin.severity),
        ("sh:focusNode", outcome.focus),
        ("sh:resultPath", outcome.path),
        ("sh:value", outcome.value),
        ("sh:sourceShape", origin.shape),
        ("sh:sourceConstraintComponent", origin.component),
        ("sh:sourceConstraint", origin.constraint),
        *(("sh:resultMessage", message) for message in outcome.messages or [literal(message_of(outcome))]),
    ]
    return "sh:result [\n        " + " ;\n        ".join(f"{p} {o}" for p, o in parts if o) + " ]"


def _sarif_message(words: str) -> dict[str, str]:
    # Viewers turn [text](target) into a link.
    return {"text": re.sub(r"([\[\]])", r"\\\1", words)}


def _sarif_uri(file: str) -> str:
    """Code scanning finds a file by its path from the repository's root, where a CI job runs."""
    path = Path(os.path.normpath(Path(file).absolute()))
    if not path.is_relative_to(Path.cwd()):
        return path.as_uri()
    return quote(path.relative_to(Path.cwd()).as_posix(), errors="surrogateescape")


def _sarif_result(finding: Finding, checked: str) -> dict[str, Any]:
    name = {"name": finding.label or finding.focus, "fullyQualifiedName": finding.focus}
    place = {
        "artifactLocation": {"uri": _sarif_uri(finding.source or checked)},
        "region": {"startLine": finding.line or 1},
    }
    identity = json.dumps([finding.rule, finding.focus, finding.message]).encode()
    return {
        "ruleId": finding.rule,
        "level": "error" if finding.severity is Severity.VIOLATION else "warning",
        "message": _sarif_message(f"{_subject(finding)}: {finding.message}"),
        "locations": [{"physicalLocation": place, "logicalLocations": [name]}],
        "partialFingerprints": {"finding/v1": hashlib.sha256(identity).hexdigest()},
    }
