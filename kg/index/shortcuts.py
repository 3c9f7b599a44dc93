"""The owners and tags that count now, stated on the dataset itself. The records about it keep the history."""

from collections.abc import Collection, Iterator, Set
from datetime import datetime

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
from kg.rdf.projection import OWNER, TAG, TAGGING
from kg.rdf.terms import Triple, literal, term
from kg.sparql.protocol import Queryable

_DESCRIBES = term("lin:describes")
_SERIES = ("dataset", "kind", "reporter", "harvest", "owner")


def all_shortcuts(store: Queryable) -> Iterator[set[Triple]]:
    """Those of a graph that has none yet, some datasets at a time."""
    described = [row["dataset"].value for row in querylib.select(store, "index/described")]
    for datasets in querylib.parts(described):
        yield _stated(querylib.decoder(store), _contenders(store, datasets, frozenset()))


def changed_shortcuts(
    store: Queryable, decoder: Decoder, added: Set[Triple], removed: Set[Triple]
) -> tuple[set[Triple], set[Triple]]:
    """The triples that a change gains and loses. `decoder` reads both the stored records and the added ones."""
    new, gone = ({s[1:-1]: o[1:-1] for s, p, o in triples if p == _DESCRIBES} for triples in (added, removed))
    datasets = {*new.values(), *gone.values()}
    # After a crash the index may hold some of the new descriptions already, without their shortcuts.
    kept = _contenders(store, datasets, new.keys() | gone.keys())
    before, after = _stated(decoder, [*kept, *gone]), _stated(decoder, [*kept, *new])
    return after - before, before - after


def _contenders(store: Queryable, datasets: Collection[str], left_out: Set[str]) -> list[str]:
    """Each reporter's last descriptions, its last to name each owner, and the undated ones. The rest cannot count."""
    rows = querylib.select(store, "index/descriptions", dataset=datasets)
    stored = (row for row in rows if row["description"].value not in left_out)
    found = []
    for series in grouped(stored, lambda row: tuple(row[name] for name in _SERIES)).values():
        times = {row["description"].value: row["occurred"] and knowledge_time(str(row["occurred"])) for row in series}
        last = max((time for time in times.values() if time is not None), default=None)
        found += [description for description, time in times.items() if time in (last, None)]
    return list(dict.fromkeys(found))


def _stated(decoder: Decoder, iris: Collection[str]) -> set[Triple]:
    descriptions = list(filter(_is_whole, decoder.load(Description, iris)))
    owners = standing_owners(descriptions)
    # A harvested owner counts only where no producer or steward has named one.
    entries = current_entries(filter(_is_whole, decoder.load(CatalogEntry, iris)))
    harvested = grouped((e for e in entries if e.owner and e.describes not in owners), lambda e: e.describes)
    for dataset, same in harvested.items():
        owners[dataset] = {owner for entry in latest_entries(same) for owner in entry.owner}
    triples = {(f"<{dataset.iri}>", OWNER, literal(owner)) for dataset, names in owners.items() for owner in names}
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
