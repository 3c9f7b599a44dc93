"""The list of sources. It tells an input's format by its content, and derives the records of a family of documents."""

from collections.abc import Sequence

from kg.errors import InputError
from kg.model.assertions import LineageAssertion
from kg.model.documents import Derived, Document
from kg.sources import routines
from kg.sources.authored import registration as authored
from kg.sources.build.records import build
from kg.sources.commands import derivation as commands
from kg.sources.dbt import derivation as dbt
from kg.sources.files import READ_ERRORS, Named, Source, opened
from kg.sources.logs import derivation as logs
from kg.sources.merge import merge
from kg.sources.openlineage import derivation as openlineage
from kg.sources.profile import reading as profile
from kg.sources.prov import derivation as prov
from kg.sources.reading import Format, Importer, Options, Reading, not_an_input, refusal
from kg.sources.sqlfiles import reading as sqlfiles
from kg.sources.tablelogs import derivation as tablelogs


def _read_feed(source: Source, _: Options) -> Reading:
    """One that a run kept, since the server was away. Checking it takes every source's modules."""
    from kg.sources import feed

    return feed.read(source.stream, from_steward=True)


# The first that recognises a file reads it. Events come last, since a log can start with anything.
IMPORTERS = [
    dbt.IMPORTER,
    tablelogs.IMPORTER,
    sqlfiles.IMPORTER,
    profile.IMPORTER,
    prov.IMPORTER,
    authored.IMPORTER,
    openlineage.IMPORTER,
]
# A log in CSV would pass for a sheet.
IMPORTERS.insert(0, logs.IMPORTER)
IMPORTERS.insert(0, Importer([Format(lambda source: source.start.startswith(b'{"lineage-kg feed"'), _read_feed)]))
# A sealed command takes in the runs that the others have made and corrected.
IMPORTERS.append(commands.IMPORTER)


def read(files: Sequence[Named], options: Options) -> Reading:
    postponed: list[tuple[int, Named]] = []
    for named in files:
        yield from _read_file(named, options, postponed)
    for _, named in sorted(postponed, key=lambda entry: entry[0]):
        yield from _read_file(named, options, None)


def _read_file(named: Named, options: Options, postponed: list[tuple[int, Named]] | None) -> Reading:
    formats = [form for importer in IMPORTERS for form in importer.formats]
    try:
        with opened(named) as source:
            form = next((form for form in formats if form.recognises(source)), None)
            if form is None:
                reason = "it is a binary file of no known kind" if source.head is None else "the file is empty"
                yield not_an_input(source, reason)
            elif form.late and postponed is not None and named.path and named.path.is_file():
                postponed.append((formats.index(form), named))
            else:
                yield from form.read(source, options)
    except InputError as error:
        yield refusal(error.reason, error.source or named.name, error.line)
    except MemoryError:
        yield refusal("there is not enough memory to read it", named.name)
    except READ_ERRORS as error:
        yield refusal(f"it cannot be read: {getattr(error, 'strerror', None) or error}", named.name)


def derive(documents: Sequence[Document], context: Sequence[Document] = ()) -> Derived:
    """All that a family says. The result depends on the set of documents, and not on their arrival."""
    return build(merge(IMPORTERS, documents, context))


def renewed(document: Document) -> Document:
    importer = next((importer for importer in IMPORTERS if document.kind in importer.kinds), None)
    return importer.renewed(document) if importer and importer.renewed else document


def scrub(document: Document, edge: LineageAssertion, shared: bool) -> Document:
    importer = next((importer for importer in IMPORTERS if document.kind in importer.kinds), None)
    scrubbed = importer.scrub(document, edge, shared) if importer and importer.scrub else document
    return routines.without(scrubbed, routines.erasable(document, edge, shared))
