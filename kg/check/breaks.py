"""What would fail in the new version, and because of which change."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from kg.check.columns import ColumnChanges
from kg.check.logic import Faults, Relation, table_relation
from kg.check.results import Break, Doubt
from kg.check.statements import Logic, logic_of, names_in, read
from kg.check.version import Dependant, Model, Version, upstream_first
from kg.model.references import DatasetReference
from kg.questions.answers import Ref
from kg.questions.walk.hops import Place

_UNEVEN = "its set operation or INSERT now has the wrong number of columns"


def folded(place: Place) -> Place:
    return place._replace(column=place.column and place.column.casefold())


class Breaks:
    def __init__(self, base: Version, head: Version, columns: ColumnChanges) -> None:
        self._base, self._head, self._columns = base, head, columns
        self.found: dict[Place, dict[Break, DatasetReference | None]] = defaultdict(dict)
        """By the folded place that changes, each with the model that fails. A test is no model."""
        self.doubts: list[Doubt] = []
        self.revealed: dict[Place, None] = {}
        """Dropped columns that only their readers show: those of an ephemeral model, or of a star not expanded."""
        self._firm: dict[DatasetReference, bool] = {}
        self._judged: set[DatasetReference] = set()

    def _add(self, cause: Place, model: Model, reason: str) -> None:
        self.found[folded(cause)][Break(Ref.of(model.dataset.at()), reason, model.file)] = model.dataset

    def of_drop(self, dataset: DatasetReference) -> None:
        for reader in self._head.readers[dataset]:
            self._add(Place(dataset), self._head.models[reader], f"it reads {dataset.name}")

    def of_model(self, new: Model, before: Logic | None, after: Logic) -> bool:
        """Whether the model fails."""
        earlier = before.faults if before else Faults()
        causes = [*self._dropped_names(new, after), *self._reshaped_inputs(new, earlier, after.faults)]
        causes += self._missing_names(new, before, after, explained=bool(causes))
        for cause, reason in causes:
            self._add(cause, new, reason)
        return bool(causes)

    def _dropped_names(self, new: Model, after: Logic) -> Iterator[tuple[Place, str]]:
        columns, parents = self._columns, sorted(new.parents - {new.dataset}, key=str)
        named = {Place(columns.dataset(table) or new.dataset, name) for name, table in after.faults.dropped}
        named |= {Place(p, name) for p in parents for name in columns.lost[p] if name.casefold() in after.unread_names}
        for parent in (parent for parent in parents if columns.respelled[parent]):
            exact = names_in(new.code, new.dialect, exact=True)
            named |= {Place(parent, old) for old, now in columns.respelled[parent] if old in exact and now not in exact}
        for place in sorted(named, key=str):
            if not new.looks_up(place.column or ""):
                yield place, f"it names {place.column} of {place.dataset.name}"
        unseen = new.branch_words - names_in(new.code, new.dialect) if new.branch_words else frozenset()
        for place in (Place(p, name) for p in parents for name in columns.lost[p] if name.casefold() in unseen):
            said = f"its incremental branch names {place.column}"
            if len(parents) == 1:
                yield place, f"{said} of {place.dataset.name}"
            elif all(columns.lacks(parent, str(place.column)) for parent in parents):
                yield place, f"{said}, which none of its inputs has any more"
            else:
                self.doubts.append(Doubt(Ref.of(new.dataset.at()), f"{said}, which {place.dataset.name} loses"))

    def _reshaped_inputs(self, new: Model, earlier: Faults, faults: Faults) -> Iterator[tuple[Place, str]]:
        ambiguous, is_uneven = faults.ambiguous - earlier.ambiguous, faults.uneven and not earlier.uneven
        for dataset in sorted({*new.parents, *([new.dataset] if len(new.code) > 1 else [])}, key=str):
            for name in (*self._columns.lost[dataset], *self._columns.gained[dataset]):
                if name.casefold() in ambiguous:
                    yield Place(dataset, name), f"it names {name}, which two of its inputs now have"
                elif is_uneven:
                    yield Place(dataset, name), _UNEVEN

    def _missing_names(
        self, new: Model, before: Logic | None, after: Logic, *, explained: bool
    ) -> Iterator[tuple[Place, str]]:
        """A catalog may be out of date. So a fault is certain only if it shows in what the project's own code says."""
        earlier, faults, own = before.faults if before else Faults(), after.faults, Place(new.dataset)
        missing = faults.missing.keys() - earlier.missing.keys() - {name for name, _ in faults.dropped}
        ambiguous = set() if explained else faults.ambiguous - earlier.ambiguous
        is_uneven = not explained and faults.uneven and not earlier.uneven
        if not (missing or ambiguous or is_uneven):
            return
        certain, old = self._certain_faults(new), self._base.models.get(new.dataset)
        named = names_in(old.code, old.dialect) if old else frozenset()
        for name in sorted(missing):
            if name not in certain.missing or new.looks_up(name):
                self._doubt(new, f"it names {name}, which none of its inputs is known to have")
            elif name in named and (loser := self._loser(certain.missing[name])):
                self.revealed[Place(loser, name)] = None
                yield Place(loser, name), f"it names {name} of {loser.name}"
            else:
                yield own, f"it names {name}, which none of its inputs has"
        yield from ((own, f"it names {name}, which two of its inputs have") for name in sorted(ambiguous))
        if is_uneven and certain.uneven:
            yield own, _UNEVEN
        elif is_uneven:
            self._doubt(new, "by the catalog, its set operation or INSERT has the wrong number of columns")

    def _doubt(self, model: Model, reason: str) -> None:
        self.doubts.append(Doubt(Ref.of(model.dataset.at()), reason))

    def _loser(self, tables: frozenset[str]) -> DatasetReference | None:
        """Which of the tables that lack a column may have had it, though no comparison could show that."""
        base, head = self._base, self._head
        for table in sorted(tables):
            if table in head.inlined:
                return head.inlined[table].dataset
            found = self._columns.dataset(table)
            if found and found in base.models and found in head.models and base.columns(found) is None:
                model = head.models[found]
                # An unedited model only passes on what a star of its own finds.
                above = logic_of(model, partial(self._columns.table, head), "").shows
                return (model.is_like(base.models[found]) and self._loser(frozenset(above - {table}))) or found
        return None

    def _certain_faults(self, model: Model) -> Faults:
        models = self._head.models
        for dataset in upstream_first(models, sorted(model.parents - {model.dataset}, key=str), self._judged):
            self._firm[dataset] = models[dataset].has_header or self._spells_out(models[dataset])
        return logic_of(model, self._firm_table, "").faults

    def _spells_out(self, model: Model) -> bool:
        logic = logic_of(model, self._firm_table, "")
        return bool(logic.columns) and not (logic.is_open or model.template_words or model.may_be_altered)

    def _firm_table(self, parts: Sequence[str]) -> Relation:
        dataset = self._head.table(parts)
        if dataset and self._firm.get(dataset):
            return self._columns.table(self._head, parts)
        return table_relation(dataset.name if dataset else ".".join(parts), None)

    def of_dependants(self) -> None:
        columns, head = self._columns, self._head
        gone = self._base.models.keys() - head.models.keys()
        changed = {d for d in (*columns.lost, *columns.respelled) if columns.lost[d] or columns.respelled[d]} | gone
        if not (changed or head.inlined or any(columns.gained.values())):
            return
        tables = {dataset.name.rpartition(".")[2].casefold() for dataset in changed} | head.inlined.keys()
        for dependant in head.dependants():
            text = " ".join(dependant.code).casefold()
            causes = [*self._listed(dependant)]
            causes += self._queried(dependant, changed, gone) if any(table in text for table in tables) else ()
            for cause, what in causes:
                at, reason = dependant.model and Place(dependant.model), f"{dependant.label} {what}"
                if dependant.is_certain:
                    self.found[folded(cause)][Break(Ref.of((at or cause).at()), reason, dependant.file)] = (
                        dependant.model
                    )
                else:
                    self.doubts.append(Doubt(Ref.of(cause.at()), f"{reason}, and may fail"))

    def _listed(self, dependant: Dependant) -> Iterator[tuple[Place, str]]:
        if dataset := dependant.about:
            lost, gained = self._columns.lost[dataset], self._columns.gained[dataset] if dependant.lists_all else ()
            yield from ((Place(dataset, n), f"names {n.casefold()}") for n in lost if n.casefold() in dependant.names)
            yield from ((Place(dataset, n), f"lacks {n}") for n in gained if n.casefold() not in dependant.names)

    def _queried(
        self, dependant: Dependant, changed: set[DatasetReference], gone: set[DatasetReference]
    ) -> Iterator[tuple[Place, str]]:
        columns = self._columns
        logic = read(dependant.code, (), dependant.dialect, partial(columns.table, self._head), "")
        for name, table in sorted(logic.faults.dropped):
            yield from [(Place(found, name), f"names {name}")] if (found := columns.dataset(table)) else ()
        for name, tables in logic.faults.missing.items():
            if loser := self._loser(tables):
                self.revealed[Place(loser, name)] = None
                yield Place(loser, name), f"names {name}"
        mentioned = {self._head.table(chain) or self._base.table(chain) for chain in logic.unread_chains}
        queried = set(map(columns.dataset, logic.tables))
        for dataset in sorted(changed, key=str):
            is_mentioned = dataset in mentioned
            if dataset in gone and (is_mentioned or dataset in queried):
                yield Place(dataset), f"reads {dataset.name}"
            for name in (name.casefold() for name in columns.lost[dataset]):
                yield from (
                    [(Place(dataset, name), f"names {name}")] if is_mentioned and name in logic.unread_names else ()
                )
            if dataset in queried and columns.respelled[dataset]:
                exact = names_in(dependant.code, dependant.dialect, exact=True)
                stale = (old for old, now in columns.respelled[dataset] if old in exact and now not in exact)
                yield from ((Place(dataset, old), f"names {old}") for old in stale)
