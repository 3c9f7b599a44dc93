"""The options that commands share."""

import re
from collections.abc import Callable
from functools import reduce, wraps
from typing import Any

import click

from kg.index.remote.address import GRAPH
from kg.workspace import Workspace

Handler = Callable[..., None]
_UNDECODED = re.compile("[\ud800-\udfff]")

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
namespace_option = click.option("--namespace", help="The dataset's namespace, where two share the name.")
store_option = click.option("--store", type=click.Path(), help="The store's folder. Default: KG_STORE, else ./.kg.")
as_of_option = click.option("--as-of", metavar="TIME", help="Answer as the store would have at this time or date.")
at_option = click.option("--at", metavar="TIME|now", help="Ask about the contents at this event time or date.")
compact_option = click.option("--compact", is_flag=True, help="Use the compact form, which states repeated edges once.")
_no_wait_option = click.option("--no-wait", is_flag=True, help="Do not wait for received events to be derived.")
_endpoint_option = click.option("--endpoint", metavar="URL", help="Ask this SPARQL endpoint in place of a store.")
graph_option = click.option("--graph", metavar="IRI", help=f"The graph at the endpoint. Default: {GRAPH}.")


def together(*options: Callable[[Handler], Handler]) -> Callable[[Handler], Handler]:
    """Several options as one decorator."""
    return lambda handler: reduce(lambda decorated, option: option(decorated), reversed(options), handler)


def store_command(handler: Handler) -> click.Command:
    """Makes a command with `--json` and `--store`. The handler gets the workspace as its first argument."""
    return store_option(json_option(click.command()(with_workspace(handler))))


def with_workspace(handler: Handler) -> Handler:
    """Passes the workspace that `--store` names as the first argument."""

    @wraps(handler)
    def call(store: str | None, **arguments: Any) -> None:
        context = click.get_current_context()
        _refuse_undecodable(context)
        handler(Workspace(store or context.find_root().params.get("store")), **arguments)

    return call


def _refuse_undecodable(context: click.Context) -> None:
    """A file's name may be any bytes. Every other argument must be text."""
    for parameter in context.command.params:
        given = context.params.get(parameter.name or "")
        for value in given if isinstance(given, tuple) else (given,):
            if isinstance(value, str) and _UNDECODED.search(value) and not isinstance(parameter.type, click.Path):
                raise click.BadParameter("it is not UTF-8. Check the terminal's encoding.", context, parameter)


def question(handler: Handler) -> click.Command:
    """Makes a store command that also has `--as-of`, `--no-wait`, `--endpoint` and `--graph`."""

    @wraps(handler)
    def call(
        workspace: Workspace,
        as_of: str | None,
        endpoint: str | None,
        graph: str | None,
        no_wait: bool,
        **arguments: Any,
    ) -> None:
        if no_wait:
            workspace = workspace.without_waiting()
        if endpoint is not None:
            workspace = workspace.at_endpoint(endpoint, graph)
        elif graph is not None:
            raise click.UsageError("--graph names a graph at an endpoint, so it needs --endpoint")
        handler(workspace.as_of(as_of), **arguments)

    return graph_option(_endpoint_option(as_of_option(_no_wait_option(store_command(call)))))
