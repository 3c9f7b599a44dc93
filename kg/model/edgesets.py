"""The compact form of assertions: edges that are stored once, and the groups that say who made them, and when.

A group and its set give the same assertions, with the same ids, as would be stored one by one. A member of a group is
always current, and no record links to it: before anything happens to it, it is spelled out as a record of its own.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from enum import Enum, auto
from functools import cached_property, lru_cache

from kg.model.assertions import LineageAssertion, grain_of
from kg.model.codes import CaptureMethod, Confidence, EvidenceKind, Granularity, Mode, Subtype
from kg.model.digests import Id, mint
from kg.model.record import UNREPORTED, Record, key_part
from kg.model.references import Columns, DatasetReference, Endpoint, Evidence, Software

ASSERTION, GROUP, EDGE_SET, SHARED_EDGE = (
    f"urn:lineage-kg:{kind}:" for kind in (LineageAssertion.KIND, "group", "edge-set", "shared-edge")
)
"""How the IRIs of these records start."""
COMPACT_KINDS = (GROUP, EDGE_SET, SHARED_EDGE)
_NO_SET = Id("")
ID_START = 6
"""How many digits of each member's id a group keeps, so that the member can be found by its id."""
_MOST_ALSO_READ = 4
"""A report that was read with more keeps a record of its own, since each group of its attempt would list them all."""


class Form(Enum):
    """The form of the graph that a reader needs."""

    COMPACT = auto()
    FULL = auto()
    """Every assertion is spelled out, and there is no group, edge set or shared edge."""
    EITHER = auto()


@dataclass(frozen=True)
class SharedEdge(Record):
    """One hop, without producer, evidence, times or snapshots."""

    KIND = "shared-edge"
    hop_from: Endpoint
    hop_to: Endpoint
    hop_from_dataset: Id
    hop_to_dataset: Id
    hop_grain: Granularity
    dependency_mode: Mode
    subtype: Subtype
    capture_method: CaptureMethod
    of_hop: Id
    masking: bool | None = field(default=None, metadata=UNREPORTED)

    @cached_property
    def iri(self) -> Id:
        return shared_edge_iri(self.of_hop)


def shared_edge_iri(hop: str) -> Id:
    return Id(SHARED_EDGE + hop.rpartition(":")[2])


@lru_cache(maxsize=2**16)
def shared_edge(
    source: Endpoint, target: Endpoint, mode: Mode, subtype: Subtype, method: CaptureMethod, masking: bool | None
) -> SharedEdge:
    """The ends are unpinned."""
    grain = grain_of(source, target)
    hop = mint("hop", [source.iri, target.iri, grain, mode, subtype, method, masking, False])
    return SharedEdge(
        source, target, source.dataset.iri, target.dataset.iri, grain, mode, subtype, method, hop, masking
    )


@dataclass(frozen=True)
class EdgeSet(Record):
    KIND = "edge-set"
    target_dataset: DatasetReference
    capture_method: CaptureMethod
    member: tuple[Id, ...]

    @cached_property
    def iri(self) -> Id:
        return mint(self.KIND, sorted(self.member))


