"""Takes column names out of copied records, which have no document here to be scrubbed and derived again."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from kg.model.assertions import CaptureGap, Disagreement, LineageAssertion
from kg.model.bindings import ERASED_ORDER, Binding, order_in
from kg.model.codes import CaptureMethod, Effect
from kg.model.datasets import Description
from kg.model.definitions import ExpectedDerivation
from kg.model.record import Record
from kg.model.references import Endpoint, Software
from kg.model.runs import QualityResult
from kg.model.writes import Write
from kg.rdf.terms import Triple, literal, term
from kg.shacl.literals import text_of

_DESCRIBES, _ORDER, _BINDING = term("lin:describes"), term("lin:columnOrder"), term("lin:binding")
PRODUCER_FIELDS: dict[type[Record], str] = {
    Write: "written_by",
    CaptureGap: "produced_by",
    Disagreement: "produced_by",
    QualityResult: "produced_by",
}


class ErasedWork:
    """The work that has no edge left. Where its events are stored, they lose their datasets and their SQL."""

    def __init__(self, erased: Iterable[LineageAssertion], left: Collection[LineageAssertion]) -> None:
        """`left` must have the other edges of their producers, and those between the same ends."""
        going_on = {edge.produced_by for edge in left}
        edges = [edge for edge in erased if edge.produced_by not in going_on]
        self.producers = {edge.produced_by for edge in edges}
        self._targets = {edge.target.dataset for edge in edges}
        parsed = (edge for edge in edges if edge.capture_method is CaptureMethod.PARSED and edge.source.field_name)
        self._parsed = set(map(_ends, parsed)).difference(map(_ends, left))
        self.sources = {source.iri for source, _ in self._parsed}
        self._reports = {
            (end.dataset, time)
            for edge in edges
            for end in (edge.source, edge.target)
            for time in filter(None, (edge.not_before, edge.occurred_at))
        }
        self.columns = {end for edge in edges for end in _ends(edge) if end.field_name}

    def untagged(self, descriptions: Collection[Description], used: Iterable[Endpoint]) -> dict[str, Description]:
        """What stays of the work's reports. `used` are the endpoints that records other than taggings point at.

        A column that stays keeps its tag: a report without it would end the tag that an earlier run gave.
        """
        own = {
            found.iri: found
            for found in descriptions
            if isinstance(found.reported_by, Software) and (found.describes, found.occurred_at) in self._reports
        }
        tagged = (each.tags for found in descriptions if found.iri not in own for each in found.tagging)
        gone = self.columns - {end.unpinned() for end in (*used, *tagged)}
        return {
            iri: replace(found, tagging=staying)
            for iri, found in own.items()
            if (staying := tuple(each for each in found.tagging if each.tags not in gone)) != found.tagging
        }

    def unnamed(self, record: Record) -> Record | None:
        """What stays of a record. It claims no more than before, and leaves no less in doubt."""
        match record:
            case Write() if record.written_by in self.producers and (record.columns or record.sets_column):
                # Without the names, it cannot be told whose values it ended.
                effect = Effect.UNKNOWN if record.sets_column else record.effect
                return replace(record, effect=effect, columns=None, sets_column=(), alters_columns=True)
            # Only a tombstone on each of its tables can stand in for the gap in answers about the past.
            case CaptureGap() if record.column_name and self._targets.issuperset(record.upstream_of):
                if record.produced_by in self.producers:
                    return replace(record, column_name=(), reason="the columns that were in doubt have been erased")
            case Disagreement() | QualityResult(checks=Endpoint(field_name=str())):
                return None if record.produced_by in self.producers else record
            # A dbt project expects what its SQL says.
            case ExpectedDerivation() if (record.expected_source, record.expected_target) in self._parsed:
                return None
        return record


def _ends(edge: LineageAssertion) -> tuple[Endpoint, Endpoint]:
    return edge.source.unpinned(), edge.target.unpinned()


def without_columns(triples: Sequence[Triple], erased: Collection[Endpoint]) -> list[Triple]:
    """The triples of a description or a column list, with a mark for each order or bound column that is erased."""
    datasets = {o[1:-1] for _, p, o in triples if p == _DESCRIBES}
    names = {end.field_name.casefold() for end in erased if end.field_name and end.dataset.iri in datasets}

    def marked(predicate: str, value: str) -> str:
        if predicate == _BINDING and erased:
            return literal(unbound(text_of(value), erased))
        return literal(ERASED_ORDER) if predicate == _ORDER and names.intersection(order_in(text_of(value))) else value

    return sorted({(s, p, marked(p, o)) for s, p, o in triples})


def unbound(text: str, erased: Collection[Endpoint]) -> str:
    """A binding's text. The mark fits no column, so a view that relies on the order is in doubt from now on."""
    gone = {(last_name(end.dataset.name), end.field_name.casefold()) for end in erased if end.field_name}
    try:
        binding = Binding.from_text(text)
    except (ValueError, LookupError, TypeError, AttributeError):
        # Another program wrote it. The search of the journal reports a name in it.
        return text
    tables = tuple(
        table._replace(columns=tuple(ERASED_ORDER if (last_name(table.name), c) in gone else c for c in table.columns))
        for table in binding.tables
    )
    return text if tables == binding.tables else binding._replace(tables=tables).to_text()


def last_name(table: str) -> str:
    """SQL may name a table with fewer or more qualifiers."""
    return table.casefold().rpartition(".")[2]
