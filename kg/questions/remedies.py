"""What would turn an `unknown` into a `no`: the run or the perimeter to ask about, tried before it is named."""

import shlex
from collections.abc import Callable
from typing import Protocol

from kg.model.codes import Granularity
from kg.model.references import DatasetReference
from kg.questions.closure import closed_perimeters
from kg.questions.graph import Graph
from kg.questions.scope import RunScope, find_run
from kg.questions.standing.makers import Maker, Makers, in_force
from kg.questions.walk.order import Instant
from kg.questions.walk.timeline import Timeline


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
) -> tuple[str, ...]:
    """For a question that named neither. `ask` puts it again, about a run or within a standing perimeter."""
    last = _last_maker(graph, target, look)
    if last is None:
        return (f"for a no, first ingest a run that writes {target.name}: none is on record",)
    standing = [perimeter.id for perimeter in in_force(graph, grain) if last.pipeline in perimeter.closes_pipeline]
    tried = {name: ask(None, name) for name in standing}
    for name, answer in tried.items():
        if answer.verdict == "no":
            return (f"for a no, ask within the perimeter {name} (--perimeter)",)
    steps = [f"within the perimeter {name}, {step}" for name, answer in tried.items() for step in answer.settle]
    run = f"run {last.run} (--run), which wrote it last"
    if _is_closed(graph, last.run, grain):
        if ask(last.run, None).verdict == "no":
            return (*steps, f"for a no about one run, ask about {run}")
        return tuple(steps) or (f"for a no, see what keeps the perimeter open in {run}",)
    command = f"kg template perimeter --pipeline {shlex.quote(last.pipeline)}"
    return (f"for a no, close a perimeter around the pipeline {last.pipeline} (`{command}`), and ask within it",)


def for_a_no_in_run(
    graph: Graph, scope: RunScope, target: DatasetReference, grain: Granularity, look: Instant | None
) -> tuple[str, ...]:
    run = scope.run.id
    if not any(graph.preferred(write.writes.dataset) == target for write in scope.writes):
        if (last := _last_maker(graph, target, look)) and last.run != run:
            return (f"ask about run {last.run} (--run), which wrote {target.name} last",)
        return (f"for a no, first ingest a run that writes {target.name}, and ask about that",)
    if _is_closed(graph, run, grain):
        return (f"for a no, remove what keeps the perimeter of run {run} open",)
    command = f"kg template perimeter --run {shlex.quote(run)}"
    return (f"for a no, close a perimeter around run {run} at {grain} grain (`{command}`)",)


def _is_closed(graph: Graph, run: str, grain: Granularity) -> bool:
    return any(grain in perimeter.granularity for perimeter in closed_perimeters(graph, find_run(graph, run)))


def _last_maker(graph: Graph, dataset: DatasetReference, look: Instant | None) -> Maker | None:
    makers = graph.shared(Makers)
    earlier = (w for w in Timeline(graph).writes.backwards(dataset) if look is None or w.ended <= look.ended)
    return next((maker for w in earlier if (maker := makers.of(w.producer)) and maker.state == "succeeded"), None)
