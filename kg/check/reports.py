"""A check as a pull request's comment, or as SARIF. Names stay text in both."""

import re
from collections.abc import Iterator

from kg.check.results import Change, Check
from kg.gate.reports import sarif_of
from kg.model.findings import Finding, Severity
from kg.model.text import some
from kg.presentation.wording import counted, printable
from kg.questions.answers import Ref

_NAMES_SHOWN, _CHANGES_SHOWN = 8, 40
_COMMENT_LIMIT = 60_000
"""GitHub refuses a comment of more than 65,536 characters."""


def verdict(check: Check) -> str:
    breaking = sum(change.breaking for change in check.changes)
    found = f"{counted(len(check.changes), 'change')}, {breaking or 'none'} breaking" if check.changes else "no change"
    unseen = f" {counted(len(check.gaps), 'thing')} could not be checked." if check.gaps else ""
    return f"{found}, among {counted(check.compared, 'dataset')}.{unseen}"


def reached(change: Change) -> list[Ref]:
    """A dataset that is reached as a whole stands for its columns."""
    whole = {ref.name for ref in change.reaches if not ref.column}
    return [ref for ref in change.reaches if not (ref.column and ref.name in whole)]


def markdown(check: Check) -> str:
    text = ""
    for block in _blocks(check):
        if len(text) + len(block) > _COMMENT_LIMIT:
            return f"{text}The rest does not fit in a comment. `kg check --json` has it all.\n"
        text += f"{block}\n\n"
    return text[:-1]


def _blocks(check: Check) -> Iterator[str]:
    yield f"### Lineage check: {verdict(check)}"
    if owners := check.owners:
        yield f"**Tell:** {', '.join(map(_code, owners))}"
    for change in check.changes[:_CHANGES_SHOWN]:
        yield "\n".join(_change_lines(change))
    if len(check.changes) > _CHANGES_SHOWN:
        yield f"And {counted(len(check.changes) - _CHANGES_SHOWN, 'more change')}. `kg check --json` lists all."
    if check.gaps:
        yield "**Not checked**"
        yield from (f"- {_code(gap.at)}: {_text(gap.reason)}" for gap in check.gaps)
    yield " ".join([f"Compared with {_code(check.base)}.", *map(_text, check.notes)])


def _change_lines(change: Change) -> Iterator[str]:
    mark = "**Breaking:** " if change.breaking else ""
    yield f"{mark}**{change.kind.replace('-', ' ')}** {_code(change.at)}: {_text(change.reason)}"
    yield from (f"- Breaks {_code(found.at)}: {_text(found.reason)}" for found in change.breaks[:_NAMES_SHOWN])
    if len(change.breaks) > _NAMES_SHOWN:
        yield f"- Breaks {len(change.breaks) - _NAMES_SHOWN} more"
    if change.reaches:
        yield f"- Reaches {some(map(_code, reached(change)))}"
    if change.exposures:
        yield f"- Exposures: {some(_code(exposure.name) for exposure in change.exposures)}"


def _code(value: object) -> str:
    """Within a code span, nothing is markup and nobody is mentioned."""
    text = printable(str(value))
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def _text(prose: str) -> str:
    """A reason quotes names. Each word that is more than plain letters goes into a code span."""
    words = printable(prose).split(" ")
    return " ".join(word if re.fullmatch(r"[^\W_]+(['-][^\W_]+)*[,.:]?|", word) else _code(word) for word in words)


def sarif(check: Check, checked: str) -> str:
    findings = []
    for change in check.changes:
        parts = [change.reason, *(f"It breaks {found.at}: {found.reason}" for found in change.breaks)]
        parts += [f"It reaches {some(map(str, reached(change)))}"] if change.reaches else []
        parts += [f"Exposures: {some(e.name for e in change.exposures)}"] if change.exposures else []
        parts += [f"Tell {', '.join(change.owners)}"] if change.owners else []
        severity = Severity.VIOLATION if change.breaking else Severity.WARNING
        findings.append(Finding(change.kind.value, severity, ". ".join(parts) + ".", str(change.at), change.file))
    notes = [*(f"{gap.at}: {gap.reason}" for gap in check.gaps), *check.notes]
    return sarif_of(findings, sorted({finding.rule for finding in findings}), notes, {"base": check.base}, checked)
