"""The errors that a user can mend. Each message names the place and the cause."""

from collections.abc import Sequence


class KgError(Exception):
    """The command could not run. The command line prints the message and exits 2."""


class InputError(KgError):
    """A file, or a part of one, cannot be read."""

    def __init__(self, reason: str, source: str | None = None, line: int | None = None) -> None:
        place = source if line is None else f"{source}:{line}"
        super().__init__(f"{place}: {reason}" if source else reason)
        self.reason = reason
        self.source = source
        self.line = line


class StoreError(KgError):
    """The store is missing, damaged, of a newer format, or cannot be written."""


class QueryError(KgError):
    """A SPARQL query is malformed, or asks for something that is refused."""


class NotFoundError(KgError):
    """A name or id matches nothing, or more than one thing."""

    def __init__(self, message: str, suggestions: Sequence[str] = ()) -> None:
        super().__init__("\n  ".join([message, *suggestions]))
        self.suggestions = tuple(suggestions)
