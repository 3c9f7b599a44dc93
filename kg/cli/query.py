"""`kg query`."""

import json
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from kg.cli.options import compact_option, question
from kg.cli.output import coloured, dim, show, table
from kg.presentation.wording import counted, printable
from kg.questions.sparql import QueryResult, library, query_text
from kg.rdf.terms import LIN
from kg.workspace import Workspace


@question
@click.argument("sparql", metavar="NAME|FILE|TEXT", required=False)
@click.option("--list", "list_library", is_flag=True, help="List the library's queries.")
@click.option("--show", "show_text", is_flag=True, help="Print the query's text, to paste into another store.")
@click.option("--param", "params", metavar="NAME=VALUE", multiple=True, help="Bind a parameter.")
@click.option("--format", "form", type=click.Choice(["table", "csv", "tsv", "json", "xml"]), help="Default: table.")
@compact_option
def query(
    workspace: Workspace,
    sparql: str | None,
    list_library: bool,
    show_text: bool,
    params: tuple[str, ...],
    form: str | None,
    compact: bool,
    as_json: bool,
) -> None:
    """Run a SPARQL query: one of the library's, a file, or the text itself. --json is the W3C results format."""
    if as_json and form not in (None, "json"):
        raise click.UsageError("give --json or --format, and not both")
    as_json = as_json or form == "json"
    if list_library:
        _list(as_json)
        return
    if sparql is None or not all("=" in param for param in params):
        raise click.UsageError("give a query, or --list" if sparql is None else "write --param as NAME=VALUE")
    bound = dict(param.split("=", 1) for param in params)
    if len(bound) < len(params):
        raise click.UsageError("a parameter takes one value, and one is given twice")
    if show_text:
        sys.stdout.write(query_text(sparql, bound))
        return
    with _interruptible():
        result = workspace.query(sparql, bound, compact=compact)
    for warning in result.warnings:
        click.echo(f"{coloured('warning')}: {printable(warning)}", err=True)
    if form in ("csv", "tsv", "xml"):
        from kg.exports import results

        sys.stdout.write(getattr(results, form)(result))
    else:
        show(result, as_json, _lines)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Python cannot interrupt Oxigraph, so Ctrl-C ends the process outright. The store is safe against that."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _list(as_json: bool) -> None:
    entries = library()
    if as_json:
        click.echo(json.dumps({"queries": [entry.to_json() for entry in entries]}, indent=2))
    else:
        rows = ((entry.name, " ".join(entry.parameters), entry.summary) for entry in entries)
        click.echo("\n".join(table(["query", "parameters", "summary"], rows)))


def _lines(result: QueryResult) -> Iterator[str]:
    if result.boolean is not None:
        yield str(result.boolean).lower()
    elif result.triples is not None:
        yield from (f"{triple} ." for triple in result.triples)
    else:
        yield from table(result.variables, ([_cell(value) for value in row] for row in result.rows))
        yield counted(len(result.rows), "row")
        if result.world:
            yield dim(printable(f"World: {result.world}"))


def _cell(value: Any) -> str | None:
    if value is None:
        return None
    return f"lin:{value.value.removeprefix(LIN)}" if str(value).startswith(f"<{LIN}") else str(value.value)
