"""The owners and tags that stewards give one dataset, each as they stood over time."""

from collections.abc import Iterator, Sequence
from typing import Any

from kg.model.codes import DescriptionKind
from kg.model.datasets import Description, Tagging
from kg.model.findings import Severity
from kg.model.grouping import grouped
from kg.model.references import THIS_PROGRAM, Setting
from kg.sources.authored.entries import UNDATED, Entry, Gathered, dated
from kg.sources.authored.references import agent, dataset


def add_owners(out: Gathered, entries: Sequence[Entry]) -> None:
    """The latest entry's owners replace all earlier ones, whoever gave them."""
    entry = out.latest(entries, ["owners"], dated)
    if "owners" not in entry:
        return
    out.add(entry, last := _ownership(entry))
    # The earlier entries are history. One that would go on counting against the latest entry is left out.
    for earlier in _dated_states(entries)[:-1]:
        if "owners" in earlier and (last.owner or _ownership(earlier).reported_by == last.reported_by):
            out.add(earlier, _ownership(earlier))


def _ownership(entry: Entry) -> Description:
    source, at = agent(entry) or THIS_PROGRAM, entry.end_of("date")
    return Description(dataset(entry), DescriptionKind.OWNERSHIP, source, at, owner=entry.names("owners"))


def _dated_states(entries: Sequence[Entry]) -> list[Entry]:
    """The latest value of each key as it stood on each date, in order."""
    values: dict[str, Any] = {}
    states = {}
    for entry in sorted(entries, key=dated):
        values = values | entry
        states[dated(entry)] = Entry(values, entry.document)
    return [state for date, state in states.items() if date != UNDATED]


def add_tags(out: Gathered, entries: Sequence[Entry]) -> None:
    """Each agent's latest entry replaces that agent's own tags. An empty list that nobody signs takes off all."""
    tagging = [entry for entry in entries if "tags" in entry]
    cleared = max((dated(entry) for entry in tagging if not entry["tags"] and not agent(entry)), default=UNDATED)
    counting = [entry for entry in tagging if not agent(entry) or dated(entry) >= cleared]
    series = grouped(counting, _signer)
    latest = [out.latest(own, ["tags"], dated) for own in series.values()]
    for last, own in zip(latest, series.values(), strict=True):
        for entry in (*(e for e in own if UNDATED < dated(e) < dated(last)), last):
            out.add(entry, _tags(entry))
        others = sorted(_signer(e) or "nobody" for e in latest if e["tags"] and dated(e) < dated(last))
        if not last["tags"] and others:
            message = f"This takes off only its own agent's tags. Those signed by {' and '.join(others)} stay."
            out.report(Severity.WARNING, "tags-of-another-agent", message, last)


def _signer(entry: Entry) -> str:
    return signer.name if (signer := agent(entry)) else ""


def _tags(entry: Entry) -> Description:
    source, at = agent(entry) or THIS_PROGRAM, entry.end_of("date")
    return Description(dataset(entry), DescriptionKind.TAGS, source, at, tagging=tuple(dict.fromkeys(_each(entry))))


def _each(entry: Entry) -> Iterator[Tagging]:
    for tag in entry.each("tags"):
        yield Tagging(dataset(entry).at(column=tag["column"]), Setting(tag["name"], tag["value"]))
