"""`kg confirm`, `kg retract` and `kg tombstone`."""

from collections.abc import Iterator
from typing import Any

import click

from kg.cli.options import store_command, together
from kg.cli.output import coloured, exit_if, finding_lines, show
from kg.presentation.wording import cell, counted
from kg.workspace import Workspace
from kg.write.decisions import Decision

_options = together(
    click.argument("id", metavar="ID...", nargs=-1, required=True),
    click.option("--all", is_flag=True, help="The edge in every run, and in later ones while its logic is the same."),
    click.option("--agent", required=True, help="The position or person who answers for it."),
    click.option("--evidence", help="The ticket or approval behind the decision."),
    click.option("--reason", help="Why, in words."),
)


@store_command
@_options
def confirm(workspace: Workspace, as_json: bool, **arguments: Any) -> None:
    """Agree with an assertion. Its method and confidence stay as they are."""
    _report(workspace.confirm(**arguments), as_json)


@store_command
@_options
def retract(workspace: Workspace, as_json: bool, **arguments: Any) -> None:
    """Take back an assertion, an alias, a standing decision, or all that an ingest brought. The history stays."""
    _report(workspace.retract(**arguments), as_json)


@store_command
@_options
def tombstone(workspace: Workspace, as_json: bool, **arguments: Any) -> None:
    """Erase an assertion's content for good. Traces go on to show that something was erased there."""
    _report(workspace.tombstone(**arguments), as_json)


def _report(decision: Decision, as_json: bool) -> None:
    show(decision, as_json, _lines)
    exit_if(bool(decision.findings))


def _lines(decision: Decision) -> Iterator[str]:
    if decision.findings:
        yield f"{coloured('refused')}: {cell(decision.id)} stays {decision.status}"
        yield from finding_lines(decision.findings)
    elif not decision.changed:
        yield f"{cell(decision.id)} is already {decision.status}"
    else:
        edges = f" ({counted(decision.edges, 'assertion')})" if decision.edges > 1 or "ingest-" in decision.id else ""
        yield f"{decision.status}: {cell(decision.id)}{edges}"
    yield from (f"  kept: {cell(what)}" for what in decision.kept)
    yield from (f"  {line}" for line in decision.aftermath())
