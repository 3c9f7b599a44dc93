"""`kg run`."""

import json
import os
import re
import signal
from contextlib import suppress
from typing import Any

import click

from kg.cli.options import store_command
from kg.presentation.wording import cell, counted
from kg.recorder import Table
from kg.workspace import Workspace

_PATH = click.Path(readable=False)
_TABLE = re.compile(r"(.+)@([^@=]+)(?:=(.+))?")


def _tables(_context: object, _option: object, given: tuple[str, ...]) -> list[Table]:
    matches = [_TABLE.fullmatch(text) for text in given]
    if not all(matches):
        raise click.BadParameter("write it as NAME@VERSION=DIGEST")
    return [Table(*match.groups()) for match in matches if match]


@store_command
@click.option("--pipeline", required=True, metavar="NAME", help="The name under which its runs are listed.")
@click.option("--input", multiple=True, type=_PATH, help="A file or folder that it reads.")
@click.option("--output", multiple=True, type=_PATH, help="A file or folder that it writes.")
@click.option("--table", multiple=True, metavar="NAME@VERSION=DIGEST", callback=_tables, help="A table that it reads.")
@click.option("--code", multiple=True, type=_PATH, help="Its code. Default: what is code in the working folder.")
@click.option("--interval", nargs=2, metavar="START END", help="The span of the data that it works on.")
@click.option("--nondeterminism", multiple=True, metavar="TEXT", help="A reason why two runs may differ.")
@click.option("--namespace", help="That of the pipeline, of --table, and of dbt's tables.")
@click.option("--run-id", help="Default: a new UUID.")
@click.option("--watch/--no-watch", default=True, help="See which files it opens, where strace is installed.")
@click.option("--server", metavar="URL", help="Record it at this `kg serve`, with the token in KG_TOKEN.")
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...", type=_PATH)
def run(workspace: Workspace, command: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Seal a pin, run a command, and record it. The exit code is the command's."""
    done = workspace.run(command, **options)
    # Standard output is the command's, and may be one of its outputs.
    if as_json:
        click.echo(json.dumps(done.to_json(), indent=2))
    else:
        lines = [f"kg: run {cell(done.run)} {done.status}"]
        for made in done.outputs:
            rows = "" if made["rows"] is None else f", {counted(made['rows'], 'row')}"
            lines.append(f"kg: wrote {cell(made['dataset'])}, snapshot {made['snapshot']}{rows}")
        click.echo("\n".join(lines), err=True)
    for reason in done.unrecorded:
        click.echo(f"kg: not recorded: {cell(reason)}", err=True)
    if done.signal:
        # A shell stops its script only for a child that the signal itself ended. SIGKILL takes no handler.
        with suppress(OSError):
            signal.signal(done.signal, signal.SIG_DFL)
        os.kill(os.getpid(), done.signal)
    raise click.exceptions.Exit(done.exit_code or (2 if done.unrecorded else 0))


run.allow_interspersed_args = False
