"""Splits a hop by who made its assertions. A group's IRI tells its maker, so only each portion's latest is read."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import TypeVar

from kg.index.series import Series
from kg.model.edgesets import groups_of, maker_of
from kg.model.grouping import grouped
from kg.questions.graph import Graph
from kg.questions.walk.hops import Hop, Sighting, narrowed, read_history
from kg.questions.walk.order import END

Kind = TypeVar("Kind", bound=Hashable)


def portions(graph: Graph, hop: Hop, kind_of: Callable[[str], Kind | None]) -> dict[Kind, Hop]:
    """`kind_of` takes a producer as `groups_of` names it. The assertions for which it gives None are left out."""
    records = graph.records
    sets = records.sets_of([hop.iri]) if len(hop.sightings) < hop.seen else []
    members = {row["set"].value: row["member"].value for row in sets}
    uses = [(time, group, members[iri]) for iri, (time, group) in records.recent.since(Series.GROUPS, members, None)]
    if len(uses) != hop.seen:
        read_history(graph, [hop])
        by_kind = grouped(hop.sightings, lambda sighting: kind_of(groups_of(sighting.producer)))
        return {kind: narrowed(graph, hop, own) for kind, own in by_kind.items() if kind is not None}
    found = {}
    for kind, own in grouped(uses, lambda use: kind_of(maker_of(use[1]))).items():
        if kind is not None:
            last, makers = max(own)[0], {maker_of(group) for _, group, _ in own}
            latest = records.assertions([(group, member) for time, group, member in own if time == last])
            portion = narrowed(graph, hop, list(map(Sighting.of, latest)))
            found[kind] = replace(portion, seen=len(own), read_since=END, makers=makers)
    return found
