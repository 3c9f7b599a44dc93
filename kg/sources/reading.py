"""What a reader is given, and what it gives back."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from kg.errors import InputError
from kg.model.assertions import LineageAssertion
from kg.model.documents import Document
from kg.model.findings import BAD_INPUT, Finding, Severity
from kg.model.references import DatasetReference
from kg.redaction.text import clean_message
from kg.sources.facts import Facts
from kg.sources.files import Source
from kg.sources.logged import Claim

PROSE_AND_CODE = {".md", ".rst", ".html", ".py"}
"""The suffixes of files that may quote an input as an example. A source adds those that it could mistake."""


class Known(Protocol):
    """What the store holds, and what the same ingest has read so far."""

    def namespaces(self, name: str) -> list[str]:
        """Those that have a dataset of exactly this name."""

    def datasets(self) -> list[DatasetReference]:
        """Under each of their names."""

    def columns(self, namespace: str, name: str) -> list[str]:
        """Those of one dataset."""

    def run_ids(self, wanted: str) -> list[str]:
        """The ids of the runs that have this id or external id."""

    def edge_ids(self, start: str) -> list[str]:
        """The IRIs of the stored assertions whose IRI, or its last part, starts so."""


@dataclass(frozen=True)
class Options:
    namespace: str | None
    """For inputs that name none."""
    known: Known


@dataclass(frozen=True)
class Skipped:
    """A file in a folder that is of no known kind."""

    source: str


Reading: TypeAlias = Iterator[Document | Finding | Skipped]


@dataclass(frozen=True)
class Format:
    recognises: Callable[[Source], bool]
    read: Callable[[Source, Options], Reading]
    """May raise InputError, which refuses the rest of the file."""
    late: bool = False
    """Its files refer to what others bring, and are read after them."""


@dataclass(frozen=True)
class Family:
    """What a source is shown when it corrects the facts of others."""

    documents: Sequence[Document]
    context: Sequence[Document]
    """The documents of other families that offer a resource that this one reads."""
    facts_of: Callable[[Sequence[Document]], Facts]
    """What any of these documents say, whichever source they belong to."""


@dataclass(frozen=True)
class Importer:
    """One source, as the registry lists it."""

    formats: Sequence[Format]
    kinds: Collection[str] = ()
    """The kinds of the documents that its formats give."""
    facts: Callable[[Sequence[Document], Sequence[Document]], Facts] | None = None
    """From a family's documents of these kinds, and the family's context."""
    scrub: Callable[[Document, LineageAssertion, bool], Document] | None = None
    """Gives a document without what it holds of an edge that is being erased, or unchanged.

    The flag says whether other assertions cite the document as their evidence.
    """
    amend: Callable[[Facts, Family], None] | None = None
    """Corrects the facts of all sources in place. It is called for every family."""
    renewed: Callable[[Document], Document] | None = None
    """Gives a document that an earlier release stored with the offers that it would have today."""
    claims: Callable[[Sequence[Document]], Iterable[Claim]] | None = None
    """How a log can tell the attempts in these documents, where `facts` does not give those attempts."""


def not_an_input(source: Source, reason: str, line: int | None = None) -> Skipped:
    """A file of no known kind is skipped in a folder, and refused if the user named it."""
    if source.named.in_folder:
        return Skipped(source.name)
    raise InputError(reason, source.name, line)


def refusal(reason: str, source: str, line: int | None = None, rule: str = BAD_INPUT) -> Finding:
    return Finding(rule, Severity.VIOLATION, clean_message(reason), source=source, line=line)


def warning(rule: str, message: str, source: str | None, line: int | None = None) -> Finding:
    return Finding(rule, Severity.WARNING, clean_message(message), source=source, line=line)
