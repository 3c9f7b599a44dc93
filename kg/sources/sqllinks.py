"""Combines the links that work reports with our own parse of its SQL, and records where the two differ."""

from collections.abc import Iterator, Sequence

from kg.model.assertions import CaptureGap, Disagreement
from kg.model.codes import Cause, Mode
from kg.model.digests import Id
from kg.model.grouping import grouped
from kg.model.references import THIS_PROGRAM, DatasetReference, Endpoint
from kg.sources.facts import Link
from kg.sources.links import EYEWITNESSES, link_of, once
from kg.sources.work import Basis, Column, Reporter, Work
from kg.sql.warehouse import Script, is_table, names_table

_Pair = tuple[DatasetReference | None, str, str | None]


def merged(work: Work, reported: Sequence[Link]) -> list[Link]:
    """The reported links and ours, each once. Ours replace those of a reporter that did not watch the work."""
    script = work.script
    if script is None:
        return list(reported)
    ours = _links(work, script)
    if work.reporter in EYEWITNESSES:
        kept = [link for link in reported if not (link.basis is Basis.CO_OCCURRENCE and _replaced(work, script, link))]
        detailed = {link.target.dataset for link in kept if link.source.field_name}
        pairs = {_datasets(link) for link in kept if not link.source.field_name}
        # A reporter's column lineage may leave out the columns that decide rows, so ours fill those in.
        steering = {_steers(link) for link in kept if link.mode is not Mode.DIRECT}
        return kept + [
            link
            for link in ours
            if (link.target.dataset not in detailed if link.source.field_name else _datasets(link) not in pairs)
            or (link.source.field_name and not link.target.field_name and _steers(link) not in steering)
        ]
    ends = {(link.source, link.target) for link in ours}
    kept = [link for link in reported if (link.source, link.target) not in ends and _stands(work, script, link)]
    return kept + ours


def _datasets(link: Link) -> tuple[DatasetReference, DatasetReference]:
    return link.source.dataset, link.target.dataset


def _steers(link: Link) -> tuple[DatasetReference, str, DatasetReference]:
    return link.source.dataset, (link.source.field_name or "").casefold(), link.target.dataset


def _links(work: Work, script: Script) -> list[Link]:
    return once(link_of(work, flow, Basis.PARSED) for flow in script.flows)


def _replaced(work: Work, script: Script, link: Link) -> bool:
    """Whether the SQL tells if this source fed this target. It does not for a file that an operator also loaded."""
    source, target = _datasets(link)
    if work.reporter is Reporter.BUILD_TOOL:
        # The listed inputs feed the model's own table, which is the first output, and not what its hooks write.
        return script.settles(target) or (target in script.writes and target != next(iter(work.outputs)))
    source_named, target_named = (is_table(end) and names_table(work.sql, end) for end in (source, target))
    return (source in script.reads or source_named) and (script.settles(target) or (script.whole and target_named))


def _stands(work: Work, script: Script, link: Link) -> bool:
    if not link.source.field_name:
        return not _replaced(work, script, link)
    if link.source.dataset not in work.inputs and (script.writes or work.corrected_by):
        return False
    return not script.settles(link.target.dataset) or _is_unresolved(script, link.target)


def _is_unresolved(script: Script, target: Endpoint) -> bool:
    """Whether our parse could not tell what went into this column."""
    column = (target.field_name or "").casefold()
    unresolved = [part for part in script.unresolved if part.target == target.dataset]
    if any(part.column and part.column.casefold() == column for part in unresolved):
        return True
    resolved = (flow.target_column or "" for flow in script.flows if flow.target == target.dataset)
    return any(part.column is None for part in unresolved) and column not in map(str.casefold, resolved)


def unlisted_sources(attempt: Id, work: Work) -> Iterator[CaptureGap]:
    """A gap for the tables that an engine's SQL reads, where none of its listed inputs can stand for them."""
    if work.reporter is not Reporter.ENGINE or work.script is None:
        return
    # The engine lists what lies behind a view, and a table by its path, so those inputs have other names in the SQL.
    unnamed = set(work.inputs) - set(work.script.reads) - set(work.outputs)
    parts = (part for part in work.script.unresolved if part.unplaced and part.target)
    for target, own in grouped(parts, lambda part: part.target).items():
        # A name of one part may be a temporary view, and several of those can show the same input.
        names = {str(p.unplaced) for p in own if p.unplaced and (len(p.unplaced.parts) > 1 or not unnamed)}
        if target and len(names) > len(unnamed):
            reason = f"the SQL reads {', '.join(sorted(names))}, which the event's inputs do not account for"
            yield CaptureGap(attempt, Cause.NO_LINEAGE_RECORDED, reason, (target,))


def disagreements(attempt: Id, work: Work, reported: Sequence[Link]) -> Iterator[Disagreement]:
    """Which column fed which is compared, and not how: most producers do not say."""
    script = work.script
    if script is None:
        return
    software = work.deciding.software
    for target in dict.fromkeys(link.target.dataset for link in reported if link.source.field_name):
        if not script.settles(target):
            continue
        links = [link for link in reported if link.source.field_name and link.target.dataset == target]
        theirs = {_pair(_read_as(script, link.source.dataset), link.source, link.target): link for link in links}
        own = (link for link in _links(work, script) if link.source.field_name and link.target.dataset == target)
        ours = {_pair(link.source.dataset, link.source, link.target): link for link in own}
        for pair, link in theirs.items():
            if pair not in ours and not _is_unresolved(script, link.target):
                source = pair[0].at(column=link.source.field_name) if pair[0] else None
                reason = "the SQL does not have the producer's edge" if source else "the SQL reads no such table"
                # A column that its table lacks is only named, since a reference to it would make it known.
                column = Column(link.source.dataset, link.source.field_name or "", is_output=False)
                if source and work.reporter is Reporter.BUILD_TOOL and column in work.absent_columns:
                    source, reason = None, "the table has no such column"
                name = None if source else f"{link.source.dataset.name}.{link.source.field_name}"
                yield Disagreement(attempt, source, link.target.unpinned(), software, reason, name)
        steers = any(link.target.field_name is None for link in links)
        for pair, link in ours.items():
            # No producer reports the values that an equality copies.
            if pair not in theirs and (steers or link.target.field_name) and link.mode is not Mode.UNSPECIFIED:
                ends = link.source.unpinned(), link.target.unpinned()
                yield Disagreement(attempt, *ends, THIS_PROGRAM, "the producer lacks an edge that the SQL has")


def _pair(dataset: DatasetReference | None, source: Endpoint, target: Endpoint) -> _Pair:
    name = source.field_name or ""
    column = name.casefold() if dataset else f"{source.dataset.name}.{name}"
    return dataset, column, target.field_name and target.field_name.casefold()


def _read_as(script: Script, named: DatasetReference) -> DatasetReference | None:
    """The table that a reporter means. It may be spelled in any case, and without its database."""
    if named in script.reads:
        return named
    fits = [read for read in script.reads if f".{read.name}".casefold().endswith(f".{named.name}".casefold())]
    return fits[0] if len(fits) == 1 else None
