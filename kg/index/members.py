"""Reads the members of groups as if each assertion had a record of its own, so that a question fits both forms.

A query in `queries/answers/` sees only the assertions that are spelled out. Where `queries/groups/` has a query of
the same name, that gives the rows for the members. Folded state reports are read in the same way.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import fields
from datetime import datetime
from functools import cache, partial
from typing import Any, NamedTuple

import pyoxigraph as ox

from kg import resources
from kg.index import querylib, reports
from kg.index.fetching import fetch
from kg.index.recent import Recent
from kg.index.series import Series
from kg.model.assertions import LineageAssertion, hop_iri
from kg.model.codes import CaptureMethod, Granularity, Mode, Subtype
from kg.model.edgesets import ASSERTION, ID_START, AssertionGroup, SharedEdge, id_start
from kg.model.grouping import grouped
from kg.model.references import Endpoint
from kg.model.runs import StateReport
from kg.model.times import parse_time
from kg.rdf.decoding import Decoder, Fetch, R
from kg.rdf.encoding import property_term
from kg.rdf.expansion import load_groups
from kg.rdf.ontology import codes
from kg.rdf.terms import LIN, RECORDED_AT, literal
from kg.sparql.protocol import Queryable, Row

_SIDES = {"source": f"{LIN}hopFrom", "target": f"{LIN}hopTo"}
_OF_A_GROUP = {field.name for field in fields(AssertionGroup)}
_FEW_IDS = 3
"""Up to so many ids are each searched for in the store. For more, the starts of all ids are read once."""


@cache
def _has_query(name: str) -> bool:
    return (resources.folder("queries") / "groups" / f"{name}.rq").is_file()


class _Completed:
    """A row, with more variables."""

    def __init__(self, row: Row | None, **more: Any) -> None:
        self._row, self._more = row, more

    def __getitem__(self, variable: str, /) -> Any:
        return self._more[variable] if variable in self._more or self._row is None else self._row[variable]


class _FoldedReport:
    """A row of `groups/reports`. Its id is seldom needed, and so is worked out only then."""

    def __init__(self, row: Row) -> None:
        self._row = row

    def __getitem__(self, variable: str, /) -> Any:
        return ox.NamedNode(reports.iri_of(self._row)) if variable == "report" else self._row[variable]


class LastUse(NamedTuple):
    """A shared edge in one of its sets, with a group that was the last to use that set, and the number that have."""

    hop: str
    member: str
    edge_set: str
    group: str
    seen: int

    @classmethod
    def of(cls, row: Row) -> "LastUse":
        """From a row of `groups/hops`."""
        return cls(row["hop"].value, row["member"].value, row["set"].value, row["group"].value, int(row["seen"].value))


class Members(Decoder):
    """A decoder that also finds the members of groups."""

    def __init__(self, store: Queryable, fetching: Fetch | None = None) -> None:
        super().__init__(fetching or partial(fetch, store))
        self._store, self.recent = store, Recent(store)
        self._made: dict[tuple[str, str], LineageAssertion] = {}
        self._group_of: dict[str, str] = {}
        self._sets: dict[str, list[Row]] = {}
        self._searched: set[str] = set()

    def load(self, kind: type[R], iris: Iterable[str]) -> list[R]:
        iris = list(iris)
        found = super().load(kind, iris)
        if issubclass(LineageAssertion, kind) and len(found) < len(iris):
            unseen = {iri for iri in iris if iri.startswith(ASSERTION) and self._record(iri) is None}
            if unseen := unseen - self._searched:
                self._searched |= unseen
                # Answers show the latest assertion of each edge, so most ids that come back are of those.
                for query in ("groups/latest-id-starts", "groups/id-starts"):
                    self._search({id_start(iri) for iri in unseen if self._record(iri) is None}, query)
                return super().load(kind, iris)
        return found

    def recorded_at(self, iri: str) -> datetime | None:
        """Few answers show it, so it is not fetched with the record."""
        wanted = {"record": [self._group_of.get(iri, iri)], "property": [RECORDED_AT[1:-1]]}
        times = [parse_time(row["value"].value) for row in querylib.select(self._store, "answers/properties", **wanted)]
        if not times and (group := self.one(AssertionGroup, wanted["record"][0])):
            return self.recorded_at(group.produced_by)
        return min(times, default=None)

    def starting_with(self, digits: str) -> list[str]:
        """The ids of the members whose last part starts so."""
        return [edge.iri for edge in self._search({digits[:ID_START]}) if edge.iri.startswith(ASSERTION + digits)]

    def _search(self, starts: Collection[str], query: str = "groups/id-starts") -> list[LineageAssertion]:
        """The members of the groups that may have such an id. No index has the ids, so the groups are scanned."""
        if len(starts) > _FEW_IDS:
            rows = querylib.select(self._store, query)
            groups = {row["group"].value for row in rows if any(s in starts for s in row["starts"].value.split())}
            return self.of_groups(groups)
        rows = querylib.select_terms(self._store, query, digits=list(map(literal, starts)))
        wanted = tuple(starts)
        groups = {r["group"].value for r in rows if any(s.startswith(wanted) for s in r["starts"].value.split())}
        if len(self._searched) > _FEW_IDS:
            # A caller that asks for id after id is likely to want the other members too.
            return self.of_groups(groups)
        return self._with_id(self.load(AssertionGroup, groups), tuple(ASSERTION + start for start in starts))

    def _with_id(self, groups: Sequence[AssertionGroup], starts: tuple[str, ...]) -> list[LineageAssertion]:
        """At least their members whose id starts so. Without pins, the ends' IRIs give an id, and no end is decoded."""
        plain = grouped((g for g in groups if not (g.source_pin or g.target_pin)), lambda group: str(group.edge_set))
        pairs = []
        for row in querylib.select(self._store, "groups/member-keys", set=plain):
            grain, method = codes(Granularity)[str(row["grain"])], codes(CaptureMethod)[str(row["method"])]
            how = grain, method, codes(Mode)[str(row["mode"])], codes(Subtype)[str(row["subtype"])]
            for group in plain[row["set"].value]:
                if group.id_between(row["source"].value, row["target"].value, *how).startswith(starts):
                    pairs.append((str(group.iri), row["member"].value))
        return [*self.assertions(pairs), *self.of_groups(g.iri for g in groups if g.source_pin or g.target_pin)]

    def of_groups(self, groups: Iterable[str]) -> list[LineageAssertion]:
        found = load_groups(self, groups)
        return self.assertions([(each.iri, edge.iri) for each in found for edge in each.edges.values()])

    def assertions(self, pairs: Sequence[tuple[str, str]]) -> list[LineageAssertion]:
        """The assertion that each group makes of a shared edge. From then on it is known by its id."""
        new = set(pairs) - self._made.keys()
        groups: dict[str, AssertionGroup] = {g.iri: g for g in self.load(AssertionGroup, {g for g, _ in new})}
        edges: dict[str, SharedEdge] = {e.iri: e for e in self.load(SharedEdge, {edge for _, edge in new})}
        for group, edge in new:
            made = self._made[group, edge] = groups[group].assertion(edges[edge])
            self._group_of[made.iri] = group
            self.know((made, made.source, made.target))
        return [self._made[pair] for pair in pairs]

    def _named(self, rows: Sequence[Row]) -> list[LineageAssertion]:
        return self.assertions([(row["group"].value, row["member"].value) for row in rows])

    def rows(self, query: str, /, **iris: Collection[str]) -> Iterator[Row]:
        """The rows that a query in `queries/answers/` would give for the members, if they were spelled out."""
        if query == "hop-of":
            edges = [edge for edge in self.load(LineageAssertion, iris["edge"]) if edge.iri in self._group_of]
            return (_Completed(None, edge=ox.NamedNode(e.iri), hop=ox.NamedNode(hop_iri(e))) for e in edges)
        if not _has_query(query):
            return iter(())
        rows = querylib.select(self._store, f"groups/{query}", **iris)
        if query == "reports":
            return map(_FoldedReport, rows)
        if query == "column-hops":
            return _summed(list(rows))
        return self._with_ids(query, list(rows)) if "?group ?member" in querylib.text(f"groups/{query}") else rows

    def _with_ids(self, query: str, rows: Sequence[Row]) -> Iterator[Row]:
        for row, edge in zip(rows, self._named(rows), strict=True):
            iri = ox.NamedNode(edge.iri)
            ends = {side: ox.NamedNode(getattr(edge, side).iri) for side in _SIDES} if query == "sightings" else {}
            yield _Completed(row, edge=iri, record=iri, **ends)

    def sets_of(self, hops: Collection[str]) -> list[Row]:
        """The rows of `groups/sets-of`."""
        new = [hop for hop in hops if hop not in self._sets]
        found = grouped(querylib.select(self._store, "groups/sets-of", hop=new), lambda row: row["hop"].value)
        self._sets.update((hop, found[hop]) for hop in new)
        return [row for hop in hops for row in self._sets[hop]]

    def of_hops(
        self, hops: Collection[str], since: datetime | None, before: datetime | None
    ) -> list[tuple[str, LineageAssertion]]:
        """The members that repeat some hops, between two times, each with its hop."""
        shared = grouped(self.sets_of(hops), lambda row: row["set"].value)
        uses = self.recent.lasting(Series.GROUPS, shared, since, before)
        found = [(row["hop"].value, (group, row["member"].value)) for iri, (_, group) in uses for row in shared[iri]]
        return list(zip((hop for hop, _ in found), self.assertions([pair for _, pair in found]), strict=True))

    def hops(self, uses: Sequence[LastUse]) -> Iterator[tuple[str, LineageAssertion, int]]:
        """Each hop, with the last assertion and their number in one set that has it."""
        counted = set()
        for use, edge in zip(uses, self.assertions([(use.group, use.member) for use in uses]), strict=True):
            part = use.member, use.edge_set
            yield use.hop, edge, 0 if part in counted else use.seen
            counted.add(part)

    def reports_on(self, subjects: Collection[str]) -> list[StateReport]:
        """Those that are folded. From then on they are known by their ids."""
        self.know(found := reports.folded_reports(self._store, self, subjects))
        return found

    def linking(self, field: str, targets: Collection[str]) -> list[LineageAssertion]:
        """The members whose field links to one of the targets. An unpinned end also stands for its snapshots."""
        if field in _SIDES:
            wanted, ends = set(targets), {end.unpinned().iri for end in self.load(Endpoint, targets)}
            rows = list(querylib.select(self._store, "groups/at-ends", node=ends, side=[_SIDES[field]]))
            found = ((edge, getattr(edge, field)) for edge in self._named(rows))
            return [edge for edge, end in found if end.iri in wanted or end.unpinned().iri in wanted]
        if field not in _OF_A_GROUP:
            return []
        terms = {"property": [property_term(field)[1:-1]], "class": [f"{LIN}AssertionGroup"]}
        linked = querylib.select(self._store, "answers/linking", value=targets, **terms)
        return self.of_groups({row["record"].value for row in linked})


def _summed(rows: Sequence[Row]) -> Iterator[Row]:
    """An edge was seen as often as all the sets that have it."""
    uses: dict[str, dict[str, int]] = defaultdict(dict)
    for row in rows:
        uses[row["member"].value][row["set"].value] = int(row["seen"].value)
    return (_Completed(row, seen=ox.Literal(sum(uses[row["member"].value].values()))) for row in rows)
