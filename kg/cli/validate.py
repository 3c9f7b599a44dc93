"""`kg validate`."""

from collections.abc import Iterator

import click

from kg.cli.options import json_option, question
from kg.cli.output import exit_if, finding_lines, show
from kg.gate.validation import Validation
from kg.workspace import Workspace


@click.command()
@click.argument("files", nargs=-1, type=click.Path())
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@json_option
@question
def validate(workspace: Workspace, files: tuple[str, ...], strict: bool, as_json: bool) -> None:
    """Check RDF files, together and on their own, or else the store."""
    result = workspace.validate(files)
    show(result, as_json, _lines)
    exit_if(not (result.complete if strict else result.conforms))


def _lines(result: Validation) -> Iterator[str]:
    yield "conforms" if result.conforms else "does not conform"
    yield from finding_lines(result.findings)
