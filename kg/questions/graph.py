"""One consistent view of the index, with what most questions need of it."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

from kg.errors import NotFoundError
from kg.index import querylib, repeats
from kg.index.members import Members
from kg.index.series import Series
from kg.model.assertions import LineageAssertion
from kg.model.codes import DescriptionKind
from kg.model.datasets import Alias, BoundaryNode, CatalogEntry, Description
from kg.model.edgesets import AssertionGroup
from kg.model.grouping import grouped
from kg.model.record import Record
from kg.model.references import DatasetReference, Endpoint
from kg.model.runs import StateReport
from kg.model.writes import Write
from kg.questions.catalog import Words, words_of
from kg.questions.names import Names, lookalike_places
from kg.rdf.encoding import class_term, property_term
from kg.rdf.terms import literal
from kg.sparql.protocol import Queryable, Row

R = TypeVar("R", bound=Record)
T = TypeVar("T")
FEW = 200
"""The LIMIT of the queries `some-*`. With fewer rows than that, they have given all."""


def near(wanted: str, known: Iterable[str], cutoff: float = 0.6) -> list[str]:
    """Up to five names that the user may have meant: first those that contain the text, then those like it."""
    known, folded = sorted(set(known)), wanted.casefold()
    containing = sorted((name for name in known if folded in name.casefold()), key=len) if cutoff < 0.8 else []
    by_folded = {name.casefold(): name for name in known}
    alike = [by_folded[name] for name in difflib.get_close_matches(folded, by_folded, 5, cutoff)]
    return list(dict.fromkeys(containing + alike))[:5]


def not_found(what: str, suggestions: list[str], otherwise: str) -> NotFoundError:
    return NotFoundError(f"{what}. {'Did you mean:' if suggestions else otherwise}", suggestions)


class Graph:
    def __init__(self, store: Queryable, refused_runs: Callable[[], Container[str]] = frozenset) -> None:
        self.store = store
        self.refused_runs = refused_runs
        """Gives the ids of the runs and attempts of which an event was received, and refused."""
        self.records = Members(store)
        self._shared: dict[object, Any] = {}
        self._used: dict[str, bool] = {}
        self._few: dict[type[Record], list[str]] = {}

    def shared(self, make: Callable[["Graph"], T]) -> T:
        """The one helper of a kind for this view, so that all walks share what it has read."""
        if make not in self._shared:
            self._shared[make] = make(self)
        helper: T = self._shared[make]
        return helper

    def close(self) -> None:
        """The helpers refer back to this view. Left to the collector, many views' reads would pile up for one pause."""
        self._shared.clear()

    def rows(self, query: str, /, **iris: Collection[str]) -> Iterator[Row]:
        """The rows of a query in `queries/answers/`, with those for the members of groups."""
        return chain(querylib.select(self.store, f"answers/{query}", **iris), self.records.rows(query, **iris))

    def repeats(self, query: str, owners: Collection[str] | None = None) -> list[repeats.Repeat]:
        """The rows of a query in `queries/repeats/`, summed up."""
        if index := self.records.recent.index_with_lists:
            return index.repeats.read(query, owners)
        return repeats.summed(query, repeats.rows(self.store, query, owners))

    def among(self, link: str, keys: Collection[str]) -> Collection[str]:
        """The keys for a query that starts with a property. If no triple has it, one look spares them all."""
        if link not in self._used:
            self._used[link] = any(True for _ in self.store.select(f"SELECT ?s {{ ?s <{link}> ?o }} LIMIT 1"))
        return keys if self._used[link] else ()

    def having(self, series: Series, datasets: Iterable[DatasetReference]) -> set[DatasetReference]:
        """Those that have a record of a series under any of their names, under the preferred one."""
        names = self.by_iri(datasets)
        return {names[iri] for iri in self.records.recent.having(series, names)}

    def load(self, kind: type[R], query: str, variable: str, /, **iris: Collection[str]) -> list[R]:
        """The records that a query's variable names."""
        return self.records.load(kind, sorted({row[variable].value for row in self.rows(query, **iris)}))

    def all(self, kind: type[R]) -> list[R]:
        found = self.load(kind, "records", "record", **{"class": [class_term(kind)[1:-1]]})
        if kind is LineageAssertion:
            return self._joined(kind, found, self.records.of_groups(group.iri for group in self.all(AssertionGroup)))
        return found

    def linking(self, kind: type[R], field: str, targets: Collection[str], *, alone: bool = False) -> list[R]:
        """The records of a kind whose field links to one of the targets. With `alone`, no other kind is likely to."""
        terms = {"property": [property_term(field)[1:-1]], "class": [class_term(kind)[1:-1]]}
        if alone:
            found = self.load(kind, "referrers", "record", value=targets, property=terms["property"])
        # Of many classes a store has few records, and it is quicker to look at those than at each of many targets.
        elif len(targets) > FEW and len(few := self._some(kind)) < FEW:
            rows = self.rows("properties", record=few, property=terms["property"])
            wanted = set(targets)
            found = self.records.load(kind, sorted({r["record"].value for r in rows if r["value"].value in wanted}))
        else:
            found = self.load(kind, "linking", "record", value=targets, **terms)
        if kind is StateReport and field == "about":
            return self._joined(kind, found, self.records.reports_on(targets))
        return self._joined(kind, found, self.records.linking(field, targets)) if kind is LineageAssertion else found

    def has_more(self, kind: type[Record], *, than: int) -> bool:
        """Whether there are more records of a kind. No more than so many are passed over."""
        return any(True for _ in self.store.select(f"SELECT ?r {{ ?r a {class_term(kind)} }} LIMIT 1 OFFSET {than:d}"))

    def _some(self, kind: type[Record]) -> list[str]:
        if kind not in self._few:
            rows = self.rows("some-records", **{"class": [class_term(kind)[1:-1]]})
            self._few[kind] = [row["record"].value for row in rows]
        return self._few[kind]

    def _joined(self, kind: type[R], *parts: Iterable[Record]) -> list[R]:
        return self.records.load(kind, sorted({record.iri for part in parts for record in part}))

    @cached_property
    def renames(self) -> list[Write]:
        return self.load(Write, "renames", "write")

    @cached_property
    def moves(self) -> dict[tuple[DatasetReference, DatasetReference], set[str]]:
        """The old and the new name of each rename, with its makers."""
        found = defaultdict(set)
        for write in self.renames:
            if write.renamed_from and isinstance(write.affects, DatasetReference):
                found[self.preferred(write.renamed_from), self.preferred(write.affects)].add(str(write.written_by))
        return dict(found)

    @cached_property
    def former_names(self) -> set[DatasetReference]:
        return {old for old, _ in self.moves}

    @cached_property
    def naming(self) -> Names:
        return self._naming()

    def _naming(self, also: Iterable[list[DatasetReference]] = ()) -> Names:
        aliases = self.load(Alias, "aliases", "alias")
        return Names(aliases, lambda: self.renames, lambda iris: self.rows("uses", dataset=iris), also)

    @cached_property
    def lookalike_places(self) -> list[list[DatasetReference]]:
        return lookalike_places(self.datasets())

    def with_lookalikes_joined(self) -> "Graph":
        """A view that takes places that may hold the same files for one dataset. What it finds is only a lead."""
        view = Graph(self.store, self.refused_runs)
        view.records, view.naming = self.records, self._naming(self.lookalike_places)
        return view

    @property
    def aliases(self) -> list[Alias]:
        return self.naming.joining

    def names(self, dataset: DatasetReference) -> list[DatasetReference]:
        return self.naming.of.get(dataset, [dataset])

    def preferred(self, dataset: DatasetReference) -> DatasetReference:
        return self.names(dataset)[0]

    def by_iri(self, datasets: Iterable[DatasetReference]) -> dict[str, DatasetReference]:
        """The IRIs of all the names of these datasets, each with the preferred name."""
        return {name.iri: self.preferred(dataset) for dataset in datasets for name in self.names(dataset)}

    def all_names(self, datasets: Collection[DatasetReference]) -> dict[str, DatasetReference]:
        """By IRI, all that records may call these datasets. A name that also stood for other places is among them."""
        shared = [name for dataset in datasets for name in self.naming.shared_names(dataset)]
        return {name.iri: name for dataset in (*datasets, *shared) for name in self.names(dataset)}

    @cached_property
    def boundaries(self) -> dict[DatasetReference, BoundaryNode]:
        return {self.preferred(node.bounds): node for node in self.load(BoundaryNode, "boundaries", "boundary")}

    def datasets(self, name: str | None = None) -> list[DatasetReference]:
        """Under each of their names."""
        bound = {} if name is None else {"name": [literal(name)]}
        rows = querylib.select_terms(self.store, "answers/datasets", **bound)
        found = {(row["name"].value, row["namespace"].value) for row in rows}
        return [DatasetReference(namespace, name) for name, namespace in sorted(found)]

    def dataset(self, name: str, namespace: str | None = None, *, hint: bool = False) -> DatasetReference:
        """The one dataset with this exact name or alias. As a `hint`, the namespace only settles a doubt."""
        return self.naming.meant(self.name(name, namespace, hint=hint))

    def name(self, name: str, namespace: str | None = None, *, hint: bool = False) -> DatasetReference:
        """The same, as it is called. Such a name may have stood for several places, each in its time."""
        named = self.datasets(name)
        if hint and len(named) == 1:
            namespace = None
        matches = {self.naming.meant(dataset): dataset for dataset in named if namespace in (None, dataset.namespace)}
        if len(matches) == 1:
            return next(iter(matches.values()))
        if named:
            problem = "is in several namespaces" if matches else f"is not in the namespace {namespace!r}"
            choices = [f"--namespace {dataset.namespace}" for dataset in named]
            raise NotFoundError(f"the dataset {name!r} {problem}. Choose one:", choices)
        titled = (d.name for d, words in self.mentioning(name).items() if any(t.value == name for t in words.titles))
        if choices := sorted(titled):
            raise NotFoundError(f"{name!r} is a title, and a dataset is asked for by its name. Did you mean:", choices)
        suggestions = near(name, (dataset.name for dataset in self.datasets()))
        raise not_found(f"no dataset is named {name!r}", suggestions, "`kg datasets` lists them.")

    def columns(self, dataset: DatasetReference) -> list[str]:
        return sorted({row["column"].value for row in self.rows("columns", dataset=self.by_iri([dataset]))})

    def descriptions(self, datasets: Iterable[DatasetReference]) -> dict[DatasetReference, list[Description]]:
        """The descriptions of each dataset that no later one has replaced, under its preferred name."""
        found = self.load(Description, "latest-descriptions", "description", dataset=self.by_iri(datasets))
        return grouped(found, lambda description: self.preferred(description.describes))

    def words(self, datasets: Iterable[DatasetReference]) -> dict[DatasetReference, Words]:
        """The titles, descriptions and the like of each dataset, under its preferred name."""
        wanted = self.by_iri(datasets)
        latest = self.load(CatalogEntry, "latest-descriptions", "description", dataset=wanted)
        entries = grouped(latest, lambda entry: wanted[entry.describes.iri])
        return {dataset: words_of(entries[dataset]) for dataset in wanted.values()}

    def mentioning(self, text: str) -> dict[DatasetReference, Words]:
        """The same, of the datasets whose words have this text in them, whatever its case."""
        folded = text.casefold()
        ever = {row["dataset"].value for row in self.rows("catalog-words") if folded in row["text"].value.casefold()}
        found = self.words(self.records.load(DatasetReference, ever))
        return {d: words for d, words in found.items() if any(folded in said.casefold() for said in words.searched)}

    def check_column(self, dataset: DatasetReference, column: str | None) -> None:
        """A column that nobody mentioned may still exist, unless a producer has listed them all."""
        if column is None or column in (known := self.columns(dataset)):
            return
        if any(column in self.columns(new) for old, new in self.moves if old == dataset):
            return
        listed = any(d.kind is DescriptionKind.COLUMNS for d in self.descriptions([dataset])[dataset])
        suggestions = near(column, known, 0.6 if listed else 0.85)
        if listed or suggestions:
            what = f"no column {column!r} of {dataset.name} is known"
            raise not_found(what, suggestions, f"Known: {', '.join(known[:30])}")

    def check_snapshot(self, dataset: DatasetReference, snapshot: str) -> None:
        if self.records.load(Endpoint, [name.at(snapshot).iri for name in self.names(dataset)]):
            return
        known = sorted(row["snapshot"].value for row in self.rows("snapshots", dataset=self.by_iri([dataset])))
        if snapshot not in known:
            otherwise = f"Known: {', '.join(known[-30:])}" if known else "No evidence pins a version of it."
            raise not_found(f"no snapshot {snapshot!r} of {dataset.name} is known", near(snapshot, known), otherwise)
