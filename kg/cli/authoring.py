"""`kg template` and `kg match`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from kg.cli.options import namespace_option, store_command
from kg.cli.output import exit_if, finding_lines, show, table
from kg.errors import KgError
from kg.model.findings import Severity
from kg.presentation.wording import cell, counted
from kg.sources.authored import starters
from kg.workspace import Workspace
from kg.write.matching import Matches


@store_command
@click.argument("kind", required=False)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="A new file. A sheet can be .csv, .tsv or .xlsx.")
@click.option("--run", help="For a perimeter: close this run.")
@click.option("--pipeline", multiple=True, metavar="NAME", help="For a perimeter: close all its runs. Repeatable.")
def template(workspace: Workspace, kind: str | None, output: Path | None, as_json: bool, **filling: Any) -> None:
    """Write a starter file, or the JSON Schema for editors. Without KIND, list the kinds."""
    if kind is None:
        if output or any(filling.values()):
            raise KgError("name the kind of file to write. `kg template` lists them.")
        listing = [{"kind": name, "holds": summary} for name, summary in starters.STARTERS.items()]
        lines = table(["kind", "holds"], starters.STARTERS.items())
        click.echo(json.dumps({"templates": listing}, indent=2) if as_json else "\n".join(lines))
        return
    text = workspace.template(kind, **filling).text
    if output:
        _write(kind, text, output)
        click.echo(f"wrote {cell(output)}", err=True)
    elif as_json and kind != starters.SCHEMA:
        click.echo(json.dumps({"kind": kind, "text": text}, indent=2))
    else:
        click.echo(text, nl=False)


def _write(kind: str, text: str, output: Path) -> None:
    suffix = output.suffix.lower()
    if suffix in (".csv", ".tsv", ".xlsx") and not starters.is_sheet(kind):
        raise KgError(f"{kind} is no sheet. The sheets are: {', '.join(filter(starters.is_sheet, starters.STARTERS))}.")
    if suffix in (".yaml", ".yml") and starters.is_sheet(kind):
        raise KgError(f"{kind} is a sheet. Name a file that ends in .csv, .tsv or .xlsx.")
    content = {".xlsx": starters.as_workbook, ".tsv": starters.as_tsv}.get(suffix, str.encode)(text)
    try:
        with output.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise KgError(f"{output} exists already. Name a new file.") from None
    except OSError as error:
        raise KgError(f"{output} cannot be written: {error.strerror}") from error


@store_command
@click.argument("boundary")
@click.option("--target", "targets", multiple=True, metavar="NAME", help="Compare with this dataset only. Repeatable.")
@click.option("--column", "columns", multiple=True, help="Use this column of the boundary only. Repeatable.")
@click.option("--record", is_flag=True, help="Record the matches, as inferred, indirect and of lowest confidence.")
@click.option("--agent", help="The position or person who answers for recording them.")
@namespace_option
def match(workspace: Workspace, as_json: bool, **arguments: Any) -> None:
    """Propose links from a boundary node's columns to columns of the same name. A match is a lead, never evidence."""
    result = workspace.match(**arguments)
    show(result, as_json, _lines)
    exit_if(any(finding.severity is Severity.VIOLATION for finding in result.findings))


def _lines(result: Matches) -> Iterator[str]:
    statuses = [found.status for found in result.matches]
    compared = f"{counted(len(result.columns), 'column')} of {cell(result.boundary)}"
    if not statuses:
        yield f"No known column has the name of any of the {compared}. That rules nothing out."
        return
    yield f"{counted(len(statuses), 'namesake')} for the {compared}. A name match is inferred, indirect and lowest.\n"
    rows = ((found.status, found.source, found.target, found.target.namespace) for found in result.matches)
    yield from table(["status", "source", "target", "namespace"], rows, "  ")
    yield from finding_lines(result.findings)
    if result.ingest:
        yield f"\nRecorded as a harvest ({result.ingest})."
    elif "proposed" in statuses:
        yield "\nNothing was written. To keep them as leads, add --record --agent NAME."
