"""`kg check`."""

from collections.abc import Iterator

import click

from kg.check import reports
from kg.check.results import Check
from kg.cli.options import store_command
from kg.cli.output import dim, exit_if, section, show, table
from kg.model.text import some
from kg.presentation.wording import cell
from kg.workspace import Workspace


@store_command
@click.argument("new", type=click.Path())
@click.option("--base", type=click.Path(), help="The version to compare with. Default: the store's latest.")
@click.option("--namespace", help="The namespace of the datasets, as given to `kg ingest`.")
@click.option("--format", "form", type=click.Choice(["text", "markdown", "sarif"]), default="text")
def check(workspace: Workspace, new: str, base: str | None, namespace: str | None, form: str, as_json: bool) -> None:
    """What a change would do. NEW is a compiled dbt project, or SQL files.

    It writes nothing, and exits 1 if something would break.
    """
    if as_json and form != "text":
        raise click.UsageError("give --json or --format, and not both")
    result = workspace.check(new, base=base, namespace=namespace)
    if form == "text":
        show(result, as_json, _lines)
    else:
        click.echo(reports.markdown(result) if form == "markdown" else reports.sarif(result, new), nl=False)
    exit_if(result.breaking)


def _lines(result: Check) -> Iterator[str]:
    yield reports.verdict(result)
    for change in result.changes:
        kind = click.style(change.kind, fg="red" if change.breaking else None, bold=True)
        yield f"\n{kind} {cell(change.at)}: {cell(change.reason)}"
        rows = [
            *(("breaks", f"{found.at}: {found.reason}") for found in change.breaks),
            ("reaches", some(map(str, reports.reached(change)))),
            ("exposures", some(exposure.name for exposure in change.exposures)),
        ]
        yield from table([], (row for row in rows if row[1]), "  ")
    yield from section("Tell", [], ([o] for o in result.owners))
    yield from section("Not checked", [], ([gap.at, gap.reason] for gap in result.gaps))
    yield "\n" + dim(" ".join(map(cell, [f"Compared with {result.base}.", *result.notes])))
