"""What work that did not succeed may have brought into its outputs. None of it is an edge."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kg.model.assertions import CaptureGap
from kg.model.codes import Absence, CaptureMethod, Effect, Mode
from kg.model.digests import Id
from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.model.runs import PossibleFlow, PossibleWrite
from kg.sources import limits, sqllinks
from kg.sources.build import edges, writes
from kg.sources.build.omissions import omitted_columns
from kg.sources.facts import Link
from kg.sources.links import reported_links, targets
from kg.sources.work import Basis, Work
from kg.sql.warehouse import Change


class Failure:
    """Failed work, read as if it had run to its end."""

    def __init__(self, attempt: Id, work: Work) -> None:
        work, left_out = limits.bounded(work)
        self._attempt, self._work, self._links = attempt, work, sqllinks.merged(work, reported_links(work))
        self._omitted = {d for gap in omitted_columns(attempt, work, self._links) for d in gap.upstream_of}
        gaps = [*edges.capture_gaps(attempt, work, self._links, left_out), *sqllinks.unlisted_sources(attempt, work)]
        self.unbounded_gaps: list[CaptureGap] = [gap for gap in gaps if gap.may_write_any]
        made = list(edges.of_success(attempt, work, self._links, None))
        shown = [edge.link for edge in made if edge.capture_method in (CaptureMethod.OBSERVED, CaptureMethod.PARSED)]
        self._claimed = {link.target.dataset for link in set(self._links) - set(shown)}
        """The outputs with a link that is no evidence. Their inputs count whole."""
        self._is_captured = (
            not left_out
            and all(gap.without_input and work.script for gap in gaps)
            and set(map(_tables, self._links)) == set(map(_tables, shown))
        )
        self._changes = grouped(writes.changes_of(work), lambda change: change.dataset)

    def unlisted_writes(self) -> Iterator[PossibleWrite]:
        """Those that only its SQL shows. A report may list no output, as an engine's does for a rename."""
        work, listed = self._work, set(targets(self._work))
        for target, changes in self._changes.items():
            if target not in listed and any(change.effect is not Effect.DROP for change in changes):
                yield PossibleWrite(self._attempt, target.at(), (work.end or work.reports[0]).time)

    def described(self, write: PossibleWrite, *, is_whole: bool) -> PossibleWrite:
        """With what it may have done. What it used is left open unless the work is the attempt's whole work."""
        target = write.may_have_written.dataset
        changes = self._changes[target]
        renamed = {c.renamed_from.iri for c in changes if c.renamed_from and not writes.is_doubted(self._work, c)}
        layouts = (writes.column_list(c) or Absence.UNREPORTED for c in changes if _may_change_columns(c))
        return replace(
            write,
            may_have_used=self._flows_into(target) if is_whole else (),
            as_view=any(change.effect is Effect.VIEW for change in changes) or None,
            may_have_renamed=tuple(sorted(renamed)),
            may_have_left=tuple(dict.fromkeys(layouts)),
        )

    def _flows_into(self, target: DatasetReference) -> tuple[PossibleFlow | Absence, ...]:
        """Empty where that is not known in full."""
        work = self._work
        # The links see through a name that the script gave to a table and took off again. It may have failed between.
        if not self._is_captured or any(change.passing for change in self._changes[target]):
            return ()
        own = [link for link in self._links if link.target.dataset == target]
        if not (own or (work.script and work.script.settles(target))):
            return ()
        unaccounted = work.inputs.keys() - {link.source.dataset for link in self._links}
        flows = {*self._flows(target, own), *(PossibleFlow(d.iri, in_clear=True) for d in unaccounted - {target})}
        return tuple(sorted(flows, key=lambda flow: flow.iri)) or (Absence.NONE,)

    def _flows(self, target: DatasetReference, links: Sequence[Link]) -> Iterator[PossibleFlow]:
        # A reporter's column lineage is whole only if it accounts for each column of a schema.
        listed = bool(self._work.outputs.get(target, {}).get("column_paths")) and target not in self._omitted
        named = (link for link in links if link.source.field_name and target not in self._claimed)
        # A rename brings every column along, and has no link between columns to show it.
        unseen = {change.renamed_from for change in self._changes[target]}
        unseen.update(self._work.script.may_copy_all_of if self._work.script else ())
        columns = [k for k in named if (k.basis is Basis.PARSED or listed) and k.source.dataset not in unseen]
        yield from map(_flow, (*columns, *filter(_is_in_clear, links)))
        detailed = {link.source.dataset for link in columns}
        for link in (link for link in links if link.source.dataset not in detailed):
            # Our own parse says of each column whether it is masked.
            is_told = link.basis is Basis.PARSED and link.source.dataset not in unseen and target not in self._claimed
            yield PossibleFlow(link.source.dataset.iri, in_clear=None if is_told else True)


def _may_change_columns(change: Change) -> bool:
    if change.columns or change.alters_columns:
        return True
    only_empties = change.effect is Effect.REPLACE and change.statement is not None and not change.flows
    return not only_empties and change.effect not in (Effect.APPEND, Effect.UPDATE, Effect.DROP)


def _flow(link: Link) -> PossibleFlow:
    source = link.source
    return PossibleFlow(source.dataset.iri, source.field_name, link.target.field_name, _is_in_clear(link) or None)


def _is_in_clear(link: Link) -> bool:
    has_columns = bool(link.source.field_name and link.target.field_name)
    return has_columns and link.mode is not Mode.INDIRECT and not link.masking


def _tables(link: Link) -> tuple[DatasetReference, DatasetReference]:
    return link.source.dataset, link.target.dataset
