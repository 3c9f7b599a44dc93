"""`kg dossier`."""

import json
from pathlib import Path
from typing import Any

import click

from kg.cli.options import as_of_option, at_option, namespace_option, store_command
from kg.exports.destination import write_whole
from kg.presentation.wording import cell
from kg.web.dossier import to_html
from kg.workspace import Workspace


@store_command
@click.argument("name")
@click.option("--column", help="One figure, with the SQL of each hop.")
@click.option("--snapshot", help="One version of the dataset.")
@at_option
@namespace_option
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Default: standard output.")
@as_of_option
def dossier(workspace: Workspace, output: Path | None, as_of: str | None, as_json: bool, **subject: Any) -> None:
    """Write one printable HTML file: where NAME came from, the evidence, and what is not known."""
    compiled = workspace.as_of(as_of).dossier(**subject)
    text = json.dumps(compiled.to_json(), indent=2) if as_json else to_html(compiled)
    if output is None:
        click.echo(text)
        return
    write_whole(output, [text, "\n"])
    click.echo(f"Wrote {cell(output)}. The journal's head is {compiled.head}", err=True)
