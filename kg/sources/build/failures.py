"""What work that did not succeed may have brought into its outputs. None of it is an edge."""

from collections.abc import Iterator, Sequence

from kg.model.assertions import CaptureGap
from kg.model.codes import Absence, CaptureMethod, Effect, Mode
from kg.model.digests import Id
from kg.model.grouping import grouped
from kg.model.references import DatasetReference
from kg.model.runs import PossibleFlow
from kg.sources import limits, sqllinks
from kg.sources.build import edges, writes
from kg.sources.build.omissions import omitted_columns
from kg.sources.facts import Link
from kg.sources.links import reported_links
from kg.sources.work import Basis, Work


class Failure:
    """Failed work, read as if it had run to its end."""

    def __init__(self, attempt: Id, work: Work) -> None:
        work, left_out = limits.bounded(work)
        self._work, self._links = work, sqllinks.merged(work, reported_links(work))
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

    def makes_view(self, target: DatasetReference) -> bool:
        return any(change.effect is Effect.VIEW for change in self._changes[target])

    def flows_into(self, target: DatasetReference) -> tuple[PossibleFlow | Absence, ...]:
        """Empty where that is not known in full."""
        work = self._work
        # What is renamed may be a view. Only the write that a committed rename leaves can be followed to that.
        unrecorded = any(c.effect is Effect.RENAME and not c.survives_failure for c in self._changes[target])
        if not self._is_captured or unrecorded:
            return ()
        own = [link for link in self._links if link.target.dataset == target]
        if not (own or (work.script and work.script.settles(target))):
            return ()
        unaccounted = work.inputs.keys() - {link.source.dataset for link in self._links}
        flows = {*self._flows(target, own), *(PossibleFlow(source.iri) for source in unaccounted - {target})}
        return tuple(sorted(flows, key=lambda flow: flow.iri)) or (Absence.NONE,)

    def _flows(self, target: DatasetReference, links: Sequence[Link]) -> Iterator[PossibleFlow]:
        # A reporter's column lineage is whole only if it accounts for each column of a schema.
        listed = bool(self._work.outputs.get(target, {}).get("column_paths")) and target not in self._omitted
        # A view's `*` may come to show columns that its tables get later.
        is_whole = target in self._claimed or any(change.expanded for change in self._changes[target])
        named = (link for link in links if link.source.field_name and not is_whole)
        unseen = self._work.script.may_copy_all_of if self._work.script else ()
        columns = [k for k in named if (k.basis is Basis.PARSED or listed) and k.source.dataset not in unseen]
        yield from map(_flow, (*columns, *filter(_is_in_clear, links)))
        detailed = {link.source.dataset for link in columns}
        yield from (PossibleFlow(link.source.dataset.iri) for link in links if link.source.dataset not in detailed)


def _flow(link: Link) -> PossibleFlow:
    source = link.source
    return PossibleFlow(source.dataset.iri, source.field_name, link.target.field_name, _is_in_clear(link) or None)


def _is_in_clear(link: Link) -> bool:
    has_columns = bool(link.source.field_name and link.target.field_name)
    return has_columns and link.mode is not Mode.INDIRECT and not link.masking


def _tables(link: Link) -> tuple[DatasetReference, DatasetReference]:
    return link.source.dataset, link.target.dataset
