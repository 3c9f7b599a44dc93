"""Where edges between columns do not account for an edge between whole tables."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from kg.index import querylib
from kg.index.series import Series
from kg.model.assertions import LineageAssertion
from kg.model.codes import CaptureMethod, DescriptionKind, EvidenceKind
from kg.model.edgesets import groups_of, maker_of
from kg.model.grouping import grouped
from kg.model.references import THIS_PROGRAM, DatasetReference
from kg.questions.graph import Graph
from kg.questions.walk.columns import HopColumns
from kg.questions.walk.hops import Hop, Place, read_history, with_own_hops
from kg.questions.walk.portions import portions
from kg.questions.walk.unparsed import Unparsed
from kg.rdf.ontology import code_term
from kg.sparql.protocol import Row

_Ends: TypeAlias = tuple[DatasetReference, DatasetReference]


class Across(Enum):
    """How a walk by columns crosses an edge that does not name its column."""

    RENAME = auto()
    """Each column goes along under its own name."""
    UNKNOWN_COLUMNS = auto()
    """The write does not say which columns it used, so any of them is possible."""
    OTHER_NAME = auto()
    """The edge names the column in another case, the struct that it is in, or one of its fields."""


class Coarse(NamedTuple):
    """A hop between whole tables, for which edges between columns do not account in full."""

    hop: Hop
    across: Across = Across.UNKNOWN_COLUMNS
    in_part: bool = False
    """Its writes do name some columns."""
    columns: tuple[str, ...] = ()
    """Where given, the only columns of the target that are unaccounted for."""


class Detail:
    def __init__(self, graph: Graph, hops: Sequence[Hop], fed: HopColumns) -> None:
        self._graph, self._hops, self._fed = graph, hops, fed
        self._seen: dict[_Ends, int] = defaultdict(int)
        self._makers: dict[_Ends, set[str]] = defaultdict(set)
        """The producers of edges from columns, as `groups_of` names them."""
        self._with_values: dict[DatasetReference, set[str]] = defaultdict(set)
        self._unparsed = graph.shared(Unparsed)

    def _target(self, hop: Hop) -> DatasetReference:
        return self._ends(hop)[1]

    def _ends(self, hop: Hop) -> _Ends:
        """As the assertion names them, and not as a later rename or a shared name resolves them."""
        assert isinstance(hop.record, LineageAssertion)
        return self._graph.preferred(hop.record.source.dataset), self._graph.preferred(hop.record.target.dataset)

    def lacking(self) -> Iterator[Coarse]:
        graph = self._graph
        pairs, unparsed = graph.moves, self._unparsed.among(map(self._target, self._hops))
        # Our own parse names every column that it has no gap for. `count(*)` uses none.
        reported = [hop for hop in self._hops if not is_our_parse(hop)]
        self._learn_latest(reported)
        seen = {ends: sum(hop.seen for hop in same) for ends, same in grouped(reported, self._ends).items()}
        doubtful = {hop for hop in reported if not self._always_detailed(hop, seen[self._ends(hop)])}
        self._learn_all([hop for hop in doubtful if self._seen[self._ends(hop)]])
        hops = [h for h in self._hops if h in doubtful or self._ends(h) in pairs or self._target(h) in unparsed]
        plain = {h for h in doubtful if not self._seen[self._ends(h)] and self._ends(h) not in pairs}
        alike = self._unparsed.alike([h for h in hops if h not in doubtful and self._ends(h) not in pairs])
        mixed = [hop for hop in hops if hop not in plain and hop not in alike]
        # A search for a sure path, as across a rename, would take a portion's times from the whole hop.
        ungrouped = with_own_hops(graph, graph.by_iri(map(self._target, mixed)))
        read_history(graph, (hop for hop in mixed if self._ends(hop) in pairs or self._target(hop).iri in ungrouped))
        for hop in hops:
            if hop in plain:
                yield Coarse(hop)
            elif hop in alike:
                yield from [] if (columns := alike[hop]) is None else [Coarse(hop, in_part=True, columns=columns)]
            else:
                yield from self._portions(hop, is_doubtful=hop in doubtful)
        yield from self._never_fed([hop for hop in reported if hop not in plain and self._ends(hop) not in pairs])

    def _portions(self, hop: Hop, *, is_doubtful: bool) -> Iterator[Coarse]:
        ends = self._ends(hop)
        renamers = set(map(groups_of, self._graph.moves.get(ends, ())))

        def kind_of(maker: str) -> tuple[Across, bool, tuple[str, ...]] | None:
            if maker in renamers:
                return Across.RENAME, False, ()
            if is_doubtful and not self._is_detailed(maker, *ends):
                return Across.UNKNOWN_COLUMNS, False, ()
            columns = self._unparsed.columns(maker, ends[1])
            return None if columns is None else (Across.UNKNOWN_COLUMNS, True, columns)

        found = portions(self._graph, hop, kind_of)
        return (Coarse(found[kind], *kind) for kind in sorted(found, key=lambda kind: (kind[0].value, *kind[1:])))

    def _never_fed(self, hops: list[Hop]) -> Iterator[Coarse]:
        """A reporter that lists no columns may have filled those which others know of, and into which no edge leads."""
        graph, targets = self._graph, self._graph.by_iri(map(self._target, hops))
        rows = graph.rows("column-listers", dataset=targets, kind=[code_term(DescriptionKind.COLUMNS)[1:-1]])
        listers = {(targets[row["dataset"].value], row["reporter"].value) for row in rows}
        unlisted = [
            hop
            for hop in hops
            if isinstance(hop.record, LineageAssertion)
            and (self._target(hop), hop.record.captured_by.iri) not in listers
        ]
        self._fed.read(map(self._target, unlisted))
        for target, own in grouped(unlisted, self._target).items():
            if columns := tuple(c for c in graph.columns(target) if not self._fed.overlapping(Place(target, c))):
                yield from (Coarse(hop, in_part=True, columns=columns) for hop in own)

    def _learn_latest(self, hops: Collection[Hop]) -> None:
        names = self._graph.by_iri(end for hop in hops for end in self._ends(hop))
        for row in self._graph.rows("column-hops", target=self._graph.by_iri(map(self._target, hops))):
            if ends := self._note(row, names, [groups_of(row["producer"].value)]):
                self._seen[ends] = max(self._seen[ends], int(row["seen"].value))

    def _learn_all(self, hops: Collection[Hop]) -> None:
        graph, targets = self._graph, self._graph.by_iri(map(self._target, hops))
        names = graph.by_iri(end for hop in hops for end in self._ends(hop))
        for row in querylib.select(graph.store, "own/column-producers", target=targets):
            self._note(row, names, [groups_of(row["producer"].value)])
        rows = list(querylib.select(graph.store, "groups/column-sets", target=targets))
        uses = grouped(graph.records.recent.since(Series.GROUPS, {r["set"].value for r in rows}, None), itemgetter(0))
        for row in rows:
            self._note(row, names, [maker_of(group) for _, (_, group) in uses[row["set"].value]])

    def _note(self, row: Row, names: Mapping[str, DatasetReference], makers: Collection[str]) -> _Ends | None:
        """That some producers made an edge between columns. Gives its tables, if its source is among the names."""
        source, target = names.get(row["source"].value), names[row["target"].value]
        self._with_values[target].update(makers if row["named"] else ())
        if source is None:
            return None
        self._makers[source, target].update(makers)
        return source, target

    def _is_detailed(self, maker: str, source: DatasetReference, target: DatasetReference) -> bool:
        return maker in self._makers[source, target] and maker in self._with_values[target]

    def _always_detailed(self, hop: Hop, seen: int) -> bool:
        """The summary shows that without the history: the latest has its columns, and they were seen as often.

        `seen` counts all the hops between its tables. Where one of their edges was withdrawn, counts prove nothing.
        """
        assert isinstance(hop.record, LineageAssertion)
        ends = self._ends(hop)
        if not self._is_detailed(groups_of(hop.record.produced_by), *ends):
            return False
        return hop.seen == 1 or (seen <= self._seen[ends] and ends not in self._graph.shared(_withdrawn_pairs))


def _withdrawn_pairs(graph: Graph) -> set[_Ends]:
    pairs = [(row["source"].value, row["target"].value) for row in graph.rows("withdrawn-pairs")]
    datasets = graph.records.load(DatasetReference, {iri for pair in pairs for iri in pair})
    named = {str(dataset.iri): graph.preferred(dataset) for dataset in datasets}
    return {(named[source], named[target]) for source, target in pairs}


def is_our_parse(hop: Hop) -> bool:
    edge = hop.record
    return (
        isinstance(edge, LineageAssertion)
        and (edge.capture_method, edge.captured_by) == (CaptureMethod.PARSED, THIS_PROGRAM)
        and any(cited.kind is EvidenceKind.CODE for cited in edge.evidence)
    )
