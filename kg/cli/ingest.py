"""`kg ingest` and `kg history`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from kg.cli.options import store_command
from kg.cli.output import exit_if, finding_lines, ingest_findings, show, table
from kg.presentation.wording import cell, counted, short_id
from kg.storage.history import History, Write
from kg.workspace import Workspace
from kg.write.intake import Ingestion, Progress


@store_command
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(readable=False))
@click.option("--dry-run", is_flag=True, help="Read and validate, and write nothing.")
@click.option("--strict", is_flag=True, help="Refuse input on warnings too.")
@click.option("--namespace", help="The namespace for inputs that name none.")
@click.option("--server", metavar="URL", help="Send it, redacted, to this `kg serve`, with the token in KG_TOKEN.")
def ingest(workspace: Workspace, paths: tuple[str, ...], dry_run: bool, as_json: bool, **options: Any) -> None:
    """Read files, folders, .gz files, or - for standard input. The format is told by content."""
    with progress_bar() as progress:
        result = workspace.ingest(paths, dry_run=dry_run, progress=progress, **options)

    def lines(result: Ingestion) -> Iterator[str]:
        counts = f"{result.accepted} accepted, {counted(result.duplicates, 'duplicate')}, {result.rejected} rejected"
        skipped = f"; {counted(len(result.skipped), 'file')} of no known kind skipped" if result.skipped else ""
        outcome = result.ingest or ("a dry run: nothing was written" if dry_run else "nothing was written")
        yield f"{counts}{skipped} ({outcome})"

    show(result, as_json, lines)
    if not as_json and result.findings:
        click.echo("\n".join(ingest_findings(result.findings)), err=True)
    exit_if(result.rejected > 0)


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = "{task.description}", progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("reading", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)


@store_command
def history(workspace: Workspace, as_json: bool) -> None:
    """List the writes to the store: who did what, and the ids by which an ingest can be retracted."""
    show(workspace.history(), as_json, _history_lines)


def _history_lines(result: History) -> Iterator[str]:
    yield f"{counted(len(result.writes), 'write')}; the journal's head is {result.head}\n"
    rows = (
        (w.id, w.recorded_at, _by(w), _decided(w), w.documents or None, len(w.set_aside) or None, _sources(w.sources))
        for w in result.writes
    )
    yield from table(["id", "recorded (UTC)", "by", "decision", "documents", "set aside", "from"], rows)
    for write in result.writes:
        if write.set_aside:
            yield from ("", f"Set aside by {cell(write.id)}:", *finding_lines(write.set_aside))
        if write.clock_warning:
            yield from ("", f"At {cell(write.id)}: {cell(write.clock_warning)}")


def _by(write: Write) -> str | None:
    return write.agent and f"{write.agent} ({write.authenticated_by or 'self-declared'})"


def _decided(write: Write) -> str | None:
    ids = [name if name.startswith("ingest-") else short_id(name) for name in write.about]
    return f"{write.action}{' --all' * write.all} {' '.join(ids[:2])}{' and others' * (len(ids) > 2)}" if ids else None


def _sources(names: tuple[str, ...]) -> str:
    return ", ".join(names[:2]) + (f" and {counted(len(names) - 2, 'other file')}" if len(names) > 2 else "")
