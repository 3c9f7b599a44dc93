"""`kg query`."""

import json
from collections.abc import Iterator

import click

from kg.cli.options import json_option, question
from kg.cli.output import show, table
from kg.exports.wording import counted
from kg.questions.sparql import QueryResult, summaries
from kg.rdf.terms import LIN
from kg.workspace import Workspace


@click.command()
@click.argument("sparql", metavar="NAME|FILE|TEXT", required=False)
@click.option("--list", "list_library", is_flag=True, help="List the library's queries.")
@click.option("--param", "params", metavar="NAME=VALUE", multiple=True, help="Bind a parameter.")
@json_option
@question
def query(workspace: Workspace, sparql: str | None, list_library: bool, params: tuple[str, ...], as_json: bool) -> None:
    """Run a SPARQL query: one of the library's, a file, or the text itself. --json is the W3C results format."""
    if list_library:
        listed = [{"name": name, "summary": summary} for name, summary in summaries().items()]
        click.echo(json.dumps({"queries": listed}, indent=2) if as_json else "\n".join(table([], summaries().items())))
        return
    if sparql is None or not all("=" in param for param in params):
        raise click.UsageError("give a query, or --list" if sparql is None else "write --param as NAME=VALUE")
    show(workspace.query(sparql, dict(param.split("=", 1) for param in params)), as_json, _lines)


def _lines(result: QueryResult) -> Iterator[str]:
    if result.boolean is not None:
        yield str(result.boolean).lower()
    elif result.triples is not None:
        yield from (f"{triple} ." for triple in result.triples)
    else:
        yield from table(result.variables, ([v and v.value.replace(LIN, "lin:") for v in row] for row in result.rows))
        yield counted(len(result.rows), "row")
