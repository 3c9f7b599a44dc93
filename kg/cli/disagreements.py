"""`kg disagreements`."""

from collections.abc import Iterator
from typing import Any

import click

from kg.cli.options import namespace_option, question
from kg.cli.output import show, table
from kg.presentation.wording import counted
from kg.questions.disagreements import Disagreements
from kg.workspace import Workspace


@question
@click.argument("name", required=False)
@namespace_option
@click.option("--run", help="Only those of this run.")
def disagreements(workspace: Workspace, name: str | None, as_json: bool, **options: Any) -> None:
    """Where a producer's column lineage and the SQL differ, in the dataset NAME or in all."""
    show(workspace.disagreements(name, **options), as_json, _lines)


def _lines(answer: Disagreements) -> Iterator[str]:
    found = answer.disagreements
    if not found:
        yield "No disagreement is recorded. Only attempts with both SQL and column lineage are compared."
        return
    yield f"{counted(len(found), 'disagreement')} between producers' column lineage and the SQL.\n"
    rows = ([dispute.target, dispute.source_name, dispute.seen, dispute.reason] for dispute in found)
    yield from table(["target", "source", "seen", "difference"], rows)
