"""`kg unexplained`, `kg justify` and `kg vouch`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from kg.cli.folding import Fold, full_option, left_out
from kg.cli.options import namespace_option, question, store_command
from kg.cli.output import coloured, dim, exit_if, finding_lines, heading, show
from kg.presentation.wording import cell, counted
from kg.presentation.writes import most_telling
from kg.questions.answers import Ref
from kg.questions.logs.listing import ShownWrite, Unexplained
from kg.workspace import Workspace

if TYPE_CHECKING:
    from kg.write.intake import Ingestion

_agent = click.option("--agent", required=True, help="The position or person who answers for it.")
_reason = click.option("--reason", required=True, help="Why, in words.")


@question
@click.argument("name", required=False)
@namespace_option
@click.option("--account", help="Only this account's writes.")
@click.option("--since", metavar="TIME", help="Only the writes from this time or date on.")
@click.option("--all", is_flag=True, help="Also those that a ticket or a steward explains.")
@click.option("--check", is_flag=True, help="Exit 1 if there is an unexplained write, or may be one, or no log.")
@full_option
def unexplained(workspace: Workspace, check: bool, fold: Fold, as_json: bool, **options: Any) -> None:
    """Writes that a log shows and no run reported, with what each reached. With NAME, those that reached it."""
    answer = workspace.unexplained(**options)
    show(answer, as_json, lambda answer: _lines(answer, fold))
    exit_if(check and not answer.is_clean)


def _lines(answer: Unexplained, fold: Fold) -> Iterator[str]:
    if answer.writes:
        there = sum(write.current for write in answer.writes)
        number = click.style(counted(len(answer.writes), "unexplained write"), fg="red", bold=True)
        yield f"{number}, {there} still there."
        if len(accounts := Counter(write.account for write in answer.writes).most_common()) > 1:
            yield f"By account: {cell(fold.some((f'{account} {number}' for account, number in accounts), 6))}"
        yield dim("Explain one with `kg justify ID`, or a loader's account with `kg vouch ACCOUNT TABLE...`.")
    elif not answer.watched:
        yield f"{coloured('unknown')}: not watched. No log in the store shows that such writes were being logged."
    elif answer.is_clean:
        yield "No unexplained write in what was watched."
    else:
        yield f"{coloured('unknown')}: the logs do not show all that was written."
    yield from write_lines(answer.writes, fold, 18)
    yield from write_lines(answer.possible, fold, 2, "Possible: the log does not show the end of their transactions")
    yield from write_lines(answer.explained, fold, 10, "Explained")
    gaps = ([gap.id, gap.at, gap.account, gap.operation + _times(gap.transactions), gap.reason] for gap in answer.gaps)
    yield from fold.section("Gaps: these may have written, and the log does not show what", [], gaps, 8)
    spans = (
        [span.namespace, span.name, f"{cell(span.start)} to {cell(span.end)}", span.limit] for span in answer.watched
    )
    yield from fold.section("Watched (all else is not watched)", [], spans, 8)
    if answer.watched:
        tables = ([ref.namespace, ref.name] for ref in answer.unwatched)
        yield from fold.section("No log covers these, from which its data can come", [], tables, 8)


def write_lines(writes: Sequence[ShownWrite], fold: Fold, shown: int, title: str | None = None) -> Iterator[str]:
    """In order of time."""
    if not writes:
        return
    yield from heading(title) if title else [""]
    ranked = most_telling(writes)
    kept, more = fold.first(ranked, shown)
    ids = {write.id for write in kept}
    for write in (write for write in writes if write.id in ids):
        columns = f" ({fold.some(write.columns, 6)})" if write.columns else ""
        what = click.style(
            cell(f"{write.operation}{_times(write.transactions)} {_named(write.target)}{columns}"), bold=True
        )
        state = "still there" if write.current else "since replaced"
        yield f"  {cell(write.at)}  {what} by {cell(write.account)}: {state}  {dim(write.id)}"
        if sources := [ref.name for ref in write.reads if ref.name != write.target.name]:
            yield f"      read {cell(fold.some(sources))}"
        if reached := [_named(ref) + ("" if ref in write.still_in else " (no longer)") for ref in write.reaches[1:]]:
            yield f"      reached {cell(fold.some(reached))}"
        if said := write.explained:
            kind = "a correction" if said.by == "ticket" else "vouched for"
            yield f"      {kind}: {cell(said.reason)} ({cell(', '.join([said.agent, *said.tickets]))})"
    there = sum(write.current or bool(write.still_in) for write in ranked[len(kept) :])
    yield from left_out(more, f"more, {there} of them still in some table")


def _named(ref: Ref) -> str:
    return f"{ref} (outside)" if ref.namespace == "outside" else str(ref)


def _times(number: int) -> str:
    return f" ({number} times)" if number > 1 else ""


@store_command
@click.argument("id", metavar="ID...", nargs=-1, required=True)
@_agent
@click.option("--evidence", "--ticket", required=True, help="The ticket or approval behind the write.")
@_reason
@click.option("--control", help="What checked it, such as a second approval.")
def justify(workspace: Workspace, as_json: bool, **arguments: Any) -> None:
    """Explain logged writes with a ticket. Each becomes a correction, and still shows in what it reached."""
    _report(workspace.justify(**arguments), as_json)


@store_command
@click.argument("account")
@click.argument("tables", metavar="TABLE...", nargs=-1, required=True)
@namespace_option
@_agent
@_reason
@click.option("--evidence", "--ticket", help="The ticket or approval behind it.")
@click.option("--since", metavar="TIME", help="Only for writes from this time or date on.")
@click.option("--until", metavar="TIME", help="Only for writes up to this time or date.")
def vouch(workspace: Workspace, as_json: bool, **arguments: Any) -> None:
    """Say that an account, such as a loader's, is expected to write to these tables."""
    _report(workspace.vouch(**arguments), as_json)


def _report(done: "Ingestion", as_json: bool) -> None:
    def lines(done: "Ingestion") -> Iterator[str]:
        undo = f"Recorded. `kg retract {done.ingest} --agent NAME` takes it back."
        yield coloured("refused") if done.rejected else undo if done.accepted else "It was recorded already."
        yield from finding_lines(done.findings)

    show(done, as_json, lines)
    exit_if(bool(done.rejected))
