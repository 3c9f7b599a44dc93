"""Finds what the questions take by name. Each word of the text must fit, in any order and any case."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from kg.index import querylib
from kg.model.grouping import grouped
from kg.model.references import DatasetReference, Endpoint
from kg.model.runs import Run
from kg.questions.answers import Ref
from kg.questions.datasets import describe
from kg.questions.exposures import all_exposures
from kg.questions.gap_finder import current_perimeters
from kg.questions.graph import FEW, Graph
from kg.questions.owners import owners_now
from kg.questions.recent import ListedRun, latest_runs, recent_runs
from kg.questions.runs import summaries
from kg.questions.tags import standing_tags
from kg.rdf.encoding import property_term
from kg.rdf.terms import literal
from kg.web.pages.datasets import home
from kg.web.pages.replies import Download, Given, Page, Part, paged
from kg.web.pages.runs import latest_first, whole
from kg.web.view import View
from kg.workspace.documentation import Documentation

_ROWS = 25
_WORDS_OF_AN_ID = 20
# Answers join names with these, as in "R1 of balance", and people paste the whole.
_JOINING = ("of", "in", "->", "→")


def search(view: View, given: Given) -> Page | Download:
    graph, typed = view.graph, given.get("q", "").casefold().split()
    if not (words := [word for word in typed if word not in _JOINING] or typed):
        return home(view, given)

    def part(key: str, rows: Sequence[object]) -> Part:
        return paged(rows, given, key, _ROWS)

    matching, all_runs = _runs(graph, words, given["q"].split(), all_runs="all_runs" in given)
    datasets, runs = part("page", _datasets(graph, words)), part("runs", matching)
    documented = view.documentation()
    known = all_exposures(graph, documented.exposures)
    exposures = [e for e in known if _fits(words, e.name, e.kind or "", e.description or "", *e.owners)]
    columns = part("columns", _with_described(_columns(graph, words), documented, words))
    return Page(
        "search",
        datasets=datasets._replace(rows=describe(graph, list(datasets.rows))),
        columns=columns._replace(rows=[(ref, _as_known(graph, ref), documented.of(ref)) for ref in columns.rows]),
        exposures=part("exposures", exposures),
        tags=part("tags", [(tag, places) for tag, places in standing_tags(graph).items() if _fits(words, tag)]),
        perimeters=part("perimeters", [p for p in current_perimeters(graph) if _fits(words, p.id)]),
        all_runs=all_runs,
        runs=runs._replace(rows=summaries(graph, whole(graph, runs.rows))),
    )


def _fits(words: list[str], *texts: str) -> bool:
    text = "\n".join(texts).casefold()
    return all(word in text for word in words)


def _datasets(graph: Graph, words: list[str]) -> list[DatasetReference]:
    """Those that are called so come first, and those that are only described or owned so last."""
    names: dict[DatasetReference, list[str]] = defaultdict(list)
    for dataset in graph.datasets():
        names[graph.preferred(dataset)].append(f"{dataset.namespace}/{dataset.name}")
    owners = owners_now(graph, names)
    found = set(names)
    for word in dict.fromkeys(words):
        named = {dataset for dataset in found if _fits([word], *names[dataset], *owners.get(dataset, ()))}
        found &= named if named == found else named | graph.mentioning(word).keys()

    def rank(dataset: DatasetReference) -> tuple[object, ...]:
        is_exact = f".{dataset.name.casefold()}".endswith(f".{' '.join(words)}")
        return not is_exact, not _fits(words, dataset.name), dataset.name, dataset.namespace

    return sorted(found, key=rank)


def _columns(graph: Graph, words: list[str]) -> list[Ref]:
    """One word at least is in the column's own name. The others, and text before a dot, may be in the table's."""
    own = {word.rpartition(".")[2] for word in words}
    names = {row["column"].value for row in graph.rows("column-names")}
    fitting = [literal(name) for name in sorted(names) if any(part in name.casefold() for part in own)]
    rows = querylib.select_terms(
        graph.store, "answers/referrers", value=fitting, property=[property_term("field_name")]
    )
    ends = graph.records.load(Endpoint, sorted({row["record"].value for row in rows}))
    found = {Ref.of(graph.preferred(end.dataset).at(column=end.field_name)) for end in ends}
    return sorted(
        (ref for ref in found if _fits(words, str(ref))),
        key=lambda ref: ((ref.column or "").casefold() not in own, ref.order),
    )


def _with_described(named: list[Ref], documented: Documentation, words: list[str]) -> list[Ref]:
    """Those that are only described so come last. One word at least is in the description."""
    listed = {(ref.namespace, str(ref).casefold()) for ref in named}
    described = (
        ref
        for ref, text in documented.columns.items()
        if any(_fits([word], text) for word in words) and _fits(words, str(ref), text)
    )
    others = (ref for ref in described if (ref.namespace, str(ref).casefold()) not in listed)
    return [*named, *sorted(others, key=lambda ref: ref.order)]


def _as_known(graph: Graph, ref: Ref) -> Ref | None:
    """A project's YAML may spell a column in another case than the warehouse, or name one that is gone."""
    known = graph.columns(DatasetReference(ref.namespace, ref.name))
    alike = [name for name in known if name.casefold() == str(ref.column).casefold()]
    return ref if ref.column in known else replace(ref, column=alike[0]) if alike else None


def _possible_ids(typed: list[str]) -> set[str]:
    """An id may have spaces, and be followed by its pipeline. Tools print one UUID in either case."""
    openings = accumulate(typed[:_WORDS_OF_AN_ID], lambda text, word: f"{text} {word}")
    return {spelt for text in (*typed, *openings, " ".join(typed)) for spelt in (text, text.lower(), text.upper())}


def _runs(graph: Graph, words: list[str], typed: list[str], *, all_runs: bool) -> tuple[list[ListedRun], bool]:
    """With whether all were searched. Else those were that are among a pipeline's latest, or have a typed id."""
    latest = None if all_runs or not graph.has_more(Run, than=FEW) else recent_runs(graph, _possible_ids(typed))
    runs = latest_runs(graph) if latest is None else latest
    rows = graph.rows("properties", record=[run.iri for run in runs], property=[property_term("external_id")[1:-1]])
    other_ids = grouped(rows, lambda row: row["record"].value)
    found = (r for r in runs if _fits(words, r.id, r.pipeline, *(row["value"].value for row in other_ids[r.iri])))
    return latest_first(found), latest is None
