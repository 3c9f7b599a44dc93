"""`kg writes`."""

from collections.abc import Iterator

import click

from kg.cli.options import namespace_option, question
from kg.cli.output import section, show, table
from kg.presentation.wording import cell, counted
from kg.questions.writes import TableWrite, TableWrites
from kg.workspace import Workspace


@question
@click.argument("name")
@namespace_option
def writes(workspace: Workspace, name: str, namespace: str | None, as_json: bool) -> None:
    """A table's writes in order, with the effect of each on the earlier contents, and its maker."""
    show(workspace.writes(name, namespace=namespace), as_json, _lines)


def _lines(answer: TableWrites) -> Iterator[str]:
    name = click.style(cell(answer.dataset), bold=True)
    yield f"{name}: {counted(len(answer.writes), 'write')} recorded. The world is open: there may be more."
    if answer.writes:
        yield ""
        rows = ([write.at, write.effect, write.produced_by, _notes(write, answer)] for write in answer.writes)
        yield from table(["at", "effect", "by", ""], rows)
    rows = ([write.at, write.produced_by] for write in answer.possible)
    yield from section("Did not succeed, and may have written", [], rows)


def _notes(write: TableWrite, answer: TableWrites) -> str:
    notes = [
        write.target.name != answer.dataset.name and not write.renamed_from and f"into {write.target.name}",
        write.target.snapshot and f"makes @{write.target.snapshot}",
        write.renamed_from and f"from {write.renamed_from.name} to {write.target.name}",
        write.sets_columns and f"ends the values of {', '.join(write.sets_columns)}",
        write.removes_rows and "can remove rows",
        not write.certain and "earlier contents may remain",
    ]
    return "; ".join(str(note) for note in notes if note)
