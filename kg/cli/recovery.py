"""`kg verify`, `kg rebuild` and `kg backup`."""

from collections.abc import Iterator

import click

from kg.cli.options import store_command
from kg.cli.output import coloured, exit_if, finding_lines, show
from kg.presentation.wording import cell, counted
from kg.storage.recovery import Rebuilt, Verification
from kg.workspace import Workspace


@store_command
@click.option("--head", metavar="DIGEST", help="A head digest that was kept elsewhere. The chain must pass through it.")
@click.option("--resume", is_flag=True, help="Check only what came after --head, or after the last check that passed.")
def verify(workspace: Workspace, head: str | None, resume: bool, as_json: bool) -> None:
    """Check the journal's hash chain and tables, the index against the journal, and the inbox."""
    result = workspace.verify(head=head, resume=resume)
    show(result, as_json, _verification_lines)
    exit_if(not result.ok)


def _verification_lines(result: Verification) -> Iterator[str]:
    if result.ok and result.since:
        yield f"{coloured('pass')}: what came after {result.since} holds. What came before was not read again."
        yield f"head {result.head}"
    elif result.ok:
        entries = counted(result.entries, "entry", "entries")
        yield f"{coloured('pass')}: the chain of {entries} holds, and the index matches."
        yield f"head {result.head}"
    else:
        yield f"{coloured('fail')}: the store is not as it was written."
        yield from finding_lines(result.findings)


@store_command
def rebuild(workspace: Workspace, as_json: bool) -> None:
    """Derive the journal's look-up tables and the index anew from its entries."""
    show(workspace.rebuild(), as_json, _rebuilt_lines)


def _rebuilt_lines(done: Rebuilt) -> Iterator[str]:
    yield f"rebuilt from {counted(done.entries, 'entry', 'entries')}"
    yield from (f"  mended: {cell(name)}" for name in done.mended)


@store_command
@click.argument("folder", type=click.Path())
def backup(workspace: Workspace, folder: str, as_json: bool) -> None:
    """Copy the store to a new FOLDER, which is then a store itself, and check the copy. It is safe during writes."""
    show(workspace.backup(folder), as_json, lambda done: [f"copied to {cell(done.path)}", f"head {done.head}"])
