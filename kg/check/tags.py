"""The tagged values that arrive somewhere in the new version, and did not in the base."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from kg.check.stars import Stars
from kg.check.version import Version, upstream_first
from kg.model.codes import Mode
from kg.model.columns import may_overlap
from kg.model.grouping import reachable
from kg.model.references import DatasetReference, Setting
from kg.questions.tags import label
from kg.questions.walk.hops import Place

_Held: TypeAlias = dict[tuple[str | None, str], bool]
"""For each column of a dataset and each tag, whether its values are masked there. None stands for any column."""


class TagFlow(NamedTuple):
    place: Place
    tag: str
    masked: bool
    was_masked: bool
    is_shown: bool
    """False if they can arrive only because a part of the SQL is not resolved."""


def new_flows(
    base: Version,
    head: Version,
    taggings: Iterable[tuple[DatasetReference, str | None, Setting]],
    touched: Collection[DatasetReference],
) -> Iterator[TagFlow]:
    """Both versions get the same tags, so that a tag which the change only adds shows no new flow."""
    marks = _marks(taggings)
    before, after = (_held(version, marks, touched) for version in (base, head))
    for dataset in touched:
        had = {(column and column.casefold(), tag): masked for (column, tag), masked in before[dataset].items()}
        for (column, tag), masked in after[dataset].items():
            was = had.get((column and column.casefold(), tag))
            is_own = (None, tag) in marks.get(dataset, ())
            if not is_own and (was is None or was > masked):
                yield TagFlow(Place(dataset, column), tag, masked, bool(was), _is_shown(head, dataset, column))


def _is_shown(version: Version, dataset: DatasetReference, column: str | None) -> bool:
    return column is not None and all(part.column != column for part in version.script(dataset).unresolved)


def _marks(taggings: Iterable[tuple[DatasetReference, str | None, Setting]]) -> dict[DatasetReference, _Held]:
    marks: dict[DatasetReference, _Held] = defaultdict(dict)
    for dataset, column, setting in taggings:
        if (tag := label(setting)) and setting.name != "owner":
            marks[dataset][column, tag] = False
    for held in marks.values():
        for tag in {tag for column, tag in held if column}:
            held.pop((None, tag), None)
    return marks


def _held(
    version: Version, marks: Mapping[DatasetReference, _Held], wanted: Collection[DatasetReference]
) -> dict[DatasetReference, _Held]:
    """What flows into each model on the way from a tagged dataset to a wanted one."""
    below = reachable(marks, lambda found: (reader for dataset in found for reader in version.readers[dataset]))
    models = {dataset: model for dataset, model in version.models.items() if dataset in below}
    held: dict[DatasetReference, _Held] = defaultdict(dict)

    def of(dataset: DatasetReference) -> _Held:
        """A tagged column that tagged values fill, such as a hash, is as masked as those are."""
        arrived = {(column and column.casefold(), tag) for column, tag in held[dataset]}
        own = marks.get(dataset, {})
        return {(c, tag): False for c, tag in own if not c or (c.casefold(), tag) not in arrived} | held[dataset]

    for dataset in upstream_first(models, wanted, set()):
        sources = {parent: found for parent in models[dataset].parents - {dataset} if (found := of(parent))}
        for column, tag, masked in _arrivals(version, dataset, sources) if sources else ():
            held[dataset][column, tag] = held[dataset].get((column, tag), True) and masked
    return held


def _arrivals(
    version: Version, dataset: DatasetReference, sources: Mapping[DatasetReference, _Held]
) -> Iterator[tuple[str | None, str, bool]]:
    script = version.script(dataset)
    for flow in script.flows:
        if flow.target == dataset and flow.source_column and flow.target_column and flow.mode is not Mode.INDIRECT:
            for (column, tag), masked in sources.get(flow.source, {}).items():
                if column is None or may_overlap(column, flow.source_column):
                    yield flow.target_column, tag, masked or flow.masking is True
    stars = Stars(version, dataset)
    for part in (part for part in script.unresolved if part.target in (None, dataset)):
        for source, held in sources.items():
            for (column, tag), masked in held.items():
                if not (column and stars.explain(part, source)):
                    yield part.column, tag, masked
                elif stars.let_through(column):
                    yield column, tag, masked
