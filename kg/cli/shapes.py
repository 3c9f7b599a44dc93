"""`kg shapes`."""

from collections.abc import Iterator

import click

from kg.cli.options import store_command
from kg.cli.output import coloured, exit_if, finding_lines, show
from kg.presentation.wording import cell, counted
from kg.workspace import Workspace
from kg.write.shapes import KeptShapes


@store_command
@click.option("--add", metavar="FILE", help="Enforce these shapes on every write. A file of the same name is replaced.")
@click.option("--remove", metavar="NAME", help="Stop enforcing the shapes of that name.")
def shapes(workspace: Workspace, add: str | None, remove: str | None, as_json: bool) -> None:
    """List, add or remove the team's own SHACL shapes that the store keeps."""
    if add and remove:
        raise click.UsageError("give --add or --remove, and not both")
    result = workspace.shapes(add=add, remove=remove)
    show(result, as_json, _lines)
    exit_if(bool(result.findings))


def _lines(result: KeptShapes) -> Iterator[str]:
    if result.findings:
        yield f"{coloured('refused')}: the stored data breaks these shapes. Mend it, or make them warnings."
        yield from finding_lines(result.findings)
    yield f"The gate enforces the profile and {counted(len(result.shapes), 'file')} of the team's shapes."
    yield from (f"  {cell(name)}" for name in result.shapes)
