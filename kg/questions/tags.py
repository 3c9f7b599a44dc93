"""Which places carry a tag."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import islice, pairwise

from kg.errors import NotFoundError
from kg.model.datasets import Description, Tagging, standing_taggings, tag_series
from kg.model.grouping import grouped
from kg.model.references import Endpoint, Setting
from kg.questions.answers import Ref
from kg.questions.graph import Graph, near, not_found
from kg.questions.walk.columns import MANY_TABLES, has_other_cases
from kg.questions.walk.hops import Place
from kg.questions.walk.order import Instant
from kg.questions.walk.timeline import Timeline
from kg.sparql.protocol import Row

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


def label(tag: Setting) -> str | None:
    """As `kg tagged` takes it. None for one that denies, such as `pii: false`."""
    if not _words(tag):
        return None
    return tag.name if (tag.value or "true").casefold() in ("true", "yes") else f"{tag.name}={tag.value}"


def standing_tags(graph: Graph) -> dict[str, list[Ref]]:
    """Each tag by its label, with the places that it is on now."""
    found = defaultdict(set)
    for tagging in graph.records.load(
        Tagging, {row["tagging"].value for row in graph.rows("taggings") if row["standing"]}
    ):
        if name := label(tagging.tag):
            found[name].add(Ref.of(tagging.tags, graph.preferred(tagging.tags.dataset)))
    return {name: sorted(found[name], key=lambda ref: ref.order) for name in sorted(found)}


def _ever(graph: Graph, tag: str) -> list[Row]:
    """The taggings that have this tag, or once had it."""
    rows = list(graph.rows("taggings"))
    words = {s.iri: _words(s) for s in graph.records.load(Setting, {row["setting"].value for row in rows})}
    return [row for row in rows if tag.casefold() in words[row["setting"].value]]


def _by_reporter(graph: Graph, tag: str) -> Iterator[list[Endpoint]]:
    """The places that carry a tag, grouped by the dataset and by who tagged them."""
    ever = _ever(graph, tag)
    graph.records.load(Tagging, {row["tagging"].value for row in ever})  # All at once is quicker.
    for dataset, rows in grouped(ever, lambda row: row["dataset"].value).items():
        wanted = {row["tagging"].value for row in rows}
        ends = [tagging.tags for tagging in graph.records.load(Tagging, wanted)]
        # The descriptions are as many as the builds. They are read only where the index's summary leaves a doubt.
        if all(row["standing"] for row in rows) and len({end.field_name is None for end in ends}) == 1:
            yield ends
            continue
        for _, series in tag_series(graph.linking(Description, "describes", [dataset])):
            standing = (tagging for _, tagging in standing_taggings(series))
            yield [t.tags for t in (*standing, *_of_dropped_columns(Timeline(graph), series)) if t.iri in wanted]


def _unknown_tag(graph: Graph, tag: str) -> NotFoundError:
    settings = {row["setting"].value for row in graph.rows("taggings") if row["standing"]}
    known = {word for found in graph.records.load(Setting, settings) for word in _words(found) if ":" not in word}
    otherwise = f"Known: {', '.join(sorted(known)[:30])}" if known else "No dataset or column has a tag."
    return not_found(f"nothing carries the tag {tag!r}", near(tag, known), otherwise)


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
            built = islice(timeline.writes.forwards(dataset, then), 1)
            if timeline.absence(Place(dataset, column), Instant(then, then)) or any(w.lacks(column) for w in built):
                yield from (tagging for tagging in by_time[time] if tagging.tags.field_name == column)


def marked_places(graph: Graph, tag: str) -> set[Place]:
    """A tag on a dataset covers all its columns, unless the same reporter tags some, and so says which are meant."""
    marked: set[Place] = set()
    tagged = list(filter(None, _by_reporter(graph, tag)))
    for ends in tagged:
        names = {end.field_name for end in ends if end.field_name}
        # Of many tables, only those are listed that have a column whose name is spelled in several ways anywhere.
        doubtful = names if len(tagged) < MANY_TABLES else {name for name in names if has_other_cases(graph, name)}
        for dataset in graph.naming.places(ends[0].dataset):
            # People write a column's name in any case, and a tag that is missed is worse than one too many.
            folded = {name.casefold() for name in doubtful}
            alike = {known for known in graph.columns(dataset) if known.casefold() in folded} if folded else set()
            marked |= {Place(dataset, name) for name in names | alike} or {Place(dataset)}
    if not marked:
        raise _unknown_tag(graph, tag)
    return marked
