"""The list of datasets, a table's writes, and the exposures that use them."""

from collections import Counter

from kg.model.grouping import grouped, reachable
from kg.questions.answers import Ref
from kg.questions.checks import failed_checks_on
from kg.questions.datasets import Dataset, describe
from kg.questions.exposures import UsedBy, all_exposures
from kg.questions.graph import Graph, near, not_found
from kg.questions.logs.listing import shown, watched
from kg.questions.logs.unjoined import Logs
from kg.questions.logs.upstream import feeders, reaching
from kg.questions.walk.hops import Place
from kg.questions.walk.order import NOW
from kg.web import parameters
from kg.web.pages.replies import Download, Given, Page, paged, sheet, wants_sheet
from kg.web.view import View


def subject(graph: Graph, given: Given) -> Dataset:
    """The dataset that a page is about."""
    [found] = describe(graph, [graph.dataset(**parameters.read(given, ("name",), ("namespace",)))])
    return found


def home(view: View, given: Given) -> Page | Download:
    found = view.datasets().datasets
    chosen = [dataset for dataset in found if given.get("upstream") in (None, dataset.observation)]
    if wants_sheet(given):
        rows = ((d.namespace, d.name, d.observation, ", ".join(d.owners)) for d in chosen)
        return sheet(given, "datasets", ["namespace", "name", "upstream", "owners"], rows)
    tally = Counter(dataset.observation for dataset in found)
    return Page("home", datasets=paged(chosen, given), tally=tally)


def writes(view: View, given: Given) -> Page | Download:
    graph, dataset = view.graph, subject(view.graph, given)
    answer = view.writes(**parameters.read(given, ("name",), ("namespace",)))
    place = graph.dataset(dataset.name, dataset.namespace)
    logs = graph.shared(Logs)
    logged = logs.weighed(row["write"].value for row in graph.rows("unjoined-writes", dataset=graph.by_iri([place])))
    by_maker = grouped(logged, lambda each: each.activity.id)
    if wants_sheet(given):
        rows = [(w.at, str(w.effect), w.certain, w.target.snapshot, w.produced_by) for w in answer.writes]
        rows += [(w.at, "may-have-written", False, w.target.snapshot, w.produced_by) for w in answer.possible]
        lines = ((*row, by.task or by.id, by.run) for *row, by in rows)
        return sheet(given, f"{dataset.name}-writes", ["at", "effect", "certain", "snapshot", "by", "run"], lines)
    part = paged(answer.writes[::-1], given)
    return Page(
        "writes",
        dataset=dataset,
        writes=part,
        possible=paged(answer.possible[::-1], given, "failed"),
        unexplained=sum(each.is_unexplained for each in logged),
        logged={w.produced_by.id: shown(graph, by_maker[w.produced_by.id]) for w in part.rows},
        watched=watched(graph, [place]),
        assumptions=answer.assumptions,
    )


def exposures(view: View, given: Given) -> Page | Download:
    found = all_exposures(view.graph, view.documentation().exposures)
    if wants_sheet(given):
        uses = ((e, use) for e in found for use in [(ref.namespace, ref.name) for ref in e.through] or [("", "")])
        rows = ((e.name, e.kind, ", ".join(e.owners), *use) for e, use in uses)
        return sheet(given, "exposures", ["exposure", "kind", "owners", "namespace", "uses"], rows)
    return Page("exposures", exposures=paged(found, given))


def exposure(view: View, given: Given) -> Page:
    """Two projects can each have an exposure of one name, and then the page shows both."""
    graph, name = view.graph, parameters.read(given, ("name",))["name"]
    known = all_exposures(graph, view.documentation().exposures)
    if not (named := [found for found in known if found.name == name]):
        raise not_found(f"no exposure is named {name!r}", near(name, (found.name for found in known)), "")

    def with_its_data(found: UsedBy) -> tuple[object, ...]:
        used = [graph.dataset(ref.name, ref.namespace) for ref in found.through]
        logged = shown(graph, reaching(graph, [(Place(dataset), NOW) for dataset in used]))
        above = reachable(used, lambda datasets: feeders(graph, datasets))
        failed = failed_checks_on(graph, [Ref.of(dataset.at()) for dataset in above], None)
        return found, describe(graph, used), [write for write in logged if not write.explained], failed

    return Page("exposure", name=name, exposures=list(map(with_its_data, named)))
