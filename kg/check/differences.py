"""How two versions differ, model by model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from kg.check.breaks import Breaks, folded
from kg.check.columns import ColumnChanges
from kg.check.results import Doubt, Kind
from kg.check.statements import Logic, logic_of, names_in
from kg.check.version import Model, Version, upstream_first
from kg.model.references import DatasetReference
from kg.questions.answers import Ref
from kg.questions.walk.hops import Place
from kg.sql.dialects import Case, dialect_named

_BY_CODE, _BY_STAR = "the new code {} it", "a star takes it from an input that {} it"


class Difference(NamedTuple):
    kind: Kind
    place: Place
    reason: str
    inherited: bool = False


class Differences:
    def __init__(self, base: Version, head: Version) -> None:
        self._base, self._head, self._columns = base, head, ColumnChanges(base, head)
        self._breaks = Breaks(base, head, self._columns)
        self.breaks, self.doubts = self._breaks.found, self._breaks.doubts
        self.found: list[Difference] = []
        self.heirs: dict[Place, list[Place]] = defaultdict(list)
        """By the folded place that is dropped, the columns that a star loses with it."""
        for dataset in base.models.keys() - head.models.keys():
            self.found.append(Difference(Kind.DATASET_DROPPED, Place(dataset), "nothing builds it any more"))
            self._breaks.of_drop(dataset)
        for source in sorted(head.readers.keys() - head.models.keys() - base.models.keys(), key=str):
            if (before := base.columns(source)) and (after := head.columns(source)):
                self._note_columns(source, before, after, "the new catalog {} it")
        for dataset in upstream_first(head.models, sorted(head.models, key=str), set()):
            self._compare(base.models.get(dataset), head.models[dataset])
        self._breaks.of_dependants()
        known = {folded(difference.place) for difference in self.found}
        revealed = (place for place in self._breaks.revealed if place not in known)
        self.found += (Difference(Kind.COLUMN_DROPPED, place, _BY_CODE.format("drops")) for place in revealed)

    def _doubt(self, model: Model, reason: str) -> None:
        self.doubts.append(Doubt(Ref.of(model.dataset.at()), reason))

    def _logic(self, version: Version, model: Model, blanks: str | None) -> Logic:
        return logic_of(model, partial(self._columns.table, version), blanks or "")

    def _compare(self, old: Model | None, new: Model) -> None:
        place, is_like, columns = Place(new.dataset), new.is_like(old), self._columns
        if old and is_like and old.template != new.template:
            self._doubt(new, "its template or config changed, and its compiled SQL does not show how")
        if is_like and columns.changed.isdisjoint(new.parents):
            return
        after = self._logic(self._head, new, new.literals)
        if old is None:
            self.found.append(Difference(Kind.DATASET_ADDED, place, "it is new"))
            self._breaks.of_model(new, None, after)
            return
        first = len(self.found)
        for name in (name for name in new.settings if new.settings[name] != old.settings.get(name)):
            self.found.append(Difference(Kind.LOGIC_CHANGED, place, f"its {name} changed"))
        if not (old.code and new.code):
            self._compare_unseen(old, new)
            self._breaks.of_model(new, None, after)
            return
        blanks = new.literals if old.digest == new.digest else old.literals
        before = self._logic(self._base, old, blanks)
        self._compare_columns(new, before, after, inherited=is_like)
        # One of a table's statements may name a column that another has just dropped.
        again = len(new.code) + len(new.helpers) > 1 and columns.lost[new.dataset] and not new.may_be_altered
        is_broken = self._breaks.of_model(new, before, self._logic(self._head, new, "") if again else after)
        is_stale = any(new.looks_up(name) for name, _ in after.faults.dropped)
        if not (is_like and (is_broken or is_stale)) and not self._is_other_branch(old, new):
            self.found += _changed_logic(self._head, new, before, after, is_like, blanks != new.literals)
        if self.breaks.get(place) and not any(found.place == place for found in self.found[first:]):
            self.found.append(Difference(Kind.LOGIC_CHANGED, place, "its SQL no longer fits its inputs", is_like))

    def _is_other_branch(self, old: Model, new: Model) -> bool:
        """An incremental model compiles to other SQL where its table exists."""
        if not new.is_incremental:
            return False
        reads_itself = old.dataset in old.parents, new.dataset in new.parents
        if old.template != new.template and not all(reads_itself):
            self._doubt(new, "it was not compiled as an incremental build in both versions, so that branch is unseen")
        before, after = (new.branch_words & names_in(model.code, model.dialect) for model in (old, new))
        return old.template == new.template and (reads_itself[0] != reads_itself[1] or before != after)

    def _compare_unseen(self, old: Model, new: Model) -> None:
        why, is_edited = new.unseen or old.unseen, old.template != new.template
        if is_edited:
            self.found.append(Difference(Kind.LOGIC_CHANGED, Place(new.dataset), "its file changed"))
        before, after = self._base.columns(old.dataset), self._head.columns(new.dataset)
        if before and after:
            self._note_columns(new.dataset, before, after, _BY_CODE)
        # A catalog that shows no difference may be of a table that was not built again.
        if is_edited and not (before and after and (new.has_header or new.dataset in self._columns.changed)):
            self._doubt(new, f"{why}, so a column that it drops or adds is not seen")
        for parent in sorted(new.parents if not new.code else (), key=str):
            if lost := self._columns.lost[parent]:
                self._doubt(new, f"{why}, so whether it needs {', '.join(lost)} of {parent.name} is not known")

    def _compare_columns(self, new: Model, before: Logic, after: Logic, *, inherited: bool) -> None:
        dataset, columns = new.dataset, self._columns
        old_names, new_names = self._base.columns(dataset), self._head.columns(dataset)
        exact = dialect_named(new.dialect).columns in (Case.LOWER, Case.UPPER)
        if old_names is None or new_names is None:
            columns.changed.update([dataset] if old_names != new_names or before.rests != after.rests else ())
            if before.rests != after.rests or not (before.is_read and after.is_read):
                self._doubt(new, "its columns are not all known, so one that it drops or adds may be missed")
            (old_names, new_names), exact = _named_columns(before, after), False
        looked_up = {name: table for name, table in sorted(after.faults.dropped) if new.looks_up(name)}
        gone = {name for name in looked_up if all(columns.lacks(parent, name) for parent in new.parents - {dataset})}
        new_names = tuple(name for name in new_names if name.casefold() not in gone)
        self._note_columns(dataset, old_names, new_names, _BY_STAR if inherited else _BY_CODE, exact=exact)
        for name, table in (*after.passes_on, *looked_up.items()):
            for lost in (lost for lost in columns.lost[dataset] if lost.casefold() == name):
                self.heirs[Place(columns.dataset(table) or dataset, name)].append(Place(dataset, lost))
        if new.template_words is not None and any(columns.gained[parent] for parent in new.parents - {dataset}):
            self._doubt(new, "a macro lists its columns from the warehouse, so it may get those that its inputs gain")
        if new.keeps_columns and (columns.lost[dataset] or columns.gained[dataset]):
            fails = ", and its next build fails without one" if columns.lost[dataset] else ""
            self._doubt(new, f"it is incremental: its table gets the new columns only with a full refresh{fails}")

    def _note_columns(
        self, dataset: DatasetReference, before: Sequence[str], after: Sequence[str], how: str, *, exact: bool = False
    ) -> None:
        columns = self._columns
        columns.note(dataset, before, after, exact=exact)
        for kind, names, verb in (
            (Kind.COLUMN_DROPPED, [*columns.lost[dataset], *(old for old, _ in columns.respelled[dataset])], "drops"),
            (Kind.COLUMN_ADDED, [*columns.gained[dataset], *(new for _, new in columns.respelled[dataset])], "adds"),
        ):
            self.found += (Difference(kind, Place(dataset, name), how.format(verb), how == _BY_STAR) for name in names)


def _named_columns(before: Logic, after: Logic) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Where a star cannot be expanded: the columns that each of two queries is shown to have, if the other's is too."""
    if not (before.is_read and after.is_read):
        return (), ()
    passed_on = {name for name, _ in after.passes_on} | (after.left_out - before.left_out if before.is_open else set())
    let_in = before.left_out - after.left_out if after.is_open and before.shows == after.shows else set()

    def shown(own: Logic, other: Logic, sure: set[str]) -> tuple[str, ...]:
        """The other's star may bring a column that this one names, unless this one has the same star beside it."""
        may_hide = other.is_open and not (own.is_open and own.shows == other.shows)
        named = (name for name in own.columns if not may_hide or name in other.columns or name in sure)
        return (*named, *sorted(sure - {*own.columns, *other.columns}))

    return shown(before, after, passed_on), shown(after, before, let_in)


def _changed_logic(
    head: Version, new: Model, before: Logic, after: Logic, inherited: bool, literals_differ: bool
) -> Iterator[Difference]:
    doubt = ", or a literal did: the store keeps none, and --base tells which" if literals_differ else ""
    if (before.rows, before.rests) != (after.rows, after.rests):
        what = "what decides its rows changed" if before.rows != after.rows else "what its star selects changed"
        what = "its statements changed" if after.as_text or before.as_text else what
        yield Difference(Kind.LOGIC_CHANGED, Place(new.dataset), what + doubt, inherited)
    spelled = {name.casefold(): name for name in head.columns(new.dataset) or ()}
    for name, values in after.columns.items():
        if name in before.columns and before.columns[name] != values:
            place = Place(new.dataset, spelled.get(name, name))
            yield Difference(Kind.LOGIC_CHANGED, place, f"how it is worked out changed{doubt}", inherited)
