"""What each page of the explorer asks the store. Drawing and rendering come later, without the store's lock."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from kg.errors import KgError
from kg.exports.sheets import to_csv, trace_csv
from kg.gate.validation import Validation
from kg.model.findings import Finding
from kg.presentation.pictures import sketch, to_dot, to_mermaid, to_svg
from kg.questions.answers import Gap
from kg.questions.runs import summaries
from kg.questions.trace import Trace
from kg.storage.history import set_aside_input
from kg.web import parameters, search
from kg.web.dossier import compile_dossier, to_html
from kg.web.layout import lay_out
from kg.web.timeline import timeline
from kg.web.view import View

Given = Mapping[str, str]
ARROWS, MOST_ARROWS = 40, 640
ROWS = 100
_MOST_SUGGESTED = 2000
_FILTERS = ("run", "at", "evidenced", "values", "latest", "intended")
_validated: dict[object, Validation] = {}


class Page:
    def __init__(self, template: str, **values: object) -> None:
        self.template, self.values = template, values


class Download(NamedTuple):
    name: str
    write: Callable[[], str]


class Part(NamedTuple):
    """One page of a long list."""

    rows: Sequence[Any]
    total: int
    page: int
    pages: int


def _part(rows: Sequence[Any], given: Given) -> Part:
    pages = max(-(-len(rows) // ROWS), 1)
    page = min(max(parameters.read(given, (), ("page",)).get("page", 1), 1), pages)
    return Part(rows[(page - 1) * ROWS : page * ROWS], len(rows), page, pages)


def _sheet(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Download:
    return Download(f"{name}.csv", lambda: to_csv(header, rows))


def home(view: View, given: Given) -> Page | Download:
    found = view.datasets().datasets
    if given.get("format") == "csv":
        rows = ((d.namespace, d.name, d.observation, ", ".join(d.owners)) for d in found)
        return _sheet("datasets", ["namespace", "name", "upstream", "owners"], rows)
    return Page("home", datasets=_part(found, given), tally=Counter(d.observation for d in found))


def find(view: View, given: Given) -> Page | Download:
    if not (text := given.get("q", "").strip()):
        return home(view, given)
    runs = search.find_runs(view.graph, text)
    return Page(
        "search",
        datasets=_part(view.datasets(text).datasets, {}),
        columns=_part(search.find_columns(view.graph, text), {}),
        runs=_part(runs, {})._replace(rows=summaries(view.graph, search.whole(view.graph, runs[:ROWS]))),
    )


_TRACE_FILES: dict[str, tuple[str, Callable[[Trace], str]]] = {
    "csv": ("csv", trace_csv),
    "svg": ("svg", to_svg),
    "dot": ("dot", to_dot),
    "mermaid": ("mmd", to_mermaid),
}


def lineage(view: View, given: Given) -> Page | Download:
    options = parameters.read(given, ("name",), parameters.TRACE)
    verbs, direction = {"upstream": view.trace, "downstream": view.impact}, given.get("direction", "upstream")
    if direction not in verbs:
        raise KgError("the parameter direction is upstream or downstream")
    trace = verbs[direction](**options)
    if "format" in given:
        if given["format"] not in _TRACE_FILES:
            raise KgError(f"the parameter format is one of {', '.join(_TRACE_FILES)}")
        if given["format"] == "svg" and len(trace.links) > MOST_ARROWS:
            raise KgError("this picture is too large to draw here. Set a depth, or use `kg trace --format svg`")
        suffix, write = _TRACE_FILES[given["format"]]
        return Download(f"lineage.{suffix}", lambda: write(trace))
    dataset = view.graph.dataset(trace.start.name, trace.start.namespace)
    limit = min(parameters.read(given, (), ("limit",)).get("limit") or ARROWS, MOST_ARROWS)
    picture = sketch(trace, limit)
    named = view.datasets(dataset.name, namespace=dataset.namespace).datasets
    return Page(
        "lineage",
        trace=trace,
        options=options,
        filters={name: options[name] for name in _FILTERS if options.get(name)},
        dataset=next(found for found in named if (found.name, found.namespace) == (dataset.name, dataset.namespace)),
        columns=view.graph.columns(dataset),
        snapshots=search.snapshots_of(view.graph, dataset),
        picture=picture,
        lay_out=lay_out,
        more=min(4 * limit, MOST_ARROWS) if limit < MOST_ARROWS else None,
        edges=_part(trace.edges, given),
        chosen=view.explain(given["edge"]) if "edge" in given else None,
    )


def edge(view: View, given: Given) -> Page:
    return Page("edge", chosen=view.explain(**parameters.read(given, ("id",))))


def runs(view: View, given: Given) -> Page | Download:
    found = search.find_runs(view.graph)
    if given.get("format") == "csv":
        whole = search.whole(view.graph, found)
        rows = ((r.id, r.namespace, r.pipeline, r.state, r.started_at, r.ended_at) for r in whole)
        return _sheet("runs", ["id", "namespace", "pipeline", "status", "started_at", "ended_at"], rows)
    part = _part(found, given)
    return Page("runs", runs=part._replace(rows=summaries(view.graph, search.whole(view.graph, part.rows))))


def run(view: View, given: Given) -> Page:
    [found] = view.runs(parameters.read(given, ("id",))["id"]).runs
    siblings = [r for r in search.find_runs(view.graph, pipeline=found.pipeline) if r.namespace == found.namespace]
    ids = [sibling.id for sibling in siblings]
    before = next(iter(ids[ids.index(found.id) + 1 :]), None)
    other = given.get("against") or (found.predecessor if found.predecessor in ids else before)
    return Page(
        "run",
        run=found,
        timeline=timeline(found),
        verdict=view.reproducible(found.id),
        drift=view.reconcile(found.id),
        diff=view.diff(other, found.id) if other else None,
        others=[r for r in siblings[:ROWS] if r.id != found.id],
    )


def depends(view: View, given: Given) -> Page:
    asked = "target" in given and "source" in given
    answer = view.depends(**parameters.read(given, ("target", "source"), parameters.DEPENDS)) if asked else None
    names = list(dict.fromkeys(dataset.name for dataset in view.graph.datasets()))
    return Page("depends", answer=answer, names=names[:_MOST_SUGGESTED])


def coverage(view: View, given: Given) -> Page | Download:
    gaps = view.gaps()
    if given.get("format") == "csv":
        header = ["namespace", "name", "column", "snapshot", "task", "cause", "reason", "owner", "horizon"]
        unplaced = [[None, None, None, None, gap.task, gap.cause, gap.reason, None, None] for gap in gaps.unplaced]
        return _sheet("gaps", header, [*map(_gap_row, gaps.gaps), *unplaced])
    perimeters = [(p, view.coverage(p.id) if p.denominator else None) for p in search.latest_perimeters(view.graph)]
    perimeters.sort(key=lambda pair: pair[1] is None)
    return Page("coverage", perimeters=perimeters, gaps=_part(gaps.gaps, given), unplaced=gaps.unplaced)


def _gap_row(gap: Gap) -> list[object]:
    registered = [getattr(gap, "owner", None), getattr(gap, "horizon", None)]
    return [gap.at.namespace, gap.at.name, gap.at.column, gap.at.snapshot, None, gap.cause, gap.reason, *registered]


def _validation(view: View) -> Validation:
    """Validating reads the whole graph, so the outcome is kept until the store has another commit."""
    commit = view.head, view.moment
    if (validation := _validated.get(commit)) is None:
        validation = view.validate(compact=True)
        _validated.clear()
        _validated[commit] = validation
    return validation


def findings(view: View, given: Given) -> Page | Download:
    validation, refused = _validation(view), view.refused().events
    set_aside = [found for _, found in set_aside_input(view.session.log)]
    if given.get("format") == "csv":
        rows = [("stored", found, found.label or found.focus) for found in validation.findings]
        rows += [("refused", found, event.id) for event in refused for found in event.findings]
        rows += [
            ("set-aside", found, ":".join(map(str, filter(None, [found.source, found.line])))) for found in set_aside
        ]
        lines = ((where, found.severity, found.rule, found.message, about) for where, found, about in rows)
        return _sheet("findings", ["where", "severity", "rule", "message", "about"], lines)
    groups: dict[tuple[str, str, str], list[Finding]] = defaultdict(list)
    for found in validation.findings:
        groups[found.severity, found.rule, found.message].append(found)
    parts = {"events": _part(refused, given), "set_aside": _part(set_aside, {})}
    return Page("findings", validation=validation, groups=sorted(groups.items()), **parts)


def dossier(view: View, given: Given) -> Download:
    compiled = compile_dossier(view, **parameters.read(given, ("name",), ("namespace", "snapshot", "at")))
    return Download("dossier.html", lambda: to_html(compiled))


PAGES: dict[str, Callable[[View, Given], Page | Download]] = {
    "/": home,
    "/search": find,
    "/lineage": lineage,
    "/edge": edge,
    "/runs": runs,
    "/run": run,
    "/depends": depends,
    "/coverage": coverage,
    "/findings": findings,
    "/dossier": dossier,
}
