"""`kg token`."""

from collections.abc import Iterator

import click

from kg.cli.options import store_command
from kg.cli.output import show, table
from kg.model.actors import Role
from kg.presentation.wording import cell, counted
from kg.storage.tokens import TokenList
from kg.workspace import Workspace


@store_command
@click.argument("name")
@click.option(
    "--role",
    required=True,
    type=click.Choice([role.value for role in Role]),
    help="A reader asks. A producer sends what programs report. A steward does both, and decides.",
)
def add(workspace: Workspace, name: str, role: str, as_json: bool) -> None:
    """Make a token, and print it this once. Once a store has a token, its server asks for one."""
    result = workspace.token_add(name, role=role)
    if as_json:
        show(result, as_json, lambda _: ())
    else:
        click.echo(result.token)


@store_command
def list_(workspace: Workspace, as_json: bool) -> None:
    """List the names and roles, with those that were revoked."""
    show(workspace.token_list(), as_json, _lines)


def _lines(result: TokenList) -> Iterator[str]:
    revoked = sum(found.revoked_at is not None for found in result.tokens)
    yield f"{counted(len(result.tokens) - revoked, 'token')} in use, {revoked} revoked"
    if result.tokens:
        rows = ((found.name, found.role, found.added_at, found.revoked_at) for found in result.tokens)
        yield from ("", *table(["name", "role", "added (UTC)", "revoked (UTC)"], rows))


@store_command
@click.argument("name")
def revoke(workspace: Workspace, name: str, as_json: bool) -> None:
    """End a token at once, also in a running server. What was done with it stays."""
    show(workspace.token_revoke(name), as_json, lambda done: [f"revoked: {cell(done.name)} ({done.role})"])


token = click.Group("token", {"add": add, "list": list_, "revoke": revoke}, help="Named access to `kg serve`.")
