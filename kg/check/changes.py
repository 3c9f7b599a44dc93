"""Puts each difference together with what it breaks and reaches, and whom to tell."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from kg.check.breaks import folded
from kg.check.differences import Difference, Differences
from kg.check.estate import Estate
from kg.check.reach import Reach
from kg.check.results import Break, Change, Check, Doubt, Kind
from kg.check.tags import TagFlow, new_flows
from kg.check.version import Consumer, Version
from kg.model.assertions import LineageAssertion
from kg.model.grouping import reachable
from kg.model.references import DatasetReference, Setting
from kg.questions.answers import Ref
from kg.questions.exposures import UsedBy
from kg.questions.spread import place_order
from kg.questions.walk.detail import Across
from kg.questions.walk.hops import Place

_DROPS = (Kind.DATASET_DROPPED, Kind.COLUMN_DROPPED)


class Changes:
    def __init__(self, base: Version, head: Version, estate: Estate | None) -> None:
        self._base, self._head, self._estate = base, head, estate
        self._differences, self._reach = Differences(base, head), Reach(head, estate)
        self._dropped = {folded(found.place) for found in self._differences.found if found.kind in _DROPS}
        self._doubts = list(self._differences.doubts)

    def check(self, base_name: str, notes: Sequence[str]) -> Check:
        found = [(difference, *self._effects(difference)) for difference in self._differences.found]
        touched = {place.dataset for difference, reached, _ in found for place in (difference.place, *reached)}
        self._owners = self._estate.owners(touched) if self._estate else {}
        self._consumers = [*self._head.consumers, *(self._estate.consumers(touched) if self._estate else ())]
        changes = [self._change(*parts) for parts in found]
        flows = new_flows(self._base, self._head, self._taggings(), self._refilled(found))
        failing = {model for breaks in self._differences.breaks.values() for model in breaks.values()}
        changes += (self._tag_change(flow) for flow in flows if flow.is_shown or flow.place.dataset not in failing)
        changes.sort(key=lambda c: (not c.breaking, list(Kind).index(c.kind), c.inherited, c.at.order, c.tag or ""))
        doubts = sorted(set(self._doubts), key=lambda doubt: (doubt.at.order, doubt.reason))
        return Check(base_name, tuple(changes), tuple(doubts), len(self._head.models), tuple(notes))

    def _refilled(self, found: Sequence[tuple[Difference, set[Place], list[Break]]]) -> list[DatasetReference]:
        """The models into which other values may now flow. Dropping something brings none."""
        places = (
            p for difference, reached, _ in found if difference.kind not in _DROPS for p in (difference.place, *reached)
        )
        return sorted({place.dataset for place in places} & self._head.models.keys(), key=str)

    def _taggings(self) -> Iterator[tuple[DatasetReference, str | None, Setting]]:
        for version in (self._base, self._head):
            yield from ((dataset, *tagging) for dataset, taggings in version.tags.items() for tagging in taggings)
        yield from self._estate.tags() if self._estate else ()

    def _effects(self, difference: Difference) -> tuple[set[Place], list[Break]]:
        place, differences = difference.place, self._differences
        if difference.kind is Kind.LOGIC_CHANGED:
            return self._reach.of([place]) - {place}, [] if place.column else list(differences.breaks[place])
        if difference.kind not in _DROPS:
            # A column that only changes its case is both dropped and added.
            failing = {} if folded(place) in self._dropped else differences.breaks[folded(place)]
            return self._reach.of([place, *map(Place, filter(None, failing.values()))]) - {place}, list(failing)
        gone = reachable([place], lambda found: (heir for p in found for heir in differences.heirs[folded(p)]))
        failing = {
            found: model
            for p in sorted(gone, key=place_order)
            for found, model in differences.breaks[folded(p)].items()
        }
        starts = set(map(Place, filter(None, failing.values())))
        for source, step in self._estate.steps(gone) if self._estate else ():
            starts.add(Place(step.to.dataset))
            at, edge = Ref.of(step.to.dataset.at()), step.hop.record
            what = f"{source.column} of {source.dataset.name}" if source.column else source.dataset.name
            if step.hop.evidenced and step.across is not Across.UNKNOWN_COLUMNS and isinstance(edge, LineageAssertion):
                failing[Break(at, f"it was made from {what}, last on {edge.occurred_at.date()}")] = None
            else:
                self._doubts.append(Doubt(at, f"it may be made from {what}, which is dropped"))
        return (gone | self._reach.of(starts)) - {place}, list(failing)

    def _change(self, difference: Difference, reached: Collection[Place], breaks: Sequence[Break]) -> Change:
        kind, place, reason, inherited = difference
        datasets = {place.dataset, *(other.dataset for other in reached)}
        versions = self._base, self._head
        exposures = _using(self._consumers, datasets)
        if kind is Kind.DATASET_DROPPED:
            users = [exposure.name for exposure in exposures if Ref.of(place.at()) in exposure.through]
            breaks = [*breaks, *(Break(Ref.of(place.at()), f"the exposure {name} uses it") for name in users)]
            # One that the change removes, or points elsewhere, has owners to tell all the same.
            listed = {exposure.name for exposure in exposures}
            exposures += (e for e in _using(self._base.consumers, {place.dataset}) if e.name not in listed)
        owners = {
            owner
            for d in datasets
            for known in (self._owners, *(v.owners for v in versions))
            for owner in known.get(d, ())
        }
        owners.update(owner for exposure in exposures for owner in exposure.owners)
        inlined = {model.dataset: model for model in self._head.inlined.values()}
        model = (
            self._head.models.get(place.dataset) or self._base.models.get(place.dataset) or inlined.get(place.dataset)
        )
        reaches = tuple(Ref.of(other.at()) for other in sorted(reached, key=place_order))
        said = tuple(exposures), tuple(sorted(owners)), reason, tuple(breaks), model.file if model else None, inherited
        return Change(kind, Ref.of(place.at()), bool(breaks), reaches, *said)

    def _tag_change(self, flow: TagFlow) -> Change:
        how = "masked" if flow.masked else "no longer masked" if flow.was_masked else "not shown to be masked"
        dataset, verb = flow.place.dataset, "arrive" if flow.is_shown else "may arrive"
        inherited = self._head.models[dataset].is_like(self._base.models.get(dataset))
        difference = Difference(Kind.TAG_FLOW_ADDED, flow.place, f"values tagged {flow.tag} {verb}, {how}", inherited)
        change = self._change(difference, self._reach.of([flow.place]) - {flow.place}, ())
        return replace(change, tag=flow.tag, masked=flow.masked)


def _using(consumers: Sequence[Consumer], datasets: Collection[DatasetReference]) -> list[UsedBy]:
    return [
        UsedBy(consumer.name, consumer.kind, tuple(consumer.owners), tuple(Ref.of(d.at()) for d in used))
        for consumer in consumers
        if (used := [dataset for dataset in consumer.uses if dataset in datasets])
    ]
