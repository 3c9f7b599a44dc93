"""Derives what new documents change, and leaves alone what they cannot: a run's other children, and other builds."""

from collections.abc import Iterator, Sequence

from kg.journal.documents import Documents, Family
from kg.model.datasets import Alias, CatalogEntry, Description
from kg.model.documents import Document, reporting_key
from kg.model.grouping import grouped
from kg.model.record import Reference
from kg.sources import dbtresources, registry
from kg.sources.dbt.derivation import catalogued
from kg.sources.merge import unamended
from kg.sources.openlineage import children
from kg.write.revision import Revision
from kg.write.writer import Change, Writer

_MAX_TIED = 200
"""Children that are tied to more events than this are derived with their whole family."""
_EARLIER = "earlier"
_OF_DATASETS = (Reference, Alias, CatalogEntry, Description)


def derive_arrivals(writer: Writer, change: Change, new: Sequence[Document], budget: float) -> None:
    """The documents are in the journal already. The records come out as if each family had been derived whole."""
    by_siblings = grouped(new, children.siblings_of)
    large = {key: own for key, own in by_siblings.items() if key and _is_vouching(writer, key)}
    keys = [document.keys[0] for document in new if children.siblings_of(document) not in large]
    change.rederive([*keys, *_affected_readers(writer.documents, new)], budget)
    for key, own in large.items():
        # Another new document may have had this family derived whole just now.
        if own[0].digest not in change.family_of and not _add_children(writer, change, key, own):
            change.rederive([key], budget)


def _is_vouching(writer: Writer, name: str) -> bool:
    """A family vouches under its siblings' key only while it is large, and has nothing but plain children."""
    return writer.records.claims.first(name) is not None


def _affected_readers(documents: Documents, new: Sequence[Document]) -> Iterator[str]:
    """A dbt catalog is offered to a month of builds. Most of those have a nearer one, or one that says the same."""
    offered = grouped(documents.offered([*new, *_reported_before_start(documents, new)]), dbtresources.is_catalog)
    yield from documents.readers_of(offered[False], besides=(digests := {document.digest for document in new}))
    for family in documents.families(documents.readers_of(offered[True], besides=digests)):
        before = documents.context(family.documents, without=digests)
        if _catalogued(family.documents, before) != _catalogued(family.documents, family.context):
            yield family.name


def _reported_before_start(documents: Documents, new: Sequence[Document]) -> Iterator[Document]:
    """A START that comes late changes the span of work that a log has already found by its other events."""
    for key in {document.keys[0] for document in new if document.body.get("eventType") == "START"}:
        yield from (document for document in documents.keyed(key) if reporting_key(document) == key)


def _catalogued(documents: Sequence[Document], context: Sequence[Document]) -> list[object]:
    """What a family takes from dbt's catalogs. A catalog that does not change this changes none of its records."""
    return list(catalogued(*unamended(registry.IMPORTERS, documents, context)))


def _add_children(writer: Writer, change: Change, key: str, new: Sequence[Document]) -> bool:
    """Derive a few children with and without the new events, and apply the difference. False if it will not do."""
    documents, claims = writer.documents, writer.records.claims
    digests = {document.digest for document in new}
    if any(children.siblings_of(other) != key for own in {d.keys[0] for d in new} for other in documents.keyed(own)):
        return False
    # The earliest sibling shows that the parent has children, and what they have already said of its run.
    earliest = documents.first_tied(f"{key} ", besides=digests)
    ties = [children.parent_tie(new[0].keys[1]), *(tie for document in (*new, *earliest) for tie in document.ties)]
    if not (near := documents.tied(ties, _MAX_TIED + len(new))):
        return False
    earlier, derived = registry.derive([d for d in near if d.digest not in digests]), registry.derive(near)
    before, after = (grouped(part.own, children.is_of_the_run) for part in (earlier, derived))
    if set(before[True]) != set(after[True]):
        return False
    # These records are live already. Their claims move to a passing name, so that only they are released.
    Revision(writer.records, change.recorded_at).restate(_EARLIER, (), before[False])
    released = claims.release_shared(key, _EARLIER)
    change.restate(Family(frozenset([_EARLIER]), tuple(near), ()), key, derived, after[False])
    # A sibling that was not read may still give a record that is about a dataset, and not about an attempt.
    own = {record.iri for record in before[False] if not isinstance(record, _OF_DATASETS)}
    return all(writer.records.get(seq).iri in own for seq in released if not claims.vouches(key, seq))
