"""`kg validate`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import click

from kg.cli.options import compact_option, question
from kg.cli.output import dim, exit_if, finding_lines, show
from kg.gate import reports
from kg.gate.validation import Validation
from kg.gate.validator import ENGINES
from kg.model.findings import Severity
from kg.presentation.wording import cell, counted
from kg.workspace import Workspace


@question
@click.argument("files", nargs=-1, type=click.Path(allow_dash=True))
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--shapes", multiple=True, metavar="FILE", help="A team's own SHACL shapes. May be repeated.")
@click.option("--engine", type=click.Choice(ENGINES), default="sparql", help="pyshacl is the slow reference.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "turtle", "sarif", "junit"]),
    default="text",
    help="turtle is the standard SHACL report.",
)
@compact_option
def validate(workspace: Workspace, strict: bool, form: str, as_json: bool, **arguments: Any) -> None:
    """Check RDF files, together and on their own, or else the store.

    Files may be Turtle, N-Triples, N-Quads, TriG, JSON-LD or RDF/XML, also gzipped. - is standard input.
    """
    if as_json and form != "text":
        raise click.UsageError("give --json or --format, and not both")
    result = workspace.validate(**arguments, locate=form == "sarif")
    if form == "text":
        show(result, as_json, partial(_lines, strict=strict))
    elif form == "junit":
        click.echo(reports.junit(result, strict), nl=False)
    elif form == "sarif":
        click.echo(reports.sarif(result, *arguments["files"][:1]), nl=False)
    else:
        click.echo(reports.turtle(result), nl=False)
    exit_if(not (result.complete if strict else result.conforms))


def _lines(result: Validation, strict: bool) -> Iterator[str]:
    yield _verdict(result, strict)
    if result.findings:
        yield from ("", *finding_lines(result.findings))
    yield from ("", *map(cell, result.notes))
    yield dim(f"Profile {result.profile.version}, {result.profile.digest}")
    yield from (dim(f"Team's shapes {digest}") for digest in result.team_shapes)


def _verdict(result: Validation, strict: bool) -> str:
    violations = sum(finding.severity is Severity.VIOLATION for finding in result.findings)
    warnings = counted(len(result.findings) - violations, "warning")
    if violations:
        return f"does not conform: {counted(violations, 'violation')}, {warnings}."
    if not result.checked:
        return "nothing checked: no shape found a target."
    if result.complete:
        return "conforms: no violation and no warning."
    if strict:
        return f"incomplete: {warnings}, and --strict allows none."
    return f"conforms, but is incomplete: {warnings}."
