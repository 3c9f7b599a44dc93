"""Tells an input's format by its content, and hands documents to the importer of their kind."""

from collections.abc import Sequence

from kg.errors import InputError
from kg.model.assertions import LineageAssertion
from kg.model.documents import Derived, Document
from kg.sources.authored import registration as authored
from kg.sources.dbt import registration as dbt
from kg.sources.files import READ_ERRORS, Named, Source, opened
from kg.sources.openlineage import registration as openlineage
from kg.sources.profile import reading as profile
from kg.sources.prov import registration as prov
from kg.sources.reading import Options, Reading, Skipped, refusal

# The first that recognises a file reads it. Events come last, since a log can start with anything.
_FORMATS = [*dbt.FORMATS, *profile.FORMATS, *prov.FORMATS, *authored.FORMATS, *openlineage.FORMATS]
_IMPORTERS = [*dbt.IMPORTERS, *prov.IMPORTERS, *authored.IMPORTERS, *openlineage.IMPORTERS]


def read(files: Sequence[Named], options: Options) -> Reading:
    postponed: list[tuple[int, Named]] = []
    for named in files:
        yield from _read_file(named, options, postponed)
    for _, named in sorted(postponed, key=lambda entry: entry[0]):
        yield from _read_file(named, options, None)


def _read_file(named: Named, options: Options, postponed: list[tuple[int, Named]] | None) -> Reading:
    try:
        with opened(named) as source:
            form = next((form for form in _FORMATS if form.recognises(source)), None)
            if form is None:
                yield _unrecognised(source)
            elif form.late and postponed is not None and named.path and named.path.is_file():
                postponed.append((_FORMATS.index(form), named))
            else:
                yield from form.read(source, options)
    except InputError as error:
        yield refusal(error.reason, error.source or named.name, error.line)
    except MemoryError:
        yield refusal("there is not enough memory to read it", named.name)
    except READ_ERRORS as error:
        yield refusal(f"it cannot be read: {getattr(error, 'strerror', None) or error}", named.name)


def _unrecognised(source: Source) -> Skipped:
    if source.named.in_folder:
        return Skipped(source.name)
    raise InputError("it is a binary file of no known kind" if source.head is None else "the file is empty")


def derive(documents: Sequence[Document], context: Sequence[Document] = ()) -> Derived:
    """All that a family says. Each importer sees the family's documents of the kinds that it reads."""
    derived = Derived()
    for importer in _IMPORTERS:
        if own := [document for document in documents if document.kind in importer.kinds]:
            part = importer.derive(own, context)
            derived.records += part.records
            derived.findings += part.findings
            derived.origins |= part.origins
            derived.origins_in |= part.origins_in
    return derived


def scrub(document: Document, edge: LineageAssertion, shared: bool) -> Document:
    importer = next((importer for importer in _IMPORTERS if document.kind in importer.kinds), None)
    return importer.scrub(document, edge, shared) if importer else document
