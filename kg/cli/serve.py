"""`kg serve` and `kg refused`."""

import os
from collections.abc import Iterator
from typing import Any

import click

from kg.cli.options import store_command, store_option, with_workspace
from kg.cli.output import exit_if, finding_lines, show
from kg.presentation.wording import cell, counted
from kg.storage import tokens
from kg.web.settings import Settings
from kg.web.view import View
from kg.workspace import Workspace
from kg.write import inbox


@click.command(context_settings={"show_default": True})
@click.option("--host", default=Settings.host, help="Any but a loopback address needs tokens.")
@click.option("--port", type=click.IntRange(0, 65535), default=Settings.port, help="0 takes a free one.")
@click.option("--allow-host", "allowed_hosts", metavar="NAME", multiple=True, help="A name that clients reach it by.")
@click.option(
    "--query-seconds", type=click.FloatRange(0.1, 86_400), default=Settings.query_seconds, help="A query's time limit."
)
@click.option(
    "--query-megabytes", type=click.IntRange(min=128), default=Settings.query_megabytes, help="A query's memory limit."
)
@click.option(
    "--backlog", type=click.IntRange(min=1), default=Settings.backlog, help="Answer 503 once so many events wait."
)
@click.option(
    "--stall-seconds",
    type=click.FloatRange(min=0.1),
    default=Settings.stall_seconds,
    help="Fail /healthz once the backlog has not moved for so long.",
)
@click.option("--user-header", metavar="HEADER", help="Where a proxy for single sign-on gives the user's name.")
@click.option(
    "--trusted-proxy", "trusted_proxies", metavar="ADDRESS", multiple=True, help="That proxy's address or network."
)
@store_option
@with_workspace
def serve(workspace: Workspace, **options: Any) -> None:
    """Receive OpenLineage events, answer SPARQL and the questions, and serve the explorer.

    Once the store has a token (`kg token add`), every caller needs one. KG_WRITE_TOKEN is a producer's
    token with no name, and KG_READ_TOKEN a reader's.
    """
    read, write = (os.environ.get(name) or None for name in ("KG_READ_TOKEN", "KG_WRITE_TOKEN"))
    named = bool(tokens.listed(workspace.path).tokens)
    settings = Settings(read_token=read, write_token=write, has_named_tokens=named, **options)

    from kg.web import server

    def announce(url: str) -> None:
        reading, writing = (
            "needs a token" if token or settings.is_named else "needs no token" for token in (read, write)
        )
        lines = [
            f"Serving {cell(workspace.path)} at {url}",
            f"  explorer  {url}/",
            f"  receiver  {url}/api/v1/lineage",
            f"  SPARQL    {url}/sparql",
            f"Reading {reading}, and writing {writing}. Ctrl-C stops the server.",
        ]
        click.echo("\n".join(lines), err=True)

    server.serve(workspace.path, settings, announce)


@store_command
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--retry", is_flag=True, help="Put them through the gate again. Exit 1 if any is still refused.")
@click.option("--drop", is_flag=True, help="Erase the named events from the inbox.")
def refused(workspace: Workspace, ids: tuple[str, ...], retry: bool, drop: bool, as_json: bool) -> None:
    """List the received events that the gate refused. No answer takes them into account."""
    if drop and (retry or not ids):
        raise click.UsageError("--drop needs the ids of the events, and cannot go with --retry")
    with View.of(workspace.path, write=retry or drop) as view:
        if retry:
            result = inbox.retry_refused(view.path, view.session, ids)
        elif drop:
            result = inbox.drop_refused(view.path, ids)
        else:
            result = inbox.Refused(inbox.list_refused(view.path, ids))
    show(result, as_json, _lines)
    exit_if(retry and bool(result.events))


def _lines(result: inbox.Refused) -> Iterator[str]:
    done = [
        f"{number} {what}" for what, number in (("accepted", result.accepted), ("dropped", result.dropped)) if number
    ]
    yield ", ".join([*done, counted(len(result.events), "refused event")])
    for event in result.events:
        what = " ".join(filter(None, [event.event_type, event.name, event.run and f"(run {event.run})"]))
        yield f"\n{event.id.removeprefix('sha256:')[:10]}  {cell(what)}, received {cell(event.received_at)}"
        yield from (f"  {line}" for line in finding_lines(event.findings))
