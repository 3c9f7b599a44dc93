"""Edges as the steps that a reader follows: what one piece of work did to make one column or table."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from kg.model.grouping import grouped
from kg.questions.answers import Edge, Producer, Ref
from kg.questions.formulas import Expression, Formula
from kg.questions.trace import Trace, TracedEdge


@dataclass(frozen=True)
class Step:
    target: Ref
    by: Producer
    edges: list[Edge]
    formulas: list[Formula]

    @property
    def expressions(self) -> list[Expression]:
        return list(dict.fromkeys(each for formula in self.formulas for each in formula.expressions))

    @property
    def computed(self) -> list[Expression]:
        """Without those that are only a column's name, or a star."""
        return [each for each in self.expressions if " " in each.sql]

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(formula.file for formula in self.formulas if formula.file))

    @property
    def missing(self) -> list[str]:
        return list(dict.fromkeys(formula.missing for formula in self.formulas if formula.missing))

    @property
    def routines(self) -> list[str]:
        return list(dict.fromkeys(routine for formula in self.formulas for routine in formula.routines))

    @property
    def sources(self) -> dict[Ref, list[Edge]]:
        """The edges from each source table."""
        return grouped(self.edges, lambda edge: without_column(edge.source))


def without_column(ref: Ref) -> Ref:
    """It keeps its snapshot and its partition."""
    return replace(ref, column=None)


def nearest_first(trace: Trace) -> list[TracedEdge]:
    depths = {node.ref: node.depth for node in trace.nodes} | {trace.start: 0}
    return list({link.edge.id: link.edge for link in sorted(trace.links, key=lambda link: depths[link.near])}.values())


def steps(
    edges: Iterable[Edge], formulas: Mapping[str, Formula], made: Callable[[Ref], Ref] = lambda ref: ref
) -> list[Step]:
    """In the order given. `made` says what counts as one target."""
    return [
        Step(target, by, own, [formulas[edge.id] for edge in own if edge.id in formulas])
        for (target, by), own in grouped(edges, lambda edge: (made(edge.target), edge.produced_by)).items()
    ]
