"""`kg writes`."""

from collections import Counter
from collections.abc import Iterator

import click

from kg.cli.folding import Fold, full_option, left_out
from kg.cli.options import namespace_option, question
from kg.cli.output import show, table
from kg.model.codes import Effect
from kg.presentation.wording import cell, counted, write_notes
from kg.questions.writes import TableWrite, TableWrites
from kg.workspace import Workspace

_LATEST, _UNUSUAL = 20, 15


@question
@click.argument("name")
@namespace_option
@full_option
def writes(workspace: Workspace, name: str, namespace: str | None, fold: Fold, as_json: bool) -> None:
    """A table's writes in order, with the effect of each on the earlier contents, and its maker."""
    show(workspace.writes(name, namespace=namespace), as_json, lambda answer: _lines(answer, fold))


def _lines(answer: TableWrites, fold: Fold) -> Iterator[str]:
    name = click.style(cell(answer.dataset), bold=True)
    yield f"{name}: {counted(len(answer.writes), 'write')} recorded. The world is open: there may be more."
    if answer.writes:
        shown = _worth_a_line(answer.writes, fold)
        rows = (
            [w.at, w.effect, w.produced_by, "; ".join(write_notes(w, answer.dataset.name))]
            for n, w in enumerate(answer.writes)
            if n in shown
        )
        yield from ("", *table(["at", "effect", "by", ""], rows))
        if rest := [write for number, write in enumerate(answer.writes) if number not in shown]:
            kinds = Counter(f"{w.effect}{'' if w.produced_by.run else ' outside any run'}" for w in rest)
            listed = ", ".join(f"{number} {kind}" for kind, number in kinds.most_common())
            yield from left_out(len(rest), f"earlier writes from {cell(min(w.at for w in rest))} on ({listed})", "")
    rows = ([write.at, write.produced_by] for write in reversed(answer.possible))
    yield from fold.section("Did not succeed, and may have written (the latest first)", [], rows, 10)
    yield from fold.texts("Assumptions", answer.assumptions)


def _worth_a_line(writes: tuple[TableWrite, ...], fold: Fold) -> set[int]:
    """The latest, and before those the ones that no run made, or that took the table away."""
    latest, earlier = fold.first(reversed(range(len(writes))), _LATEST)
    unusual = [
        number
        for number, write in enumerate(writes[:earlier])
        if not write.produced_by.run or write.effect in (Effect.DROP, Effect.RENAME)
    ]
    return {*latest, *unusual[-_UNUSUAL:]}
