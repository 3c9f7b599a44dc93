"""What is amiss in the store: broken rules, refused input, unexplained writes, and SQL that disputes its producer."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from kg.errors import KgError
from kg.model.findings import Finding
from kg.model.grouping import grouped
from kg.storage.history import set_aside_input
from kg.web import parameters
from kg.web.pages.asking import fault_of
from kg.web.pages.replies import Download, Given, Page, Part, paged, sheet, wants_sheet
from kg.web.pages.subjects import Address, address_of
from kg.web.view import View

T = TypeVar("T")
_IN_A_GROUP = 10
_kept: dict[tuple[Path, str], tuple[object, Any]] = {}


class Group(NamedTuple):
    """The findings with one message."""

    first: Finding
    subjects: Part


def _until_the_next_commit(view: View, ask: Callable[[], T]) -> T:
    """For the questions that may read much of the graph."""
    key, commit = (view.path, ask.__name__), (view.head, view.commit, view.moment)
    if (kept := _kept.get(key)) is None or kept[0] != commit:
        kept = _kept[key] = commit, ask()
    answer: T = kept[1]
    return answer


def findings(view: View, given: Given) -> Page | Download:
    (validation, is_whole), refused = _until_the_next_commit(view, view.findings), view.refused().events
    set_aside = [found for _, found in set_aside_input(view.session.log)]
    if wants_sheet(given):
        rows = [("stored", found, found.label or found.focus) for found in validation.findings]
        rows += [("refused", found, event.id) for event in refused for found in event.findings]
        rows += [
            ("set-aside", found, ":".join(map(str, filter(None, [found.source, found.line])))) for found in set_aside
        ]
        lines = ((where, found.severity, found.rule, found.message, about) for where, found, about in rows)
        return sheet(given, "findings", ["where", "severity", "rule", "message", "about"], lines)
    alike = grouped(validation.findings, lambda found: (found.severity, found.rule, found.message))
    groups = paged(sorted(alike.items(), key=lambda pair: pair[0]), given, "groups", 30)
    return Page(
        "findings",
        validation=validation,
        is_whole=is_whole,
        groups=groups._replace(rows=[_group(view, given, key, same) for key, same in groups.rows]),
        events=paged(refused, given),
        set_aside=paged(set_aside, given, "unread"),
        logs=_until_the_next_commit(view, view.unexplained),
        disputes=_until_the_next_commit(view, view.disagreements).disagreements,
    )


def _group(view: View, given: Given, key: Iterable[str], same: list[Finding]) -> Group:
    part = paged(same, given, "g" + hashlib.sha256(repr(key).encode()).hexdigest()[:6], _IN_A_GROUP)
    subjects: list[tuple[str | None, Address | None]] = [
        (found.label or found.focus, address_of(view.graph, found.focus) if found.focus else None)
        for found in part.rows
    ]
    return Group(same[0], part._replace(rows=subjects))


def unexplained(view: View, given: Given) -> Page | Download:
    # The form keeps a namespace, also where its name was cleared.
    known = ("account", "since", *(("name", "namespace") if "name" in given else ()))
    try:
        answer = view.unexplained(**parameters.read(given, (), known), all=True)
    except KgError as error:
        fault = fault_of(error, view.graph, given)
        return Page("unexplained", fault.status, answer=None, fault=fault)
    if wants_sheet(given):
        header = ["row", "at", "account", "operation", "namespace", "name", "columns", "still_in", "note", "id"]
        lists = {"unexplained": answer.writes, "possible": answer.possible, "explained": answer.explained}
        rows: list[list[object]] = [
            [
                *(row, w.at, w.account, w.operation, w.target.namespace, w.target.name, ", ".join(w.columns)),
                *(", ".join(ref.name for ref in w.still_in), w.explained and w.explained.reason, w.id),
            ]
            for row, writes in lists.items()
            for w in writes
        ]
        rows += (["gap", g.at, g.account, g.operation, *[None] * 4, g.reason, g.id] for g in answer.gaps)
        for span in answer.watched:
            note = "; ".join(filter(None, [f"until {span.end.isoformat()}", span.limit]))
            rows.append(["watched", span.start, None, None, span.namespace, span.name, None, None, note, None])
        return sheet(given, "unexplained-writes", header, rows)
    return Page(
        "unexplained",
        answer=answer,
        fault=None,
        writes=paged(sorted(answer.writes, key=lambda write: (bool(write.still_in), write.at), reverse=True), given),
        possible=paged(answer.possible[::-1], given, "possible"),
        gaps=paged(answer.gaps[::-1], given, "unseen"),
        explained=paged(answer.explained[::-1], given, "explained"),
    )


def disagreements(view: View, given: Given) -> Page | Download:
    found = view.disagreements(**parameters.read(given, (), ("name", "namespace", "run"))).disagreements
    if wants_sheet(given):
        rows = ((d.source_name, d.target, d.claimed_by, d.reason, d.task, d.seen, d.last_run) for d in found)
        header = ["source", "target", "claimed_by", "reason", "task", "seen", "last_run"]
        return sheet(given, "disagreements", header, rows)
    return Page("disagreements", disputes=paged(found, given))
