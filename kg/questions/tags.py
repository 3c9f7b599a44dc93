"""Which places carry a tag."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from kg.model.datasets import Description, Tagging, standing_taggings, tag_series
from kg.model.references import DatasetReference, Setting
from kg.questions.graph import Graph, near, not_found
from kg.questions.walk.hops import Place
from kg.questions.walk.order import Instant
from kg.questions.walk.timeline import Timeline

_DENIALS = ("false", "no", "none", "null", "0")


def _words(tag: Setting) -> set[str]:
    """The words by which a tag is found. `pii: false` is found by none."""
    name, value = tag.name.casefold(), (tag.value or "").casefold().strip()
    if value in _DENIALS:
        return set()
    values = {part.strip(" \"'") for part in value.strip("[]").split(",")} | {value}
    names = {name, name.rpartition(".")[2]}
    pairs = {f"{name}{mark}{value}" for name in names for value in values if value for mark in "=:"}
    return (names | (values - {"true", "yes"}) | pairs | set(re.split("[=:]", name)[-1:])) - {""}


def _standing(graph: Graph) -> Iterator[Tagging]:
    descriptions = graph.all(Description)
    yield from (tagging for _, tagging in standing_taggings(descriptions))
    for _, series in tag_series(descriptions):
        yield from _of_dropped_columns(Timeline(graph), series)


def _of_dropped_columns(timeline: Timeline, descriptions: list[Description]) -> Iterator[Tagging]:
    """A tag that went away with its column was not taken off. It still holds of the values that the column had."""
    by_time: dict[datetime, list[Tagging]] = defaultdict(list)
    for description in descriptions:
        if description.occurred_at:
            by_time[description.occurred_at] += description.tagging
    dataset = timeline.graph.preferred(descriptions[0].describes)
    last = {tagging.tags.field_name: time for time in sorted(by_time) for tagging in by_time[time]}
    following = dict(pairwise(sorted(by_time)))
    for column, time in last.items():
        if column and (then := following.get(time)):
            # A build describes its tables before it writes them, so the next write counts too.
            built = timeline.since(dataset, then)[:1]
            if timeline.absence(Place(dataset, column), Instant(then, then)) or any(w.lacks(column) for w in built):
                yield from (tagging for tagging in by_time[time] if tagging.tags.field_name == column)


def marked_places(graph: Graph, tag: str) -> set[Place]:
    """A tag on a dataset covers all its columns, unless some of them carry that tag, and so say which are meant."""
    taggings = [(tagging, _words(tagging.tag)) for tagging in _standing(graph)]
    ends = [tagging.tags for tagging, words in taggings if tag.casefold() in words]
    if not ends:
        known = {word for _, words in taggings for word in words if ":" not in word}
        otherwise = f"Known: {', '.join(sorted(known)[:30])}" if known else "No dataset or column has a tag."
        raise not_found(f"nothing carries the tag {tag!r}", near(tag, known), otherwise)
    columns: dict[DatasetReference, set[str]] = defaultdict(set)
    for end in ends:
        for dataset in graph.naming.places(end.dataset):
            columns[dataset].update(filter(None, [end.field_name]))
    marked = set()
    for dataset, names in columns.items():
        # People write a column's name in any case, and a tag that is missed is worse than one too many.
        folded = {name.casefold() for name in names}
        alike = {known for known in graph.columns(dataset) if known.casefold() in folded} if names else set()
        marked |= {Place(dataset, name) for name in names | alike} or {Place(dataset)}
    return marked
