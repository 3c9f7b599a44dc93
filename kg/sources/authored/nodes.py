"""What a steward wrote, as text with line numbers, and the faults found in it."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from kg.model.findings import Finding, Severity
from kg.redaction.text import clean_text
from kg.sources.decoding import decode
from kg.sources.files import Source
from kg.sources.reading import Options, refusal, warning

_MAX_QUOTED = 80
_FENCE = re.compile(r"\A```\w*|^```(?=\s*\Z)", re.MULTILINE)


@dataclass(frozen=True)
class Node:
    value: "str | list[Node] | dict[str, Node]"
    line: int | None = None
    blank: bool = False
    """Nothing was written here, or YAML's `null`."""

    @classmethod
    def of(cls, value: object, line: int | None = None) -> "Node":
        """From plain values. A key whose value is None is left out."""
        if isinstance(value, Mapping):
            return cls({str(key): cls.of(item, line) for key, item in value.items() if item is not None}, line)
        if isinstance(value, list | tuple):
            return cls([cls.of(item, line) for item in value], line)
        return cls(str(value), line)

    def plain(self) -> object:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value


@dataclass
class Context:
    """One file as it is being read."""

    source: str
    options: Options
    namespace: str | None = None
    """The file's own."""
    findings: list[Finding] = field(default_factory=list)
    faults: int = 0
    spellings: dict[tuple[bool, str], str] = field(default_factory=dict)
    """The first spelling of each namespace and dataset name, by what it looks like."""

    def read(self, source: Source, limit: int) -> str:
        """The file's text, with line feeds for its line ends."""
        text, warnings = decode(source, limit)
        self.findings += warnings
        text = text.lstrip("\ufeff").rstrip("\x1a\0").replace("\r\n", "\n").replace("\r", "\n")
        # Text copied from a wiki or a chat keeps its fence. The lines stay, so that their numbers do.
        return _FENCE.sub("", text) if text.startswith("```") else text

    def fault(self, line: int | None, message: str) -> None:
        self.faults += 1
        self.findings.append(refusal(message, self.source, line))

    def warn(self, rule: str, line: int | None, message: str) -> None:
        self.findings.append(warning(rule, message, self.source, line))

    def refusals(self) -> list[Finding]:
        found = (finding for finding in dict.fromkeys(self.findings) if finding.severity is Severity.VIOLATION)
        return sorted(found, key=lambda finding: finding.line or 0)


def quoted(text: str) -> str:
    """For messages, which are stored and logged, and so must hold no secret."""
    shown = clean_text(text[: _MAX_QUOTED * 10])
    return repr(shown if len(shown) <= _MAX_QUOTED else shown[:_MAX_QUOTED] + "...")


def closest(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    return next(iter(difflib.get_close_matches(word[:_MAX_QUOTED].casefold(), list(choices), 1, cutoff)), None)


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    likely = closest(word, choices)
    return f"Did you mean {likely!r}?" if likely else f"Use one of: {', '.join(choices)}."
