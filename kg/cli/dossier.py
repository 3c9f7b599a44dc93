"""`kg dossier`."""

import json
from pathlib import Path

import click

from kg.cli.options import json_option, namespace_option, with_store
from kg.cli.output import cell
from kg.exports.destination import write_whole
from kg.web.dossier import compile_dossier, to_html
from kg.web.view import View
from kg.workspace import Workspace


@click.command()
@click.argument("name")
@click.option("--snapshot", help="One version of the dataset.")
@namespace_option
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Default: standard output.")
@click.option("--as-of", metavar="TIME", help="Answer as the store would have at this time or date.")
@json_option
@with_store
def dossier(
    workspace: Workspace,
    name: str,
    snapshot: str | None,
    namespace: str | None,
    output: Path | None,
    as_of: str | None,
    as_json: bool,
) -> None:
    """Write one printable HTML file: where NAME came from, the evidence, and what is not known."""
    with View.of(workspace.path, as_of) as view:
        compiled = compile_dossier(view, name, namespace, snapshot)
    text = json.dumps(compiled.to_json(), indent=2) if as_json else to_html(compiled)
    if output is None:
        click.echo(text)
        return
    write_whole(output, [text, "\n"])
    click.echo(f"Wrote {cell(output)}. The journal's head is {compiled.head}", err=True)
