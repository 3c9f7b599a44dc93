"""Holds what a sealed run read against its pin. Each doubt keeps the run from being reproducible."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from kg.model.codes import Effect, RunState
from kg.model.manifests import PinItem
from kg.model.references import DatasetReference
from kg.sources.commands.documents import Ending, Sealed
from kg.sources.commands.joining import FILES, dataset_of, works_of
from kg.sources.facts import AttemptFacts
from kg.sources.work import Reporter, Work
from kg.sql.warehouse import Change, calls_procedure

_WHOLE = (Effect.REPLACE, Effect.VIEW, Effect.DROP)
_OF_COLUMNS = re.compile(r"\* cannot be expanded|(a )?columns? ")
"""The gaps that only leave open which columns were used. Any other, such as a user's function, may hide a table."""


def doubts_of(sealed: Sealed, ending: Ending, inner: Sequence[AttemptFacts]) -> list[tuple[PinItem, str]]:
    works = [work for attempt in inner for work in works_of(attempt) if work.state is not RunState.SKIPPED]
    reasons = [*_unpinned(sealed, ending, works), *_unseen(works)]
    if ending["connections"] and all(work.reporter is Reporter.BUILD_TOOL for work in works):
        reasons.append(f"the command talked to {', '.join(ending['connections'])}, and reported nothing that it read")
    seen = [(PinItem(item), reason) for item, reason in ending["doubts"]]
    return list(dict.fromkeys([*seen, *((PinItem.INPUTS, reason) for reason in reasons)]))


def _unseen(works: Sequence[Work]) -> Iterator[str]:
    for work in (work for work in works if work.reporter is not Reporter.ENGINE):
        parts = work.script.unresolved if work.script else ()
        hidden = [part.reason for part in parts if part.unread or part.unplaced or not _OF_COLUMNS.match(part.reason)]
        if work.code_unread or calls_procedure(work.query):
            hidden.append("not all of its code could be read")
        yield from (f"what {work.name} read is not known: {reason}" for reason in hidden)


def _unpinned(sealed: Sealed, ending: Ending, works: Sequence[Work]) -> Iterator[str]:
    """A dataset needs a pin unless the run had made it anew by the time that it read it or added to it."""
    pinned = {dataset_of(bound): bound["snapshot"] for bound in sealed["inputs"]}
    folders = tuple(f"{dataset.name}/" for dataset in pinned if dataset.namespace == FILES)
    writers: dict[DatasetReference, list[Work]] = defaultdict(list)
    for work in works:
        for dataset in work.outputs:
            writers[dataset].append(work)

    def is_pinned(dataset: DatasetReference) -> bool:
        return dataset in pinned or (dataset.namespace == FILES and dataset.name.startswith(folders))

    def is_made_before(work: Work, dataset: DatasetReference) -> bool:
        done = (other for other in writers[dataset] if other is not work and other.state is RunState.SUCCEEDED)
        return any(other.deciding.time <= work.reports[0].time and _makes_anew(other, dataset) for other in done)

    replaced = {dataset_of(made) for made in ending["outputs"] if made["replaced"]}
    lacking = {dataset.name for dataset in map(dataset_of, ending["reads"]) if not is_pinned(dataset)}
    for work in works:
        for dataset, said in work.inputs.items():
            # A folder's digest covers every version of the table in it, and the run's own writes make new versions.
            fixed = None if dataset.namespace == FILES or writers[dataset] else pinned.get(dataset)
            if not (is_pinned(dataset) or is_made_before(work, dataset)):
                lacking.add(dataset.name)
            elif fixed and said.get("snapshot") not in (None, fixed):
                yield f"{work.name} read {dataset.name}@{said['snapshot']}, and the pin has @{fixed}"
        for dataset in work.outputs.keys() - replaced if work.state is RunState.SUCCEEDED else ():
            if not (is_pinned(dataset) or _makes_anew(work, dataset) or is_made_before(work, dataset)):
                yield f"the run may have kept earlier contents of {dataset.name}, which its pin leaves out"
    yield from (f"the run read {name}, which its pin leaves out" for name in sorted(lacking))


def _makes_anew(work: Work, dataset: DatasetReference) -> bool:
    """A model's own build counts before its hooks. Of other SQL, the first statement on the table does."""
    said = work.outputs[dataset].get("change")
    parsed = (change for change in (work.script.changes if work.script else ()) if change.dataset == dataset)
    changes: list[Change] = [*filter(None, [said]), *parsed]
    if work.reporter is not Reporter.BUILD_TOOL:
        changes = changes[:2] if said else changes[:1]
    return any(change.effect in _WHOLE and change.certain and not change.if_absent for change in changes)
