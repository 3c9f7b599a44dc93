"""Says what each write did to the earlier contents of its table, from the SQL that ran or the reporter's word."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

from kg.model.bindings import order_text
from kg.model.codes import Absence, Effect, Mode, RunState
from kg.model.digests import Id
from kg.model.writes import ColumnList, Write
from kg.sources.build.groups import Made, MadeHop, made_hops
from kg.sources.facts import Link
from kg.sources.links import targets
from kg.sources.work import Basis, Reporter, Work
from kg.sql.ordering import ENDINGS
from kg.sql.warehouse import Change, Flow


def write_record(by: Id, change: Change, at: datetime, not_before: datetime | None, version: str | None) -> Write:
    return Write(
        by,
        change.dataset.iri if change.scratch else change.dataset,
        change.effect,
        at,
        not_before,
        change.statement,
        None if change.effect is Effect.DROP else version,
        change.certain,
        change.if_absent or None,
        change.removes_rows or None,
        change.sets,
        column_list(change),
        change.renamed_from,
        change.follows_renames or None,
        change.replaces_view or None,
        renamed_to=change.renamed_to.iri if change.renamed_to else None,
        passing=change.passing or None,
        alters_columns=change.alters_columns or None,
    )


def column_list(change: Change) -> ColumnList | None:
    columns, binding = change.columns or (), change.binding if change.effect is Effect.VIEW else None
    if not (columns or binding):
        return None
    return ColumnList(columns, order_text(columns) or None, binding.to_text() if binding else None)


def changes_of(work: Work) -> list[Change]:
    """What successful work did. Its SQL counts before the reporter's word, except for a dbt model's own query."""
    said = {dataset: change for dataset, listing in work.outputs.items() if (change := listing.get("change"))}
    parsed = work.script.changes if work.script else ()
    changes = [_informed(change, said.get(change.dataset)) for change in parsed]
    # A dbt hook may touch the model's table too, and that does not stand for the build itself.
    told = {
        change.dataset
        for change in parsed
        if work.reporter is not Reporter.BUILD_TOOL or change.bare_query or change.flows or change.dataset not in said
    }
    rest = (dataset for dataset in dict.fromkeys([*targets(work), *said]) if dataset not in told)
    return changes + [said.get(dataset) or Change(dataset, Effect.UNKNOWN) for dataset in rest]


def _informed(parsed: Change, said: Change | None) -> Change:
    """The reporter's word fills in where the SQL has a write and does not tell its effect."""
    if said is None or parsed.effect is not Effect.UNKNOWN:
        return parsed
    said = said._replace(statement=parsed.statement, flows=parsed.flows)
    if parsed.bare_query:
        # A view whose columns are not known has a gap, and needs no binding.
        return said._replace(survives_failure=parsed.survives_failure, binding=parsed.binding if said.columns else None)
    # The reporter speaks of the work as a whole, which may have written the table in other statements too.
    return said._replace(certain=False) if said.effect is Effect.REPLACE else parsed


def rename_links(work: Work, links: Sequence[Link]) -> Iterator[Link]:
    """An edge from the old name to the new one, for each rename that `links` does not show yet."""
    whole = (link for link in links if not link.source.field_name and link.basis is not Basis.CO_OCCURRENCE)
    shown = {(link.source.dataset, link.target.dataset) for link in whole}
    for change in changes_of(work):
        if change.renamed_from and (change.renamed_from, change.dataset) not in shown:
            yield Link(work.reading(change.renamed_from), work.writing(change.dataset), Mode.DIRECT)


