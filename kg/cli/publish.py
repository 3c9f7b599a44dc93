"""`kg publish` and `kg index`."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from kg.cli.options import compact_option, graph_option, store_command, together
from kg.cli.output import show
from kg.index.remote.milliseconds import EXACT_TIMES
from kg.index.remote.publish import Published
from kg.index.setting import IndexChoice
from kg.presentation.wording import cell, counted
from kg.workspace import Workspace

_write_options = together(
    graph_option,
    click.option("--update-url", metavar="URL", help="The SPARQL Update endpoint, unless it follows from URL."),
    click.option("--graph-store-url", metavar="URL", help="The Graph Store Protocol's endpoint."),
    click.option("--replace", is_flag=True, help="Take the graph over: remove another store's records from it."),
)


@store_command
@click.argument("url")
@_write_options
@click.option("--quick", is_flag=True, help="Do not scan the whole graph for changes that something else made.")
@click.option(
    "--timeout", type=float, metavar="SECONDS", help="For each request. Default: KG_SPARQL_TIMEOUT, else 120."
)
@compact_option
def publish(workspace: Workspace, url: str, as_json: bool, **options: Any) -> None:
    """Bring a graph in a SPARQL store up to date. URL is its query endpoint.

    Only what differs is sent, and it is read back. A publish that was stopped is finished by the next.
    Credentials come from KG_SPARQL_USER and KG_SPARQL_PASSWORD, or from KG_SPARQL_TOKEN.
    """
    try:
        result = workspace.publish(url, progress=lambda done: _status(f"{done:,} subjects compared"), **options)
    finally:
        _status("")
    show(result, as_json, _published)


def _status(text: str) -> None:
    if sys.stderr.isatty():
        click.echo(f"\r{text:40}\r", nl=False, err=True)


def _published(result: Published) -> Iterator[str]:
    place = cell(f"{result.graph} at {result.endpoint}")
    if result.added or result.removed:
        yield f"published to {place}: {counted(result.added, 'triple')} added, {result.removed} removed, all verified."
    else:
        yield f"up to date: no triple was sent to {place}."
    if result.resumed:
        yield "An earlier publish had stopped half way, and is now finished."
    if result.changed_elsewhere:
        yield "Something else had changed the graph since the last publish. This store's triples are in place again."
    if result.foreign:
        yield f"Left alone: {counted(result.foreign, 'triple')} in the graph that this store did not put there."
    if result.milliseconds:
        yield "The server keeps times only to the millisecond, so they were verified only that far."
    if result.merged_times:
        yield f"That made {counted(result.merged_times, 'time')} equal to another, so --endpoint answers no question."
        yield EXACT_TIMES


@store_command
@click.argument("url", metavar="[URL|embedded]", required=False)
@_write_options
def index(workspace: Workspace, url: str | None, as_json: bool, **options: Any) -> None:
    """Show which index the store uses, or move it to a SPARQL store's query endpoint, or back.

    The journal stays in the store's folder. With a remote index, every write is published as it is made.
    """
    show(workspace.index(url, **options), as_json, _choice)


def _choice(choice: IndexChoice) -> Iterator[str]:
    yield cell(f"remote: {choice.graph} at {choice.endpoint}") if choice.endpoint else "embedded"
