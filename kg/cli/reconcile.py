"""`kg reconcile`."""

from collections.abc import Iterator

import click

from kg.cli.options import question
from kg.cli.output import coloured, section, show
from kg.model.text import some
from kg.presentation.wording import cell, short_id
from kg.questions.reconcile import Reconciliation
from kg.workspace import Workspace


@question
@click.argument("run")
def reconcile(workspace: Workspace, run: str, as_json: bool) -> None:
    """Compare what a run's definition expects with what is evidenced."""
    show(workspace.reconcile(run), as_json, _lines)


def _lines(answer: Reconciliation) -> Iterator[str]:
    groups = {"Not observed": answer.not_observed, "Unplanned": answer.unplanned, "Matched": answer.matched}
    if not answer.definitions:
        yield f"{coloured('unknown')}: run {cell(answer.run)}"
    else:
        verdict = "different" if answer.not_observed or answer.unplanned else "matched"
        counts = ", ".join(f"{len(items)} {title.lower()}" for title, items in groups.items())
        yield f"{coloured(verdict)}: run {cell(answer.run)} against {cell(', '.join(answer.definitions))}: {counts}."
    yield from (f"  note: {cell(note)}" for note in answer.notes)
    for title, items in groups.items():
        rows = (
            (item.kind, item, some(item.components, 2), some(item.tasks, 2), some(map(short_id, item.edges), 2))
            for item in items
        )
        yield from section(title, ["", "what", "component", "task", "assertion"], rows)
