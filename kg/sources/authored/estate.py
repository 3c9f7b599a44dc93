"""What stewards say of the estate: datasets, aliases, boundaries, perimeters, gaps and coverage figures."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from kg.model.codes import AliasKind, Cause, Granularity, IdentifierKind, World
from kg.model.datasets import Alias, BoundaryNode
from kg.model.digests import digest_json, mint
from kg.model.perimeters import AnyPerimeter, Coverage, Gap, OpaqueSegment, Perimeter, StandingPerimeter
from kg.model.runs import run_iri
from kg.sources.authored.descriptions import add_owners, add_tags
from kg.sources.authored.entries import UNDATED, Entry, Gathered, dated
from kg.sources.authored.patterns import MEMBERS
from kg.sources.authored.references import agent, code, dataset, datasets, endpoint, evidence, interval

_IDENTIFIERS = {"id": IdentifierKind.OFFICIAL, "location": IdentifierKind.LOCATION, "digest": IdentifierKind.DIGEST}


def _add_columns(out: Gathered, entries: Sequence[Entry]) -> None:
    """A steward's list need not be whole, so it makes columns known and rules none out."""
    for entry in entries:
        out.add(entry, dataset(entry), *(dataset(entry).at(column=column) for column in entry.names("columns")))


def add_dataset(out: Gathered, entries: Sequence[Entry]) -> None:
    _add_columns(out, entries)
    add_owners(out, entries)
    add_tags(out, entries)


def add_boundary(out: Gathered, entries: Sequence[Entry]) -> None:
    _add_columns(out, entries)
    entry = out.latest(entries, ["cause", "reason", "agent", *_IDENTIFIERS], dated)
    name, kind = next(((entry[key], kind) for key, kind in _IDENTIFIERS.items() if entry[key]), (None, None))
    cause = code(entry["cause"], Cause)
    out.add(entry, BoundaryNode(dataset(entry), cause, entry["reason"], name, kind, agent(entry), entry.end_of("date")))


def add_alias(out: Gathered, entry: Entry) -> None:
    names = dataset(entry.part("alias")), dataset(entry.part("of"))
    out.add(entry, Alias(*names, AliasKind.STEWARD, agent(entry), evidence(entry), entry.end_of("date")))


def add_perimeter(out: Gathered, entry: Entry) -> None:
    scope, closes = entry.part("scope"), entry.part("closes")
    listed = entry.each("denominator")
    members = [Entry(item | member, entry.document) for item in listed for member in item[MEMBERS] or [{}]]
    digest, fixed = entry.document.digest, [item[MEMBERS] for item in listed if item[MEMBERS]]
    head = entry["id"], entry["revision"], digest_json([digest, fixed]) if fixed else digest, entry.names("systems")
    asserted = tuple(map(Granularity, entry.names("granularity"))), code(entry["world"], World)
    common: dict[str, Any] = {
        "recognises": entry.names("manual_steps"),
        "denominator": tuple(dict.fromkeys(map(endpoint, members))),
        "agent": agent(entry),
        "occurred_at": entry.end_of("date"),
    }
    perimeter: AnyPerimeter
    if "closes" in entry:
        span, starts_empty = (closes.start_of("from"), closes.end_of("until")), closes["starts_empty"] or None
        perimeter = StandingPerimeter(*head, *asserted, closes.names("pipelines"), *span, starts_empty, **common)
    else:
        perimeter = Perimeter(
            *head,
            *asserted,
            scope_run=scope["run"] and run_iri(scope["run"]),
            scope_capturer=scope["capturer"],
            scope_interval=interval(scope.part("interval")),
            scope_component=scope.names("components"),
            **common,
        )
    out.add(entry, perimeter)
    for part in entry.each("opaque"):
        out.add(part, OpaqueSegment(perimeter.iri, datasets(part, "entry"), datasets(part, "exit"), part["reason"]))


def add_gap(out: Gathered, entries: Sequence[Entry]) -> None:
    """The latest entry says whether it is closed, so one dated after the closing opens it again."""

    def order(entry: Entry) -> tuple[datetime, bool]:
        return max(dated(entry), entry.end_of("closed") or UNDATED), "closed" in entry

    entry = out.latest(entries, ["dataset", "namespace", "cause", "reason", "owner", "horizon", "closed"], order)
    opened = min((dated(other) for other in entries if other["date"]), default=None)
    at: Any = dataset(entry) if entry["dataset"] else None
    times = opened, max(entries, key=order).end_of("closed")
    cause = code(entry["cause"], Cause)
    out.add(entry, Gap(entry["id"], at, cause, entry["owner"], entry.end_of("horizon"), entry["reason"], *times))


def add_coverage(out: Gathered, entry: Entry) -> None:
    perimeter = entry["perimeter"] and mint(Perimeter.KIND, [entry["perimeter"], entry["revision"]])
    out.add(entry, Coverage(perimeter, entry["covered"], entry["out_of"], entry.end_of("date"), agent(entry)))
