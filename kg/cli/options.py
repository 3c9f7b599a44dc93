"""The options that commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from kg.workspace import Workspace

Handler = Callable[..., None]

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
namespace_option = click.option("--namespace", help="The dataset's namespace, where two share the name.")
_store_option = click.option("--store", type=click.Path(), help="The store's folder. Default: KG_STORE, else ./.kg.")
_as_of_option = click.option("--as-of", metavar="TIME", help="Answer as the store would have at this time or date.")


def with_store(handler: Handler) -> Handler:
    """Adds `--store`, and passes the workspace as the first argument."""

    @wraps(handler)
    def call(store: str | None, **arguments: Any) -> None:
        handler(Workspace(store or click.get_current_context().find_root().params.get("store")), **arguments)

    return _store_option(call)


def question(handler: Handler) -> Handler:
    """Adds `--store` and `--as-of`, and passes the workspace as the first argument."""

    @wraps(handler)
    def call(workspace: Workspace, as_of: str | None, **arguments: Any) -> None:
        handler(workspace.as_of(as_of), **arguments)

    return with_store(_as_of_option(call))