def of_success(attempt: Id, work: Work, made: Sequence[Made]) -> Iterator[Write]:
    """Each write with the edges that it made. `of_attempt` keeps those lists only where they are needed."""
    changes, edges = changes_of(work), list(made_hops(made))
    for dataset in dict.fromkeys(change.dataset for change in changes):
        own = [change for change in changes if change.dataset == dataset]
        hops: dict[Change, set[Id]] = {change: set() for change in own}
        into = [edge for edge in edges if edge.target.dataset.iri == dataset.iri]
        if len(own) == 1 and (own[0].flows or own[0].effect is not Effect.DROP):
            hops[own[0]].update(edge.iri for edge in into)
        else:
            for edge in into:
                for change in _makers(edge, own):
                    hops.setdefault(change, set()).add(edge.iri)
        version = work.writing(dataset).snapshot
        for change, found in hops.items():
            write = write_record(attempt, change, work.deciding.time, work.reports[0].time, version)
            unseen = work.script.may_copy_all_of if work.script and found else ()
            yield replace(write, made_hop=tuple(sorted(found)) or (Absence.NONE,), may_copy_all_of=unseen)


def of_failure(attempt: Id, work: Work) -> Iterator[Write]:
    """What the statements before the failing one may have ended. The one that failed is taken to change nothing."""
    for change in changes_of(work):
        if is_doubted(work, change):
            doubted = change._replace(certain=False, columns=None, binding=None)
            write = write_record(attempt, doubted, work.deciding.time, work.reports[0].time, None)
            yield replace(write, made_hop=(Absence.NONE,))


def is_doubted(work: Work, change: Change) -> bool:
    """Whether a change of failed work is recorded, as a write that is not certain."""
    ends = change.sets or (change.effect in ENDINGS and not change.if_absent)
    # Work that succeeded by its own word, and was overruled, may have run to its end.
    may_stand = change.survives_failure or (work.state is RunState.SUCCEEDED and change.statement)
    return bool(work.script and ends and may_stand)


def _makers(edge: MadeHop, changes: Sequence[Change]) -> Sequence[Change]:
    """The statements that can have made an edge. One that no statement explains gets a write of unknown order."""
    source = edge.source.dataset
    readers = [c for c in changes if source == c.renamed_from or any(flow.source == source for flow in c.flows)]
    exact = [change for change in readers if any(_states(flow, edge) for flow in change.flows)]
    unread = [change for change in changes if change.effect is Effect.UNKNOWN or change.statement is None]
    return exact or readers or unread or [Change(edge.target.dataset, Effect.UNKNOWN)]


def _states(flow: Flow, edge: MadeHop) -> bool:
    columns = (flow.source_column, edge.source.field_name), (flow.target_column, edge.target.field_name)
    same = all((ours or "").casefold() == (theirs or "").casefold() for ours, theirs in columns)
    return same and flow.source == edge.source.dataset


def of_attempt(parts: Sequence[Sequence[Write]]) -> Iterator[Write]:
    """Joins the writes of an attempt's own work and of each statement that was reported apart."""
    writes = list(_numbered([part for part in parts if part]))
    times = Counter(map(_table, writes))
    return (write if times[_table(write)] > 1 else replace(write, made_hop=()) for write in writes)


def _table(write: Write) -> str:
    return write.affects if isinstance(write.affects, str) else write.affects.iri


def _numbered(parts: list[Sequence[Write]]) -> Iterator[Write]:
    """Numbers run on from part to part if each ended before the next began. Otherwise only one part keeps its own."""
    parts.sort(key=lambda part: (part[0].not_before or part[0].occurred_at, part[0].occurred_at))
    in_turn = len(parts) > 1 and all(
        one[0].occurred_at <= (other[0].not_before or other[0].occurred_at)
        and one[0].occurred_at < other[0].occurred_at
        for one, other in pairwise(parts)
    )
    if not in_turn:
        longest = max(parts, key=lambda part: len({write.statement for write in part} - {None}), default=None)
        yield from (write if part is longest else replace(write, statement=None) for part in parts for write in part)
        return
    last = 0
    for part in parts:
        numbers = [write.statement or (1 if len(part) == 1 else None) for write in part]
        yield from (replace(write, statement=n and last + n) for write, n in zip(part, numbers, strict=True))
        last += max(number or 0 for number in numbers)
