"""The owners and tags that count now, stated on the dataset itself. The records about it keep the history."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence, Set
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
from kg.model.references import Agent, DatasetReference, Setting, Software
from kg.rdf.decoding import Decoder
from kg.rdf.merging import knowledge_time
from kg.rdf.projection import LATEST_DESCRIPTION, OWNER, TAG, TAGGING
from kg.rdf.terms import Triple, literal, term
from kg.sparql.protocol import Queryable

_DESCRIBES = term("lin:describes")
_SERIES = ("dataset", "kind", "reporter", "harvest", "owner")


def all_shortcuts(store: Queryable) -> Iterator[set[Triple]]:
    """Those of a graph that has none yet, some datasets at a time."""
    described = [row["dataset"].value for row in querylib.select(store, "index/described")]
    for datasets in querylib.parts(described):
        yield _stated(_latest(querylib.decoder(store), _from_history(store, datasets, frozenset())))


def changed_shortcuts(
    store: Queryable, decoder: Decoder, added: Set[Triple], removed: Set[Triple]
) -> tuple[set[Triple], set[Triple]]:
    """The triples that a change gains and loses. `decoder` reads both the stored records and the added ones."""
    new, gone = ({s[1:-1]: o[1:-1] for s, p, o in triples if p == _DESCRIBES} for triples in (added, removed))
    rows = querylib.select(store, "answers/latest-descriptions", dataset={*new.values(), *gone.values()})
    # After a crash the index may hold some of the new descriptions already, with only some of their shortcuts.
    standing = {row["description"].value for row in rows} - new.keys()
    # An earlier description counts again only where the latest is removed, and no new one takes its place.
    emptied = {gone[found.iri] for found in _latest(decoder, [*standing, *new]) if found.iri in gone}
    candidates = {*standing, *new, *_from_history(store, emptied, gone.keys())} - gone.keys()
    before, after = _stated(_latest(decoder, standing)), _stated(_latest(decoder, candidates))
    return after - before, before - after


def _from_history(store: Queryable, datasets: Collection[str], left_out: Set[str]) -> set[str]:
    """Narrows all the descriptions of some datasets as `_latest` does, without decoding them."""
    rows = querylib.select(store, "index/descriptions", dataset=datasets)
    return _last_of_each(
        (tuple(row[name] for name in _SERIES), iri, row["occurred"] and knowledge_time(str(row["occurred"])))
        for row in rows
        if (iri := row["description"].value) not in left_out
    )


def _latest(decoder: Decoder, iris: Collection[str]) -> list[Description | CatalogEntry]:
    """Each reporter's last descriptions, its last to name each owner, and the undated ones. The rest cannot count."""
    loaded: list[Description | CatalogEntry] = [*decoder.load(Description, iris), *decoder.load(CatalogEntry, iris)]
    whole = [found for found in loaded if _is_whole(found)]
    latest = _last_of_each(
        ((found.describes, found.reported_by, _aspect(found), owner), found.iri, found.occurred_at)
        for found in whole
        for owner in found.owner or [None]
    )
    return [found for found in whole if found.iri in latest]


def _aspect(description: Description | CatalogEntry) -> object:
    return description.kind if isinstance(description, Description) else description.produced_by


def _last_of_each(dated: Iterable[tuple[Hashable, str, Any]]) -> set[str]:
    """From the series, the IRI and the time of each description."""
    found: set[str] = set()
    for series in grouped(dated, lambda entry: entry[0]).values():
        last = max((time for *_, time in series if time is not None), default=None)
        found.update(iri for _, iri, time in series if time in (last, None))
    return found


def _stated(latest: Sequence[Description | CatalogEntry]) -> set[Triple]:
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


def _is_whole(description: Description | CatalogEntry) -> bool:
    """An imported description may lack a part. The gate is what reports that."""
    return (
        isinstance(description.describes, DatasetReference)
        and isinstance(description.reported_by, Software | Agent)
        and isinstance(description.reported_by.name, str)
        and isinstance(description.occurred_at, datetime | None)
    )
