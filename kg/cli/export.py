"""`kg export`."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from kg.cli.options import compact_option, namespace_option, question
from kg.exports.destination import write_whole
from kg.exports.formats import FORMATS
from kg.workspace import Workspace


@question
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    default="-",
    help="The file to write. It is replaced only by a whole export.",
)
@click.option("--format", "form", type=click.Choice(FORMATS), default="turtle", show_default=True)
@click.option("--dataset", metavar="NAME", help="Only the upstream and downstream of this dataset.")
@namespace_option
@click.option("--depth", type=click.IntRange(min=1), help="With --dataset: at most this many hops each way.")
@click.option("--run", metavar="RUN", help="Only this run, with all that it read, wrote and asserted.")
@click.option("--closure", is_flag=True, help="Add what follows under OWL 2 RL. Slow, and held in memory.")
@click.option("--ontology", "ontologies", metavar="FILE", multiple=True, help="More axioms for --closure.")
@click.option("--publisher", metavar="NAME", help="With --format prov: who publishes the catalog, as DCAT-AP requires.")
@compact_option
def export(workspace: Workspace, output: str, form: str, as_json: bool, **options: Any) -> None:
    """Write the graph, with its PROV projection, to standard output or a file.

    prov is plain PROV-O and DCAT, as Turtle. openlineage is the runs, as events in JSON Lines.
    """
    if as_json and output == "-":
        raise click.UsageError("--json describes the file that was written, so it needs -o")
    notes: list[str] = []
    parts = workspace.export_parts(form, note=notes.append, **options)
    if output == "-":
        sys.stdout.writelines(parts)
        sys.stdout.flush()
    else:
        write_whole(Path(output), parts)
    for note in notes:
        click.echo(note, err=True)
    if as_json:
        click.echo(json.dumps({"output": output, "format": form, "notes": notes}))
