"""What would turn an `unknown` into a `no`: the run or the perimeter to ask about, tried first where that is quick."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from kg.model.codes import Granularity
from kg.model.references import DatasetReference
from kg.model.results import OPTIONAL, Result
from kg.questions.closure import closed_perimeters
from kg.questions.graph import Graph
from kg.questions.scope import RunScope, find_run
from kg.questions.standing.makers import Maker, Makers, in_force
from kg.questions.walk.order import END, NOW, Instant
from kg.questions.walk.timeline import Timeline

_MOST_TRIED = 10
"""A standing perimeter is tried unasked only for a table that no more attempts than this have written."""


@dataclass(frozen=True)
class Remedy(Result):
    text: str
    run: str | None = field(default=None, metadata=OPTIONAL)
    perimeter: str | None = field(default=None, metadata=OPTIONAL)
    """The run to ask about, or the perimeter to ask within, if the text names one."""


class Answer(Protocol):
    @property
    def verdict(self) -> str: ...
    @property
    def settle(self) -> tuple[str, ...]: ...


def for_a_no(
    graph: Graph,
    target: DatasetReference,
    grain: Granularity,
    look: Instant | None,
    ask: Callable[[str | None, str | None], Answer],
) -> tuple[Remedy, ...]:
    """For a question that named neither. `ask` puts it again, about a run or within a standing perimeter."""
    last = _last_maker(graph, target, look)
    if last is None:
        none = f"no successful one is on record{' by that time' if look and look != NOW else ''}"
        return (Remedy(f"for a no, first ingest a run that writes {target.name}: {none}"),)
    standing = [perimeter.id for perimeter in in_force(graph, grain) if last.pipeline in perimeter.closes_pipeline]
    if standing and _is_written_often(graph, target, look):
        untried = "That reads each run on the way, so it was not tried, and may not give one"
        return tuple(Remedy(f"{_ask_within(name)}. {untried}", perimeter=name) for name in standing)
    tried = {name: ask(None, name) for name in standing}
    for name, answer in tried.items():
        if answer.verdict == "no":
            return (Remedy(_ask_within(name), perimeter=name),)
    steps = tuple(
        Remedy(f"within the perimeter {name}, {step}", perimeter=name)
        for name, answer in tried.items()
        for step in answer.settle
    )
    run = f"run {last.run} (--run), which wrote it last"
    if _is_closed(graph, last.run, grain):
        if ask(last.run, None).verdict == "no":
            return (*steps, Remedy(f"for a no about one run, ask about {run}", last.run))
        return steps or (Remedy(f"for a no, see what keeps the perimeter open in {run}", last.run),)
    command = f"kg template perimeter --pipeline {shlex.quote(last.pipeline)}"
    close = f"for a no, close a perimeter around the pipeline {last.pipeline} (`{command}`), and ask within it"
    return steps or (Remedy(close),)


def for_a_no_in_run(
    graph: Graph, scope: RunScope, target: DatasetReference, grain: Granularity, look: Instant | None
) -> Remedy:
    run = scope.run.id
    if not any(graph.preferred(write.writes.dataset) == target for write in scope.writes):
        if (last := _last_maker(graph, target, look)) and last.run != run:
            return Remedy(f"ask about run {last.run} (--run), which wrote {target.name} last", last.run)
        return Remedy(f"for a no, first ingest a run that writes {target.name}, and ask about that")
    if _is_closed(graph, run, grain):
        return Remedy(f"for a no, remove what keeps the perimeter of run {run} open")
    command = f"kg template perimeter --run {shlex.quote(run)}"
    return Remedy(f"for a no, close a perimeter around run {run} at {grain} grain (`{command}`)")


def _ask_within(perimeter: str) -> str:
    return f"for a no, ask within the perimeter {perimeter} (--perimeter)"


def _is_written_often(graph: Graph, dataset: DatasetReference, look: Instant | None) -> bool:
    makers: set[str | None] = set()
    for write in Timeline(graph).writes.backwards(dataset, start=look.ended if look else END):
        makers.update([write.producer] if look is None or write.ended <= look.ended else ())
        if len(makers) > _MOST_TRIED:
            return True
    return False


def _is_closed(graph: Graph, run: str, grain: Granularity) -> bool:
    return any(grain in perimeter.granularity for perimeter in closed_perimeters(graph, find_run(graph, run)))


def _last_maker(graph: Graph, dataset: DatasetReference, look: Instant | None) -> Maker | None:
    makers = graph.shared(Makers)
    earlier = (w for w in Timeline(graph).writes.backwards(dataset) if look is None or w.ended <= look.ended)
    return next((maker for w in earlier if (maker := makers.of(w.producer)) and maker.state == "succeeded"), None)
