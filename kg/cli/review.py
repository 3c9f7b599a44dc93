"""`kg review`."""

from collections.abc import Iterator
from functools import partial

import click

from kg.cli.options import question
from kg.cli.output import dim, section, show
from kg.model.grouping import grouped
from kg.presentation.review import KINDS, reach, tally, trend
from kg.presentation.wording import cell, counted
from kg.questions.decided import short_ids
from kg.questions.review.items import Item, Kind
from kg.questions.review.queue import Review
from kg.workspace import Workspace

_IDS = 12


@question
@click.option("--owner", metavar="TEXT", help="Only the items of an owner whose name or address has this in it.")
@click.option("--kind", type=click.Choice([kind.value for kind in Kind]), metavar="KIND", help="Only this kind.")
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="Items to print. JSON has all.")
def review(workspace: Workspace, owner: str | None, kind: str | None, limit: int, as_json: bool) -> None:
    """What awaits a steward, by owner, with the command that settles each item."""
    show(workspace.review(owner=owner, kind=kind), as_json, partial(_lines, limit))


def _lines(limit: int, answer: Review) -> Iterator[str]:
    total = len(answer.items)
    yield f"{counted(total, 'item')} to review: {tally(answer.counts)}." if total else "Nothing awaits review."
    yield from map(cell, answer.notes)
    shown = grouped(_chosen(answer, limit), lambda item: item.owners)
    for share in (share for share in answer.by_owner if share.owners in shown):
        number = sum(share.counts.values())
        yield from ("", click.style(f"{_named(share.owners)} ({number})", bold=True))
        for item in shown[share.owners]:
            yield from _item_lines(item)
        if more := number - len(shown[share.owners]):
            yield dim(f"  and {more} more")
    rest = [share for share in answer.by_owner if share.owners not in shown]
    yield from section("Other owners", [], ([_named(share.owners), tally(share.counts)] for share in rest[:limit]))
    if total > limit:
        yield dim(f"\n{total - limit} more in all. --owner and --kind narrow the list, and --limit makes it longer.")
    figures = (
        [f"{f.perimeter}, revision {f.revision}", f"{f.covered} of {f.denominator}", trend(f)] for f in answer.coverage
    )
    yield from section("Coverage", [], figures)


def _chosen(answer: Review, limit: int) -> list[Item]:
    """The first of each kind, so that a flood of one kind hides no other, and then those that matter most."""
    firsts = {id(own[0]) for own in grouped(answer.items, lambda item: item.kind).values()}
    chosen = set(map(id, sorted(answer.items, key=lambda item: id(item) not in firsts)[:limit]))
    return [item for item in answer.items if id(item) in chosen]


def _named(owners: tuple[str, ...]) -> str:
    return cell(", ".join(owners)) or "No owner"


def _item_lines(item: Item) -> Iterator[str]:
    yield f"  {click.style(KINDS[item.kind][0], fg='yellow')}  {cell(item.summary)}"
    if below := reach(item):
        yield f"      {cell(below)}"
    later = set(short_ids(part.id for part in item.parts[_IDS:]).split())
    first, *others = (" ".join(word for word in text.split(" ") if word not in later) for text in item.commands)
    yield dim(f"      {cell(first)}")
    if later:
        yield dim(f"      (the first {_IDS} of its {len(item.parts)} ids; --json has them all)")
    for other in others:
        is_opposite = other.split()[2:] == first.split()[2:]
        yield dim(f"      or the same with {other.split()[1]}" if is_opposite else f"      or {cell(other)}")