@dataclass(frozen=True, kw_only=True)
class AssertionGroup(Record):
    """One attempt's assertions of all the edges of a set."""

    KIND = "group"
    produced_by: Id
    confidence: Confidence
    evidence: tuple[Evidence, ...] = ()
    report_name: str | None = None
    """With the next two, the run report that it cites besides. No other run shares that, so it gets no record."""
    report_digest: str | None = None
    also_read: tuple[str, ...] = ()
    captured_by: Software
    occurred_at: datetime
    not_before: datetime | None = None
    logic_digest: str | None = None
    inference_rule: str | None = None
    source_pin: tuple[Endpoint, ...] = ()
    """The snapshot that was read of each source dataset that has one."""
    target_pin: Endpoint | None = None
    edge_set: Id = _NO_SET
    id_starts: str = ""

    @cached_property
    def iri(self) -> Id:
        """It starts alike for all the groups of one producer, so that the journal finds them together."""
        content = mint(self.KIND, [key_part(getattr(self, part.name)) for part in fields(self)])
        return Id(groups_of(self.produced_by) + content[-16:])

    def citing(self, evidence: Sequence[Evidence]) -> "AssertionGroup":
        """The group with this evidence."""
        for report in evidence:
            fits = report.digest and report.locator is None and len(report.also_read) <= _MOST_ALSO_READ
            # Its IRI is worked out again from the name, which must therefore be stored just as it is.
            if report.kind is EvidenceKind.RUN_REPORT and fits and report.name.isprintable():
                others = tuple(cited for cited in evidence if cited != report)
                name, digest, also_read = report.name, report.digest, report.also_read
                return replace(self, evidence=others, report_name=name, report_digest=digest, also_read=also_read)
        return replace(self, evidence=tuple(evidence))

    @cached_property
    def report(self) -> Evidence | None:
        if self.report_name is None:
            return None
        return Evidence(EvidenceKind.RUN_REPORT, self.report_name, self.report_digest, also_read=self.also_read)

    @cached_property
    def cited(self) -> tuple[Evidence, ...]:
        """All its evidence, in the order in which a stored assertion's is read."""
        return tuple(sorted((*self.evidence, self.report), key=key_part)) if self.report else self.evidence

    def ends(self, edge: SharedEdge) -> tuple[Endpoint, Endpoint]:
        if not self.source_pin:
            return edge.hop_from, _pinned(edge.hop_to, self.target_pin)
        read = next((pin for pin in self.source_pin if pin.dataset.iri == edge.hop_from_dataset), None)
        return _pinned(edge.hop_from, read), _pinned(edge.hop_to, self.target_pin)

    def id_of(self, edge: SharedEdge) -> Id:
        """The id of the assertion of an edge. It is `LineageAssertion.iri`, without the cost of the record."""
        source, target = self.ends(edge)
        how = edge.hop_grain, edge.capture_method, edge.dependency_mode, edge.subtype
        return self.id_between(source.iri, target.iri, *how)

    def id_between(
        self, source: str, target: str, grain: Granularity, method: CaptureMethod, mode: Mode, subtype: Subtype
    ) -> Id:
        """The same, from the IRIs of the ends as this group pins them."""
        return mint(
            LineageAssertion.KIND, [self.produced_by, source, target, grain, method, self._cited_iris, mode, subtype]
        )

    @cached_property
    def _cited_iris(self) -> list[str]:
        return sorted(map(key_part, self.cited))

    def assertion(self, edge: SharedEdge) -> LineageAssertion:
        source, target = self.ends(edge)
        return LineageAssertion(
            produced_by=self.produced_by,
            source=source,
            target=target,
            granularity=edge.hop_grain,
            capture_method=edge.capture_method,
            confidence=self.confidence,
            evidence=self.cited,
            captured_by=self.captured_by,
            occurred_at=self.occurred_at,
            not_before=self.not_before,
            dependency_mode=edge.dependency_mode,
            subtype=edge.subtype,
            masking=edge.masking,
            logic_digest=self.logic_digest,
            inference_rule=self.inference_rule,
        ).named(self.id_of(edge))


def groups_of(producer: str) -> str:
    """How the IRIs of a producer's groups start."""
    return maker_of(mint(AssertionGroup.KIND, [producer]))


def maker_of(group: str) -> str:
    """What `groups_of` gives for the producer of a group."""
    return group[:-16]


def id_start(iri: str) -> str:
    return iri.removeprefix(ASSERTION)[:ID_START]


def _pinned(end: Endpoint, pin: Endpoint | None) -> Endpoint:
    return end if pin is None else end.dataset.at(pin.snapshot, end.field_name, partition=end.partition)


@dataclass(frozen=True, eq=False)
class Grouped(Record):
    """A group with its set and edges at hand, as the builder gives it. Only its parts are stored."""

    group: AssertionGroup
    edge_set: EdgeSet
    edges: Mapping[Id, SharedEdge]
    """By the id of each one's assertion."""

    @classmethod
    def of(cls, group: AssertionGroup, edges: Sequence[SharedEdge]) -> "Grouped":
        """The group, pointed at the set of these edges. They have one target dataset and one capture method."""
        sources = {edge.hop_from_dataset for edge in edges}
        by_id = {group.id_of(edge): edge for edge in edges}
        edge_set = EdgeSet(edges[0].hop_to.dataset, edges[0].capture_method, tuple(edge.iri for edge in edges))
        pins = tuple(pin for pin in group.source_pin if pin.dataset.iri in sources)
        starts = " ".join(sorted(map(id_start, by_id)))
        return cls(replace(group, source_pin=pins, edge_set=edge_set.iri, id_starts=starts), edge_set, by_id)

    @cached_property
    def iri(self) -> Id:
        return self.group.iri

    def only(self, ids: Iterable[Id]) -> "Grouped":
        return self.of(self.group, [self.edges[iri] for iri in ids])

    def assertions(self) -> list[LineageAssertion]:
        return [self.group.assertion(edge) for edge in self.edges.values()]


def contradicting(groups: Iterable[Grouped]) -> set[Id]:
    """The ids that two of these groups give to assertions which differ."""
    said: dict[Id, tuple[Id, Id]] = {}
    found: set[Id] = set()
    for group, edges in ((each.group, each.edges) for each in groups):
        common = replace(group, source_pin=(), edge_set=_NO_SET, id_starts="").iri
        found.update(
            iri for iri, edge in edges.items() if said.setdefault(iri, (common, edge.iri)) != (common, edge.iri)
        )
    return found


def ungrouped(records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        if isinstance(record, Grouped):
            yield from record.assertions()
        else:
            yield from record.endpoints() if isinstance(record, Columns) else [record]
