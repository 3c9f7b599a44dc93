"""Sorts statements quickly. Most of a log is reads, and repeats of a few statements with other values."""

import re

from kg.sources.logs.heads import never_called
from kg.sources.logs.statements import WRITES, Statement, statements_in
from kg.sql.dialects import Dialect

_CALLED = re.compile(r'(?<![\w."`$])([\w."`$]++)\s*+\(')
_VALUES = re.compile(r"""("[^"]*+"|`[^`]*+`|/\*.*?\*/|--[^\n]*+)|'[^']*+'|(?<![\w$])\d++""", re.DOTALL)
# Where these occur, a value can be part of the meaning, or the pattern above can misjudge where a string ends.
_EXACT = re.compile(
    r"\\|\$\w*\$|/\*[^/]*/\*|\b(?:set_config|explain|copy|do|create|alter|execute|prepare|prepared)\b|^\W*set\b|;\s*set\b"
    r"|\d\s*=\s*\d|(?:by|on\s*\()\s*\d|by\b.*,\s*\d",
    re.IGNORECASE | re.DOTALL,
)
_REMEMBERED_BYTES = 2**23


class Sorter:
    def __init__(self, dialect: Dialect, *, several: bool = True) -> None:
        self._dialect, self._several, self._built_in = dialect, several, never_called(dialect.name)
        self._known: dict[object, tuple[Statement, ...]] = {}
        self._size = 0

    def __call__(self, text: str) -> tuple[Statement, ...]:
        """What matters of the text. The same statements come as the same tuple, while that is remembered."""
        if (found := self._known.get(text)) is not None:
            return found
        if self._is_plain_read(lower := text.lower()):
            return ()
        form = tuple(_VALUES.split(text))
        if (found := self._known.get(form)) is None:
            found = statements_in(text, self._dialect, several=self._several)
            if self._size > _REMEMBERED_BYTES:
                self._known, self._size = {}, 0
            self._size += len(text) + 200
            found = self._known.setdefault(found, found)
            has_values = len(form) > 1 and self._dialect.name == "postgres"
            exact = _EXACT.search(text) and (
                found or "\\" in text or "$" in text or "explain" in lower or "set" in lower
            )
            self._known[form if has_values and not exact and all(s.verb in WRITES for s in found) else text] = found
        return found

    def _is_plain_read(self, lower: str) -> bool:
        """False wherever only the tokens can tell."""
        if not lower.startswith("select") or "into" in lower or "set_config" in lower or ";" in lower.rstrip("; \n"):
            return False
        return "(" not in lower or (self._built_in.issuperset(_CALLED.findall(lower)) and "/*" not in lower)
