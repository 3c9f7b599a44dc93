"""Puts our own parse of the SQL in the place of what a producer says, and records where the two differ."""

from collections.abc import Iterator, Sequence

from kg.model.assertions import Disagreement
from kg.model.digests import Id
from kg.model.references import THIS_PROGRAM, DatasetReference, Endpoint
from kg.sources.openlineage.execution import Execution, Producer
from kg.sources.openlineage.links import Basis, Link
from kg.sources.openlineage.scripts import is_table, names_table
from kg.sql.warehouse import Flow, Script

_Pair = tuple[DatasetReference | None, str, str | None]


def merged(execution: Execution, reported: Sequence[Link]) -> list[Link]:
    """No link twice. A producer that watched the work is believed; one that only read the SQL gives way."""
    script = execution.script
    if script is None:
        return list(reported)
    ours = _links(execution, script)
    if execution.producer in (Producer.ENGINE, Producer.OTHER):
        guessed = {
            link for link in reported if link.basis is Basis.CO_OCCURRENCE and _replaced(execution, script, link)
        }
        kept = [link for link in reported if link not in guessed]
        detailed = {link.target.dataset for link in kept if link.source.field_name}
        pairs = {(link.source.dataset, link.target.dataset) for link in kept if not link.source.field_name}
        return kept + [
            link
            for link in ours
            if (link.target.dataset not in detailed if link.source.field_name else _datasets(link) not in pairs)
        ]
    ends = {(link.source, link.target) for link in ours}
    kept = [link for link in reported if (link.source, link.target) not in ends and _stands(execution, script, link)]
    return kept + ours


def _datasets(link: Link) -> tuple[DatasetReference, DatasetReference]:
    return link.source.dataset, link.target.dataset


def _links(execution: Execution, script: Script) -> list[Link]:
    """A model and its hook may state one edge twice. It masks only if it does both times."""
    found: dict[Flow, bool | None] = {}
    for flow in sorted(script.flows, key=lambda flow: (True, None, False).index(flow.masking)):
        found[flow._replace(masking=None)] = flow.masking
    return [
        Link(
            execution.reading(flow.source, flow.source_column),
            execution.writing(flow.target, flow.target_column),
            Basis.PARSED,
            flow.mode,
            flow.subtype,
            masking,
        )
        for flow, masking in found.items()
    ]


def _replaced(execution: Execution, script: Script, link: Link) -> bool:
    """Whether the SQL tells if this source fed this target. It does not for a file that an operator also loaded."""
    source, target = _datasets(link)
    if execution.is_dbt:
        # dbt's inputs are those of the node's own relation, which comes first, and not of what its hooks write.
        return script.settles(target) or (target in script.writes and target != next(iter(execution.outputs)))
    source_named, target_named = (is_table(end) and names_table(execution.sql, end) for end in (source, target))
    return (source in script.reads or source_named) and (script.settles(target) or (script.whole and target_named))


def _stands(execution: Execution, script: Script, link: Link) -> bool:
    if not link.source.field_name:
        return not _replaced(execution, script, link)
    if link.source.dataset not in execution.inputs and (script.writes or execution.read_with):
        return False
    return not script.settles(link.target.dataset) or _is_blank(script, link.target)


def _is_blank(script: Script, target: Endpoint) -> bool:
    """Whether our parse could not tell what went into this column."""
    column = (target.field_name or "").casefold()
    blanks = [blank for blank in script.blanks if blank.target == target.dataset]
    if any(blank.column and blank.column.casefold() == column for blank in blanks):
        return True
    resolved = (flow.target_column or "" for flow in script.flows if flow.target == target.dataset)
    return any(blank.column is None for blank in blanks) and column not in map(str.casefold, resolved)


def disagreements(attempt: Id, execution: Execution, reported: Sequence[Link]) -> Iterator[Disagreement]:
    """Which column fed which is compared, and not how: most producers do not say."""
    script = execution.script
    if script is None:
        return
    software = (execution.terminal or execution.events[-1]).software
    for target in dict.fromkeys(link.target.dataset for link in reported if link.source.field_name):
        if not script.settles(target):
            continue
        links = [link for link in reported if link.source.field_name and link.target.dataset == target]
        theirs = {_pair(_read_as(script, link.source.dataset), link.source, link.target): link for link in links}
        ours = {
            _pair(link.source.dataset, link.source, link.target): link
            for link in _links(execution, script)
            if link.source.field_name and link.target.dataset == target
        }
        for pair, link in theirs.items():
            if pair not in ours and not _is_blank(script, link.target):
                source = pair[0].at(column=link.source.field_name) if pair[0] else None
                reason = "the SQL does not have the producer's edge" if source else "the SQL reads no such table"
                name = None if source else f"{link.source.dataset.name}.{link.source.field_name}"
                yield Disagreement(attempt, source, link.target.unpinned(), software, reason, name)
        steers = any(link.target.field_name is None for link in links)
        for pair, link in ours.items():
            if pair not in theirs and (steers or link.target.field_name):
                ends = link.source.unpinned(), link.target.unpinned()
                yield Disagreement(attempt, *ends, THIS_PROGRAM, "the producer lacks an edge that the SQL has")


def _pair(dataset: DatasetReference | None, source: Endpoint, target: Endpoint) -> _Pair:
    name = source.field_name or ""
    column = name.casefold() if dataset else f"{source.dataset.name}.{name}"
    return dataset, column, target.field_name and target.field_name.casefold()


def _read_as(script: Script, named: DatasetReference) -> DatasetReference | None:
    """The table that a facet means. Facets spell it as the SQL does: in any case, and perhaps without its database."""
    if named in script.reads:
        return named
    fits = [read for read in script.reads if f".{read.name}".casefold().endswith(f".{named.name}".casefold())]
    return fits[0] if len(fits) == 1 else None
