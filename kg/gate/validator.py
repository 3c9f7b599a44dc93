"""The gate's front door: the profile's shapes and a team's, checked against writes, stores and files."""

import sys
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from kg import resources
from kg.errors import InputError, KgError
from kg.gate.findings import WELL_FORMED, ill_formed_literals, is_mild, severity_of, to_findings
from kg.gate.forms import need_full_form
from kg.gate.validation import Profile, Validation
from kg.model.digests import digest_text
from kg.model.findings import Finding, Severity, Suspects
from kg.rdf.syntax import RdfFile
from kg.rdf.terms import Triple, to_ntriples
from kg.shacl import writes
from kg.shacl.checks import Check, Outcome
from kg.shacl.compiler import compile_shapes, unknown_terms
from kg.shacl.engine import Engine, stored_triples
from kg.shacl.graphs import NOTHING, MemoryGraph, StoredBlankNodeError, StoredGraph
from kg.shacl.shapes import ShapesGraph, parse_turtle
from kg.sparql.protocol import Queryable

ENGINES = ("sparql", "pyshacl")


class Validator:
    def __init__(self, team_shapes: Sequence[str] = (), engine: str = "sparql") -> None:
        """`team_shapes` are Turtle texts. They may build on the profile's shapes, and cannot weaken them."""
        if engine not in ENGINES:
            raise KgError(f"there is no engine {engine!r}: choose {' or '.join(ENGINES)}")
        layers = [_profile_shapes(), _with_profile(tuple(team_shapes))] if team_shapes else [_profile_shapes()]
        self._team_shapes = tuple(team_shapes)
        self._engine = Engine(*layers, compiled=engine == "sparql")
        self.needs_full_form = bool(team_shapes) and need_full_form(map(_as_ntriples, self._team_shapes))
        """The profile has shapes for both forms. A team's are written for the full one."""

    def check_write(
        self, store: Queryable, added: Collection[Triple], removed: Collection[Triple], undescribed: Set[str] = NOTHING
    ) -> list[Finding]:
        """The findings that a change would cause in an index with no violation. Nothing is written.

        A warning that stood before is not repeated. `undescribed` nodes are known to be no subjects in the index.
        """
        ill_formed = list(ill_formed_literals(written := MemoryGraph(added)))
        plus, minus = writes.net_change(written, MemoryGraph(removed))
        try:
            graph = writes.overlay(store, plus, minus, undescribed)
            outcomes = self._engine.on_write(store, graph)
        except StoredBlankNodeError:
            outcomes = None
        if outcomes is not None:
            return list(to_findings(ill_formed + outcomes, graph))
        before = set(stored_triples(store))
        after = MemoryGraph(before.difference(minus).union(plus))
        outcomes, _ = self._engine.on_memory(after, for_store=True)
        if any(severity_of(outcome) is Severity.WARNING for outcome in outcomes):
            standing, _ = self._engine.on_memory(MemoryGraph(before), for_store=True)
            old = {outcome for outcome in standing if severity_of(outcome) is Severity.WARNING}
            outcomes = [outcome for outcome in outcomes if outcome not in old]
        return list(to_findings(ill_formed + outcomes, after))

    def lifted(self, store: Queryable, warnings: Collection[Finding]) -> set[Finding]:
        """Which of these warnings from earlier writes no longer apply."""
        nodes = {f"<{warning.focus}>" for warning in warnings}
        outcomes = self._engine.on_nodes(store, lambda _: nodes)
        now = self.validate_store(store).findings if outcomes is None else to_findings(outcomes, StoredGraph(store))
        standing = {(finding.message, finding.focus) for finding in now}
        return {warning for warning in warnings if (warning.message, warning.focus) not in standing}

    def validate_store(self, store: Queryable) -> Validation:
        outcomes, checked = self._engine.on_store(store)
        notes = [] if checked else ["No shape found a target in the store, so nothing was checked."]
        return self._validation(outcomes, to_findings(outcomes, StoredGraph(store)), checked, notes)

    def validate_suspects(self, store: Queryable, suspects: Suspects) -> Validation | None:
        """As `validate_store`, where no violation and no other warning can be. None if that does not settle it."""
        nodes = {rule: None if iris is None else {f"<{iri}>" for iri in iris} for rule, iris in suspects.items()}

        def nodes_of(check: Check) -> Set[str] | None:
            return nodes.get(check.origin.rule, NOTHING) if is_mild(check.origin) else NOTHING

        outcomes = None if self.needs_full_form else self._engine.on_nodes(store, nodes_of)
        if outcomes is None or not (outcomes or self._engine.has_targets(store)):
            return None
        return self._validation(outcomes, to_findings(outcomes, StoredGraph(store)), True, [])

    def validate_files(self, paths: Sequence[Path]) -> Validation:
        """The files as one graph. `-` is standard input."""
        files = [_File(path) for path in paths]
        graph = MemoryGraph(triple for file in files for triple in file.triples())
        outcomes, focus = self._engine.on_memory(graph)
        focus = focus | {outcome.focus for outcome in outcomes}
        outcomes += ill_formed_literals(graph)
        findings = to_findings(outcomes, graph)
        places = _places(files, set(findings.values()))
        placed = [
            replace(finding, source=places[node][0], line=places[node][1]) if node in places else finding
            for finding, node in findings.items()
        ]
        unchecked = [file.source for file in files if file.subjects.isdisjoint(focus)]
        notes = [f"No shape found a target among the nodes that {source} describes." for source in unchecked]
        return self._validation(outcomes, placed, bool(focus), notes)

    def _validation(
        self, outcomes: Iterable[Outcome], findings: Iterable[Finding], checked: bool, notes: list[str]
    ) -> Validation:
        found, shapes, programs = tuple(findings), self._engine.layers[-1], self._engine.programs()
        notes += [f"{name} is no SHACL term, so it constrains nothing." for name in unknown_terms(shapes)]
        notes += [
            f"pySHACL ran {shapes.name(shape)}, because {reason}." for shape, reason in programs[-1].uncompiled.items()
        ]
        rules = {check.origin.rule for program in programs for check in program.checks}
        rules |= {shapes.rule([shape]) for shape in programs[-1].uncompiled}
        return Validation(
            conforms=all(finding.severity is Severity.WARNING for finding in found),
            complete=not found,
            findings=found,
            profile=Profile(resources.profile_version(), resources.profile_digest()),
            checked=checked,
            notes=tuple(notes),
            team_shapes=tuple(map(digest_text, self._team_shapes)),
            rules=tuple(sorted({WELL_FORMED.rule, *rules, *(finding.rule for finding in found)})),
            results=tuple(dict.fromkeys(outcomes)),
        )


