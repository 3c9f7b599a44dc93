"""`kg explain`."""

from collections.abc import Iterator

import click

from kg.cli.options import question
from kg.cli.output import dim, heading, section, show, table
from kg.presentation.wording import cell, character, standing
from kg.questions.explain import Erased, Explanation
from kg.questions.formulas import Formula
from kg.workspace import Workspace


@question
@click.argument("id")
def explain(workspace: Workspace, id: str, as_json: bool) -> None:
    """One assertion: its evidence, blind spots, producer event and history. ID may be the start of an id."""
    show(workspace.explain(id), as_json, _lines)


def _lines(answer: Explanation | Erased) -> Iterator[str]:
    if isinstance(answer, Erased):
        yield f"tombstoned: an edge from {cell(answer.source)} to {cell(answer.target)} was erased"
    else:
        verdict = "evidenced" if answer.evidenced else "not evidenced"
        yield f"{verdict}, {answer.status}: {cell(answer.source)} -> {cell(answer.target)}\n"
        yield from table([], ((name, value) for name, value in _facts(answer).items() if value), "  ")
        yield from _formula_lines(answer.formula) if answer.formula else ()
        yield from section("Evidence", [], ((c.kind, c.name, c.locator, c.digest) for c in answer.evidence))
    steps = [
        (s.recorded_at, s.state, s.signed, s.reason, ", ".join(c.name for c in s.evidence)) for s in answer.history
    ]
    yield from section("History", ["recorded (UTC)", "state", "by", "reason", "evidence"], steps)
    lasting = () if isinstance(answer, Erased) else answer.standing
    rows = ((s.state, s.signed, "holds" if s.holds else "lapsed: other logic", s.id) for s in lasting)
    yield from section("Decided in every run", [], rows)


def _formula_lines(formula: Formula) -> Iterator[str]:
    yield from heading(cell(f"SQL in {formula.file}") if formula.file else "SQL")
    for each in formula.expressions:
        yield f"  {dim(cell(f'in {each.within}: ')) if each.within else ''}{cell(each.sql)}"
    if formula.routines:
        yield f"  It ran {cell(', '.join(formula.routines))}."
    if formula.missing:
        yield f"  No expression: {cell(formula.missing)}."
    elif any("…" in each.sql for each in formula.expressions):
        yield dim("  … stands for a value that was not kept.")
    elif not formula.expressions:
        yield dim("  An edge between columns has the expression.")


def _facts(answer: Explanation) -> dict[str, object]:
    event, made = answer.producer_event, answer.produced_by
    if event is None:
        producer = "an event that later evidence has withdrawn"
    elif made.run:
        producer = f"attempt {event.sequence} ({event.status}) of {made.task}, in run {made.run}"
    else:
        producer = f"{event.kind} {event.id} by {event.agent}, outside any run"
    masking = {None: "unknown", True: "yes", False: "no"}[answer.masking]
    return {
        "id": answer.id,
        "method": f"{standing(answer)}. {answer.meaning}",
        "blind spots": ", ".join(answer.blind_spots),
        "edge": f"{answer.granularity} grain; {character(answer) or f'mode {answer.mode}'}; masking {masking}",
        "produced by": producer,
        "at (UTC)": answer.occurred_at,
        "reason": event and event.reason,
        "control": event and event.control,
        "captured by": answer.captured_by,
        "logic": answer.logic_digest,
        "supersedes": ", ".join(answer.supersedes),
        "superseded by": ", ".join(answer.superseded_by),
    }
