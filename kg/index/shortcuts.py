"""The owners and tags that count now, stated on the dataset itself. The records about it keep the history."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence, Set
from dataclasses import replace
from datetime import datetime
from typing import Any

from kg.index import querylib
from kg.model.datasets import (
    CatalogEntry,
    Description,
    Tagging,
    current_entries,
    latest_entries,
    standing_owners,
    standing_taggings,
)
from kg.model.grouping import grouped
from kg.model.record import key_part
from kg.model.references import Agent, DatasetReference, Setting, Software
from kg.rdf.decoding import Decoder
from kg.rdf.merging import knowledge_time
from kg.rdf.projection import LATEST_DESCRIPTION, OWNER, TAG, TAGGING
from kg.rdf.terms import Triple, literal, term
from kg.sparql.protocol import Queryable

_DESCRIBES, _SPEAKS_FOR = term("lin:describes"), term("lin:speaksFor")
TELLING = _DESCRIBES, _SPEAKS_FOR
"""Of a change, `changed_shortcuts` needs only the triples with these properties."""
_SERIES = ("dataset", "kind", "reporter", "project", "harvest", "owner")
_Said = Description | CatalogEntry


def all_shortcuts(store: Queryable) -> Iterator[set[Triple]]:
    """Those of a graph that has none yet, some datasets at a time."""
    described = [row["dataset"].value for row in querylib.select(store, "index/described")]
    for datasets in querylib.parts(described):
        yield _stated(_latest(_load(querylib.decoder(store), _from_history(store, datasets, frozenset()))))


def changed_shortcuts(
    store: Queryable, decoder: Decoder, added: Set[Triple], removed: Set[Triple]
) -> tuple[set[Triple], set[Triple]]:
    """The triples that a change gains and loses. `decoder` reads both the stored triples and the added ones."""
    new, gone = ({s[1:-1]: o[1:-1] for s, p, o in triples if p == _DESCRIBES} for triples in (added, removed))
    # A description can stay, and gain or lose a project that it speaks for.
    joined, left = (
        {(iri, o[1:-1]) for s, p, o in triples if p == _SPEAKS_FOR and (iri := s[1:-1]) not in new and iri not in gone}
        for triples in (added, removed)
    )
    restated = {found.iri: found.describes.iri for found in _load(decoder, {iri for iri, _ in joined | left})}
    rows = querylib.select(store, "answers/latest-descriptions", dataset={*(new | gone | restated).values()})
    # After a crash the index may hold some of the new descriptions already, with only some of their shortcuts.
    standing = {row["description"].value for row in rows} - new.keys()
    # An earlier description counts again only where the latest is removed, and no new one takes its place.
    unreplaced = _latest(_load(decoder, [*standing, *new])) if gone else ()
    emptied = {gone[found.iri] for found in unreplaced if found.iri in gone}
    earlier = _from_history(store, emptied.union(restated.values()), gone.keys() | restated.keys())
    before = _stated(_latest(_load(decoder, standing, without=joined)))
    after = _stated(_latest(_load(decoder, {*standing, *new, *restated, *earlier} - gone.keys(), without=left)))
    return after - before, before - after


def _from_history(store: Queryable, datasets: Collection[str], left_out: Set[str]) -> set[str]:
    """Narrows all the descriptions of some datasets as `_latest` does, without decoding them."""
    rows = querylib.select(store, "index/descriptions", dataset=datasets)
    return _last_of_each(
        (tuple(row[name] for name in _SERIES), iri, row["occurred"] and knowledge_time(str(row["occurred"])))
        for row in rows
        if (iri := row["description"].value) not in left_out
    )


def _load(decoder: Decoder, iris: Collection[str], without: Set[tuple[str, str]] = frozenset()) -> list[_Said]:
    """`without` pairs descriptions with projects that they are not to speak for."""
    descriptions = decoder.load(Description, iris)
    for place, found in enumerate(descriptions if without else ()):
        projects = tuple(project for project in found.speaks_for if (found.iri, key_part(project)) not in without)
        descriptions[place] = replace(found, speaks_for=projects).named(found.iri)
    loaded: list[_Said] = [*descriptions, *decoder.load(CatalogEntry, iris)]
    return [found for found in loaded if _is_whole(found)]


def _latest(loaded: Sequence[_Said]) -> list[_Said]:
    """Each reporter's last descriptions, its last to name each owner, and the undated ones. The rest cannot count."""
    latest = _last_of_each(
        ((said.describes.iri, _series(said), owner), found.iri, said.occurred_at)
        for found in loaded
        for said in (found, *(found.implied() if isinstance(found, Description) else ()))
        for owner in said.owner or [None]
    )
    return [found for found in loaded if found.iri in latest]


def _series(said: _Said) -> Hashable:
    """An entry is also ended by another version of its reporter, as when dbt is upgraded."""
    if isinstance(said, Description):
        return said.reported_by.iri, said.kind
    return said.reported_by.name, said.produced_by


def _last_of_each(dated: Iterable[tuple[Hashable, str, Any]]) -> set[str]:
    """From the series, the IRI and the time of each description."""
    found: set[str] = set()
    for series in grouped(dated, lambda entry: entry[0]).values():
        last = max((time for *_, time in series if time is not None), default=None)
        found.update(iri for _, iri, time in series if time in (last, None))
    return found


def _stated(latest: Sequence[_Said]) -> set[Triple]:
    descriptions = [found for found in latest if isinstance(found, Description)]
    owners = standing_owners(descriptions)
    # A harvested owner counts only where no producer or steward has named one.
    entries = current_entries(found for found in latest if isinstance(found, CatalogEntry))
    harvested = grouped((e for e in entries if e.owner and e.describes not in owners), lambda e: e.describes)
    for dataset, same in harvested.items():
        owners[dataset] = {owner for entry in latest_entries(same) for owner in entry.owner}
    triples = {(f"<{dataset.iri}>", OWNER, literal(owner)) for dataset, names in owners.items() for owner in names}
    triples |= {(f"<{found.describes.iri}>", LATEST_DESCRIPTION, f"<{found.iri}>") for found in latest}
    for dataset, tagging in standing_taggings(descriptions):
        if isinstance(tagging, Tagging) and isinstance(tagging.tag, Setting):
            subject = f"<{dataset.iri}>"
            triples |= {(subject, TAGGING, f"<{tagging.iri}>"), (subject, TAG, f"<{tagging.tag.iri}>")}
    return triples


def _is_whole(description: _Said) -> bool:
    """An imported description may lack a part. The gate is what reports that."""
    return (
        isinstance(description.describes, DatasetReference)
        and isinstance(description.reported_by, Software | Agent)
        and isinstance(description.reported_by.name, str)
        and isinstance(description.occurred_at, datetime | None)
    )
