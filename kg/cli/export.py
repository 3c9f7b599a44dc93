"""`kg export`."""

import json
from itertools import chain

import click

from kg.cli.options import json_option, question
from kg.errors import KgError
from kg.workspace import Workspace


@click.command()
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, allow_dash=True), default="-", help="The file to write."
)
@click.option("--format", "form", type=click.Choice(["turtle"]), default="turtle", show_default=True)
@json_option
@question
def export(workspace: Workspace, output: str, form: str, as_json: bool) -> None:
    """Write the graph, with its PROV projection, to standard output or a file."""
    if as_json and output == "-":
        raise click.UsageError("--json describes the file that was written, so it needs -o")
    parts = workspace.export_parts(form)
    # The store is opened before the file is, so that a missing store leaves the file alone.
    first = next(parts)
    try:
        with click.open_file(output, "w", encoding="utf-8") as file:
            file.writelines(chain([first], parts))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise KgError(f"{output} cannot be written: {error.strerror}") from None
    if as_json:
        click.echo(json.dumps({"output": output, "format": form}))
