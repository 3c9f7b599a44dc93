"""Results go to standard output, and messages to standard error. Users' text is never markup or a control code."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

import click
from rich.cells import cell_len

from kg.model.findings import Finding, Severity
from kg.model.results import with_commit
from kg.presentation.wording import cell, counted

_COLOURS = {
    **dict.fromkeys(("yes", "succeeded", "reproducible", "equal", "pass", "matched"), "green"),
    **dict.fromkeys(("unknown", "warning", "gap", "lead", "conflict", "explainable", "possible"), "yellow"),
    **dict.fromkeys(("failed", "fail", "violation", "timed-out", "refused", "different"), "red"),
    "no": "cyan",
}
_EXAMPLES, _MESSAGES = 5, 3
# Every Airflow or dbt run gives these: the rule, how its message starts, and what is counted.
_ORDINARY = {
    ("run-pins", "The run's pin declares unknowns"): ("run is not fully pinned", "runs are not fully pinned"),
    ("boundary-cause", "This dataset is read"): ("source has no known writer", "sources have no known writer"),
}


class HasJson(Protocol):
    def to_json(self) -> dict[str, Any]: ...


R = TypeVar("R", bound=HasJson)


def show(result: R, as_json: bool, render: Callable[[R], Iterable[str]]) -> None:
    if as_json:
        click.echo(json.dumps(with_commit(result), indent=2))
    else:
        click.echo("\n".join(render(result)))


def exit_if(failed: bool) -> None:
    if failed:
        raise click.exceptions.Exit(1)


def coloured(word: str, like: str | None = None) -> str:
    colour = _COLOURS.get(like or word)
    return click.style(word, fg=colour, bold=True) if colour else word


def heading(title: str) -> tuple[str, str]:
    return "", click.style(title, bold=True)


def dim(text: str) -> str:
    return click.style(text, dim=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> Iterator[str]:
    """Nothing is wrapped or cut, so that names and ids can be copied. A column with no value is left out."""
    body = [[cell(value) for value in row] for row in rows]
    used = [column for column in range(len(body[0]) if body else 0) if any(row[column] for row in body)]
    lines = [[line[column] for column in used] for line in ([list(header)] if header and body else []) + body]
    widths = [max(cell_len(line[column]) for line in lines) for column in range(len(used))]
    for number, line in enumerate(lines):
        text = "  ".join(
            coloured(text) + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)
        )
        yield indent + (dim(click.unstyle(text).rstrip()) if header and not number else text.rstrip())


def section(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """A titled table, or nothing if there are no rows."""
    if lines := list(table(header, rows, "  ")):
        yield from (*heading(title), *lines)


def finding_lines(findings: Iterable[Finding]) -> Iterator[str]:
    """Violations first, each with its place. Warnings are grouped, with a few places each."""
    groups: dict[tuple[Severity, str, str], list[str]] = defaultdict(list)
    for finding in findings:
        place = ":".join(str(part) for part in (finding.source, finding.line) if part is not None)
        subject = finding.label or finding.focus
        groups[finding.severity, finding.rule, finding.message].append("  ".join(filter(None, [place, subject])))
    for (severity, rule, message), places in sorted(groups.items(), key=lambda group: group[0][0]):
        shown = places if severity is Severity.VIOLATION else places[:_EXAMPLES]
        yield f"{coloured(severity)} {cell(rule)}: {cell(message)}"
        yield from (f"    {cell(place)}" for place in shown if place)
        if more := len(places) - len(shown):
            yield dim(f"    and {counted(more, 'other')}; --json lists all")


def ingest_findings(findings: Iterable[Finding]) -> Iterator[str]:
    """A few messages of each rule that warns, and then the warnings of every ordinary run in one line."""
    ordinary: Counter[tuple[str, str]] = Counter()
    messages: dict[str, dict[str, int]] = defaultdict(dict)
    shown, others = [], Counter[str]()
    for finding in findings:
        rule, message = finding.rule, finding.message
        if finding.severity is Severity.VIOLATION:
            shown.append(finding)
        elif usual := next((key for key in _ORDINARY if rule == key[0] and message.startswith(key[1])), None):
            ordinary[usual] += 1
        elif messages[rule].setdefault(message, len(messages[rule])) < _MESSAGES:
            shown.append(finding)
        else:
            others[rule] += 1
    yield from finding_lines(shown)
    for rule, number in others.items():
        yield f"{coloured('warning')} {cell(rule)}: {number} more, with other messages; --json lists all"
    if ordinary:
        counts = (f"{counted(number, *_ORDINARY[key])} ({key[0]})" for key, number in sorted(ordinary.items()))
        yield f"{coloured('warning')}, as is usual: {'; '.join(counts)}. `kg validate` lists them, with remedies."
