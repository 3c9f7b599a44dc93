"""Tells an input's format by its content, and hands documents to the importer of their kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kg.errors import InputError
from kg.importers.files import READ_ERRORS, Named, Source, opened
from kg.importers.openlineage import reading as events
from kg.importers.openlineage.derivation import derive_events, scrub_event
from kg.importers.reading import Options, Reading, Skipped, refusal
from kg.model.assertions import LineageAssertion
from kg.model.documents import Derived, Document


@dataclass(frozen=True)
class Format:
    recognises: Callable[[Source], bool]
    read: Callable[[Source, Options], Reading]


@dataclass(frozen=True)
class Importer:
    kinds: frozenset[str]
    derive: Callable[[Sequence[Document]], Derived]
    scrub: Callable[[Document, LineageAssertion, bool], Document]
    """Gives a document without what it holds of an edge that is being erased, or unchanged.

    The flag says whether other assertions cite the document as their evidence.
    """


# The first that recognises a file reads it. Events come last, since a log can start with anything.
_FORMATS = [Format(events.recognises, events.read)]
_IMPORTERS = [Importer(frozenset({events.KIND}), derive_events, scrub_event)]


def read(files: Sequence[Named], options: Options) -> Reading:
    for named in files:
        try:
            with opened(named) as source:
                yield from _read_source(source, options)
        except InputError as error:
            yield refusal(error.reason, error.source or named.name, error.line)
        except READ_ERRORS as error:
            yield refusal(f"it cannot be read: {getattr(error, 'strerror', None) or error}", named.name)


def _read_source(source: Source, options: Options) -> Reading:
    if reader := next((kind.read for kind in _FORMATS if kind.recognises(source)), None):
        yield from reader(source, options)
    elif source.named.in_folder:
        yield Skipped(source.name)
    elif source.head is None:
        raise InputError("it is a binary file of no known kind")
    else:
        raise InputError("the file is empty")


def derive(documents: Sequence[Document]) -> Derived:
    """All that a family says. Each importer sees the family's documents of the kinds that it reads."""
    derived = Derived()
    for importer in _IMPORTERS:
        if own := [document for document in documents if document.kind in importer.kinds]:
            part = importer.derive(own)
            derived.records += part.records
            derived.findings += part.findings
            derived.origins |= part.origins
    return derived


def scrub(document: Document, edge: LineageAssertion, shared: bool) -> Document:
    importer = next((importer for importer in _IMPORTERS if document.kind in importer.kinds), None)
    return importer.scrub(document, edge, shared) if importer else document
