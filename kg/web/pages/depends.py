"""The question whether one dataset or column depends on another."""

from kg.errors import KgError
from kg.presentation.gaps import split
from kg.questions.coverage import find_perimeter
from kg.questions.scope import find_run
from kg.web import parameters
from kg.web.pages.asking import fault_of, strange_column
from kg.web.pages.coverage import standing_perimeters
from kg.web.pages.replies import Given, Page
from kg.web.view import View

_MOST_SUGGESTED = 2000


def depends(view: View, given: Given) -> Page:
    graph = view.graph
    names = list(dict.fromkeys(dataset.name for dataset in graph.datasets()))
    form = {"names": names[:_MOST_SUGGESTED], "perimeters": standing_perimeters(graph)}
    if "target" not in given or "source" not in given:
        return Page("depends", answer=None, fault=None, **form)
    try:
        answer = view.depends(**parameters.read(given, ("target", "source"), parameters.DEPENDS))
    except KgError as error:
        fault = fault_of(error, graph, given)
        return Page("depends", fault.status, answer=None, fault=fault, **form)
    closing = answer.rests_on.perimeters if answer.rests_on else filter(None, [answer.perimeter])
    return Page(
        "depends",
        answer=answer,
        fault=strange_column(graph, answer.target, "target_column")
        or strange_column(graph, answer.source, "source_column"),
        run=find_run(graph, given["run"]) if "run" in given else None,
        vouched=[find_perimeter(graph, held.id, held.revision) for held in closing],
        again={step.text: step for step in answer.ask_again},
        gaps=split(answer.gaps),
        **form,
    )
