"""How two versions differ, model by model, and which models those differences would make fail."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from kg.check.logic import Relation, table_relation
from kg.check.results import Break, Doubt, Kind
from kg.check.statements import Logic, logic_of
from kg.check.version import Model, Version, upstream_first
from kg.model.references import DatasetReference
from kg.questions.answers import Ref
from kg.questions.walk.hops import Place


class Difference(NamedTuple):
    kind: Kind
    place: Place
    reason: str
    inherited: bool = False


def folded(place: Place) -> Place:
    return place._replace(column=place.column and place.column.casefold())


class Differences:
    def __init__(self, base: Version, head: Version) -> None:
        self._base, self._head = base, head
        self.found: list[Difference] = []
        self.doubts: list[Doubt] = []
        self.breaks: dict[Place, dict[Break, DatasetReference | None]] = defaultdict(dict)
        """By the folded place that is dropped or added, each with the model that fails. A test is no model."""
        self.heirs: dict[Place, list[Place]] = defaultdict(list)
        """By the folded place that is dropped, the columns that a star loses with it."""
        self._lost: dict[DatasetReference, list[str]] = defaultdict(list)
        self._gained: dict[DatasetReference, list[str]] = defaultdict(list)
        self._reshaped: set[DatasetReference] = set()
        for dataset in base.models.keys() - head.models.keys():
            self._drop(dataset)
        for dataset in upstream_first(head.models, sorted(head.models, key=str), set()):
            self._compare(base.models.get(dataset), head.models[dataset])
        for test in head.tests:
            if test.column.casefold() in map(str.casefold, self._lost[test.dataset]):
                place, reason = Place(test.dataset, test.column), f"the test {test.name} names {test.column}"
                self.breaks[folded(place)][Break(Ref.of(place.at()), reason, test.file)] = None

    def _drop(self, dataset: DatasetReference) -> None:
        self.found.append(Difference(Kind.DATASET_DROPPED, Place(dataset), "nothing builds it any more"))
        for reader in self._head.readers[dataset]:
            self._break(Place(dataset), self._head.models[reader], f"it reads {dataset.name}")

    def _break(self, cause: Place, model: Model, reason: str) -> None:
        self.breaks[folded(cause)][Break(Ref.of(model.dataset.at()), reason, model.file)] = model.dataset

    def _doubt(self, model: Model, reason: str) -> None:
        self.doubts.append(Doubt(Ref.of(model.dataset.at()), reason))

    def _compare(self, old: Model | None, new: Model) -> None:
        place, is_like = Place(new.dataset), new.is_like(old)
        if old and is_like and old.template != new.template:
            self._doubt(new, "its template or config changed, and its compiled SQL does not show how")
        if is_like and self._reshaped.isdisjoint(new.parents):
            return
        after = logic_of(new, partial(self._table, self._head), new.literals or "")
        if old is None:
            self.found.append(Difference(Kind.DATASET_ADDED, place, "it is new"))
            self._find_faults(None, new, after)
            return
        for name in (name for name in new.settings if new.settings[name] != old.settings.get(name)):
            self.found.append(Difference(Kind.LOGIC_CHANGED, place, f"its {name} changed"))
        if not (old.code and new.code):
            self._compare_unseen(old, new)
            return
        blanks = new.literals if old.digest == new.digest else old.literals
        before = logic_of(old, partial(self._table, self._base), blanks or "")
        is_broken = self._find_faults(before, new, after)
        self._compare_columns(new, before, after, inherited=is_like)
        if not (is_broken and is_like) and not self._is_other_branch(old, new):
            self.found += _changed_logic(self._head, new, before, after, is_like, blanks != new.literals)

    def _table(self, version: Version, parts: Sequence[str]) -> Relation:
        if (dataset := version.table(parts)) is None:
            return table_relation(".".join(parts).casefold(), None)
        lost = self._lost[dataset] if version is self._head else ()
        return table_relation(dataset.name, version.columns(dataset), lost)

    def _is_other_branch(self, old: Model, new: Model) -> bool:
        """An incremental model compiles to other SQL where its table exists."""
        if not new.is_incremental:
            return False
        reads_itself = old.dataset in old.parents, new.dataset in new.parents
        if old.template != new.template and not all(reads_itself):
            self._doubt(new, "it was not compiled as an incremental build in both versions, so that branch is unseen")
        return old.template == new.template and reads_itself[0] != reads_itself[1]

    def _compare_unseen(self, old: Model, new: Model) -> None:
        why = new.unseen or old.unseen
        if old.template != new.template:
            self.found.append(Difference(Kind.LOGIC_CHANGED, Place(new.dataset), "its file changed"))
        before, after = self._base.columns(old.dataset), self._head.columns(new.dataset)
        if before and after:
            self._note_columns(new, before, after, inherited=False)
        elif old.template != new.template:
            self._doubt(new, f"{why}, so a column that it drops or adds is not seen")
        for parent in sorted(new.parents, key=str):
            if lost := self._lost[parent]:
                self._doubt(new, f"{why}, so whether it needs {', '.join(lost)} of {parent.name} is not known")

    def _compare_columns(self, new: Model, before: Logic, after: Logic, *, inherited: bool) -> None:
        dataset = new.dataset
        old_names, new_names = self._base.columns(dataset), self._head.columns(dataset)
        if old_names is None or new_names is None:
            # Only the columns that the two queries name can be compared.
            passed_on = sorted({name for name, _ in after.passes_on} - {*before.columns, *after.columns})
            old_names, new_names = (*before.columns, *passed_on), tuple(after.columns)
            if before.rows != after.rows:
                self._doubt(new, "its columns are not all known, so one that it drops or adds may be missed")
                if after.is_open:
                    old_names = tuple(name for name in old_names if name in (*after.columns, *passed_on))
        self._note_columns(new, old_names, new_names, inherited=inherited)
        for name, table in after.passes_on:
            for lost in (lost for lost in self._lost[dataset] if lost.casefold() == name):
                self.heirs[Place(self._parent(new, table), name)].append(Place(dataset, lost))

    def _note_columns(self, new: Model, before: Sequence[str], after: Sequence[str], *, inherited: bool) -> None:
        dataset, (had, has) = new.dataset, ([name.casefold() for name in names] for names in (before, after))
        self._lost[dataset] = [name for name in before if name.casefold() not in has]
        self._gained[dataset] = [name for name in after if name.casefold() not in had]
        self._reshaped.update([dataset] if had != has else ())
        how = "a star takes it from an input that {} it" if inherited else "the new code {} it"
        for kind, names, verb in (
            (Kind.COLUMN_DROPPED, self._lost, "drops"),
            (Kind.COLUMN_ADDED, self._gained, "adds"),
        ):
            self.found += (Difference(kind, Place(dataset, n), how.format(verb), inherited) for n in names[dataset])
        if new.keeps_columns and set(had) != set(has):
            self._doubt(new, "it is incremental, and its table gets the new set of columns only with a full refresh")

    def _parent(self, model: Model, name: str) -> DatasetReference:
        return self._head.table(name.split(".")) or model.dataset

    def _find_faults(self, before: Logic | None, new: Model, after: Logic) -> bool:
        faults, parents = after.faults, sorted(new.parents - {new.dataset}, key=str)
        named = {Place(self._parent(new, table), name) for name, table in faults.dropped}
        words = {word for sql in after.as_text for word in re.findall(r"[\w$]+", sql.casefold())}
        named |= {Place(parent, name) for parent in parents for name in self._lost[parent] if name.casefold() in words}
        causes = [(place, f"it names {place.column} of {place.dataset.name}") for place in sorted(named, key=str)]
        ambiguous = faults.ambiguous - (before.faults.ambiguous if before else set())
        is_uneven = faults.uneven and not (before and before.faults.uneven)
        for parent in parents:
            for name in (*self._lost[parent], *self._gained[parent]):
                if name.casefold() in ambiguous:
                    causes.append((Place(parent, name), f"it names {name}, which two of its inputs now have"))
                elif is_uneven:
                    causes.append(
                        (Place(parent, name), "its set operation or INSERT now has the wrong number of columns")
                    )
        for cause, reason in causes:
            self._break(cause, new, reason)
        missing = faults.missing - (before.faults.missing if before else set()) - {name for name, _ in faults.dropped}
        if missing:
            self._doubt(new, f"it names {', '.join(sorted(missing))}, which none of its inputs is known to have")
        return bool(causes)


def _changed_logic(
    head: Version, new: Model, before: Logic, after: Logic, inherited: bool, literals_differ: bool
) -> Iterator[Difference]:
    doubt = ", or a literal did: the store keeps none, and --base tells which" if literals_differ else ""
    if before.rows != after.rows:
        what = "its statements changed" if after.as_text or before.as_text else "what decides its rows changed"
        yield Difference(Kind.LOGIC_CHANGED, Place(new.dataset), what + doubt, inherited)
    spelled = {name.casefold(): name for name in head.columns(new.dataset) or ()}
    for name, values in after.columns.items():
        if name in before.columns and before.columns[name] != values:
            place = Place(new.dataset, spelled.get(name, name))
            yield Difference(Kind.LOGIC_CHANGED, place, f"how it is worked out changed{doubt}", inherited)