def read_shapes(path: Path) -> str:
    """A team's shapes file, in any RDF syntax, as Turtle. Raises InputError unless it can be enforced."""
    triples = list(RdfFile(path).triples())
    # Blank nodes are numbered afresh, so that the text does not depend on where the file lies.
    text = to_ntriples(parse_turtle(to_ntriples(triples), "b"))
    try:
        own, merged = (compile_shapes(s, frozenset(), True) for s in (_profile_shapes(), _with_profile((text,))))
    except InputError as error:
        raise InputError(error.reason, str(path)) from error
    if set(merged.checks) <= set(own.checks) and not merged.uncompiled:
        raise InputError("has no shape with a target and a constraint, so it would check nothing", str(path))
    return text


class _File(RdfFile):
    """Remembers which nodes it describes, so that a finding can name it."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, sys.stdin.buffer.read() if str(path) == "-" else None)
        self.subjects: set[str] = set()

    def triples(self) -> Iterator[Triple]:
        for triple in super().triples():
            self.subjects.add(triple[0])
            yield triple


def _places(files: list[_File], nodes: Set[str]) -> dict[str, tuple[str, int | None]]:
    """The first file that describes each node, or else one that mentions it."""
    places: dict[str, tuple[str, int | None]] = {}
    undescribed = set(nodes).difference(*(file.subjects for file in files))
    for file in files:
        wanted = ((nodes & file.subjects) | undescribed) - places.keys()
        lines = file.lines(wanted) if wanted else {}
        places |= {node: (file.source, lines.get(node)) for node in wanted if node in lines or node in file.subjects}
    return places


@cache
def _profile_shapes() -> ShapesGraph:
    return ShapesGraph(_parse_all([path.read_text(encoding="utf-8") for path in resources.shape_files()], "lin"))


@lru_cache(maxsize=8)
def _with_profile(texts: tuple[str, ...]) -> ShapesGraph:
    return ShapesGraph([*_profile_shapes().triples, *_parse_all(texts, "team")])


@lru_cache(maxsize=8)
def _as_ntriples(turtle: str) -> str:
    return to_ntriples(parse_turtle(turtle, "team"))


def _parse_all(texts: Iterable[str], label: str) -> list[Triple]:
    return [triple for index, text in enumerate(texts) for triple in parse_turtle(text, f"{label}{index}")]
