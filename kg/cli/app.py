"""The `kg` command. A subcommand's module is imported only when it runs, so that start-up stays short."""

import atexit
import gc
import importlib
import io
import sys
from typing import Any

import click

from kg.errors import KgError

# Each command's name, its module, and its line in `kg --help`.
COMMANDS = {
    "ingest": ("ingest", "Read files, folders or standard input into the store."),
    "run": ("run", "Seal a pin, run a command, and record it."),
    "validate": ("validate", "Check the store, or RDF files, against the rules."),
    "shapes": ("shapes", "Keep a team's own rules in the store."),
    "datasets": ("browse", "List datasets."),
    "runs": ("runs", "List runs, or show one."),
    "edges": ("browse", "List the current assertions."),
    "trace": ("trace", "Where did this come from?"),
    "impact": ("trace", "What can a change to this reach?"),
    "depends": ("depends", "Does TARGET depend on SOURCE? Yes, no or unknown."),
    "writes": ("writes", "List a table's writes, with their effects."),
    "unexplained": ("unexplained", "Which writes does a log show that no run reported?"),
    "explain": ("explain", "Why is this edge believed?"),
    "reproducible": ("reproducible", "Can this run or snapshot be reproduced?"),
    "diff": ("reproducible", "Compare the manifests of two runs."),
    "reconcile": ("reconcile", "Did what ran match what was designed?"),
    "coverage": ("coverage", "How much of a perimeter has evidenced lineage?"),
    "gaps": ("coverage", "List what is known not to be known."),
    "tagged": ("tagged", "Where do values with this tag flow?"),
    "check": ("check", "What would this change to a dbt project or SQL break?"),
    "disagreements": ("disagreements", "Where a producer's column lineage and the SQL differ."),
    "template": ("authoring", "Write a starter file, or the JSON Schema for editors."),
    "match": ("authoring", "Propose links from a boundary node's columns, by name."),
    "review": ("review", "What awaits a steward?"),
    "confirm": ("decisions", "Agree with an assertion."),
    "retract": ("decisions", "Take back an assertion, an alias or an ingest."),
    "tombstone": ("decisions", "Erase an assertion's content."),
    "justify": ("unexplained", "Explain a logged write with a ticket."),
    "vouch": ("unexplained", "Say that an account is expected to write to some tables."),
    "history": ("ingest", "List the writes to the store."),
    "query": ("query", "Run SPARQL."),
    "export": ("export", "Write the graph out."),
    "publish": ("publish", "Bring a SPARQL store up to date."),
    "index": ("publish", "Choose between the embedded index and a remote one."),
    "serve": ("serve", "Receive events, answer SPARQL, and serve the explorer."),
    "refused": ("serve", "List, or try again, received events that the gate refused."),
    "token": ("token", "Add, list or revoke the server's named tokens."),
    "dossier": ("dossier", "Write a printable audit file for a dataset or snapshot."),
    "verify": ("recovery", "Check the journal's chain, and the index against it."),
    "rebuild": ("recovery", "Build the index anew from the journal."),
    "backup": ("recovery", "Copy the store, safely even during writes."),
}


class CouldNotRun(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"kg.cli.{COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KgError as error:
            from kg.presentation.wording import printable

            raise CouldNotRun("\n".join(map(printable, str(error).split("\n")))) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option("--store", type=click.Path(), help="The store's folder. Default: KG_STORE, else ./.kg.")
@click.version_option(package_name="lineage-kg")
def cli(store: str | None) -> None:
    """Data lineage that says who claims each edge, and answers yes, no or unknown.

    Exit 0: done. Exit 1: a violation, a failed check, or some input refused. Exit 2: could not run.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Files and pipes get UTF-8 whatever the locale. A terminal gets escapes for what it cannot show.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    # A write holds a great many small tuples and no cycles. The collector need not look at them often.
    gc.set_threshold(1_000_000)
    # Nor need it go through all of them as the process ends.
    atexit.register(gc.freeze)
    cli(prog_name="kg")
