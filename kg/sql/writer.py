"""Puts rows into a table: as edges where the table lasts, and into the session where it is temporary."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kg.model.codes import DIRECT_SUBTYPES, Effect, Subtype
from kg.sql.effects import Effects
from kg.sql.extents import REPLACE, Extent
from kg.sql.names import Name, spelled
from kg.sql.relations import Column, Item, Relation, Wildcard
from kg.sql.results import Output, Table, TableChange
from kg.sql.session import Place, Session, Temporary
from kg.sql.values import Value, combined, one_of, unresolved


@dataclass(frozen=True)
class Writer:
    session: Session
    effects: Effects

    def columns(self, place: Place) -> Sequence[str] | None:
        if not place.temporary:
            return self.session.columns(place.table)
        return names_of(self._held(place))

    def spelling(self, place: Place, name: Name) -> str:
        return spelled(name, self.columns(place))

    def note(
        self, place: Place, extent: Extent, columns: tuple[str, ...] | None = None, renamed_from: Table | None = None
    ) -> None:
        """Records what the statement does to the earlier contents, if the table is a lasting one."""
        if not place.temporary:
            extent = extent._replace(certain=extent.certain and not place.doubt)
            self.effects.change(TableChange(place.table, *extent, columns, renamed_from))

    def note_new_columns(self, place: Place) -> None:
        """Says that the statement's change to a table leaves it with other columns, which are not known."""
        if change := self.effects.changes.get(place.table):
            self.effects.changes[place.table] = replace(change, alters_columns=True)

    def create(self, place: Place, relation: Relation, extent: Extent = REPLACE) -> None:
        """Replaces a table, columns and all."""
        if place.temporary:
            self.effects.read(relation)
            self.session.hold(place, relation, is_view=extent.effect is Effect.VIEW)
            return
        known = self.session.catalog.columns(place.table.parts)
        relation = self._respelled(_without_repeats(relation), known)
        names = self.session.defined[place.table] = names_of(relation)
        if names:
            self.effects.outputs.append(Output(place.table, names))
        self.note(place, extent, names if extent.effect is not Effect.UNKNOWN and not extent.if_absent else None)
        self._write(place, relation)

    def add(self, place: Place, relation: Relation, extent: Extent) -> None:
        """Writes to the columns that the relation names."""
        if place.temporary:
            self.effects.read(relation)
            if extent.effect is Effect.REPLACE:
                self.empty(place, extent)
            ended = () if self.session.guarded else extent.sets
            self.session.hold(place, self._added(self.session.read(place), relation, ended))
        else:
            self.note(place, extent)
            self._write(place, relation)

    def _write(self, place: Place, relation: Relation) -> None:
        if place.doubt:
            self.effects.gap(place.doubt, place.table)
        # A function's gap is reported once: at its columns, if it has any.
        rows = replace(relation.rows, gaps=relation.rows.gaps - relation.everything().unseen)
        self.effects.write(place.table, Relation(tuple(map(_with_copies_stated, relation.items)), rows))
        self.effects.tie(place.table, relation)

    def empty(self, place: Place, extent: Extent) -> None:
        """Takes rows out, and puts none in."""
        if not place.temporary:
            self.note(place, extent)
            self.effects.writes.add(place.table)
        elif extent.effect is Effect.REPLACE and not self.session.guarded:
            items = tuple(replace(item, value=Value()) for item in self._held(place).items)
            self.session.temporaries[place.table] = Temporary(Relation(items))

    def _held(self, place: Place) -> Relation:
        """What a temporary table holds, without counting that as a read."""
        held = self.session.temporaries.get(place.table)
        return held.relation if held else self.session.read(place)

    def _name(self, spelling: str) -> Name:
        return Name(spelling, True, self.session.dialect.columns)

    def _respelled(self, relation: Relation, known: Sequence[str] | None) -> Relation:
        if not known:
            return relation
        by_lower: dict[str, list[str]] = {}
        for name in known:
            by_lower.setdefault(name.lower(), []).append(name)
        items = [
            item.named(self._known(item.name, by_lower)) if isinstance(item, Column) and item.name else item
            for item in relation.items
        ]
        columns = [item for item in items if isinstance(item, Column)]
        if len(columns) == len(items) == len(known) and all(
            column.name in (None, name) for column, name in zip(columns, known, strict=True)
        ):
            # The engine named the columns that the SQL did not, and the catalog shows how.
            items = [column.named(name) for column, name in zip(columns, known, strict=True)]
        return Relation(tuple(items), relation.rows)

    def _known(self, spelling: str, by_lower: dict[str, list[str]]) -> str:
        candidates = by_lower.get(spelling.lower(), [])
        return candidates[0] if len(candidates) == 1 else spelling

    def _added(self, old: Relation, new: Relation, ended: Sequence[str]) -> Relation:
        items: list[Item] = list(old.items)
        for item in new.items:
            if not (isinstance(item, Column) and item.name):
                stray = item.value.at(None).map(lambda origin: origin._replace(column=None))
                stray = combined([stray, unresolved("a temporary table was filled from unknown columns")])
                items = [replace(each, value=combined([each.value, stray])) for each in items]
                continue
            name = self._name(item.name)
            known = old.known(name)
            at = next((i for i, each in enumerate(old.items) if known and each is known[0]), None)
            before = [] if item.name in ended else [items[at].value] if at is not None else old.possible(name)
            if at is None:
                # It is one of a wildcard's columns, so it has no position of its own.
                hidden = any(isinstance(each, Wildcard) for each in items)
                items.append(Column(item.name, one_of([*before, item.value]), hidden=hidden))
            else:
                items[at] = replace(items[at], value=one_of([*before, item.value]))
        return Relation(tuple(items), combined([old.rows, new.rows]))


def _with_copies_stated(item: Item) -> Item:
    """A copied value may be there, but nothing was derived from it, so its edge has no mode.

    It needs no edge where its column also flows in, and is no better masked there.
    """
    if not any(origin.copied for origin in item.value.origins):
        return item
    plain = (True, None, False).index
    shown: set[tuple[Table, str | None]] = set()
    origins = set(item.value.without_copies().origins)
    flowing = (origin for origin in item.value.origins if origin.subtype in DIRECT_SUBTYPES)
    for origin in sorted(flowing, key=lambda origin: (-plain(origin.masking), origin.copied)):
        if origin.copied and (origin.table, origin.column) not in shown:
            origins.add(origin._replace(subtype=Subtype.UNSPECIFIED, copied=False))
        shown.add((origin.table, origin.column))
    return replace(item, value=replace(item.value, origins=frozenset(origins)))


def _without_repeats(relation: Relation) -> Relation:
    """No table has two columns of one name, and it is not known what the engine made of them."""
    counts = Counter(item.name for item in relation.shown if isinstance(item, Column))
    items = (replace(i, name=None) if isinstance(i, Column) and counts[i.name] > 1 else i for i in relation.shown)
    return Relation(tuple(items), relation.rows)


def names_of(relation: Relation) -> tuple[str, ...] | None:
    names = tuple(item.name for item in relation.shown if isinstance(item, Column) and item.name)
    return names if names and len(names) == len(relation.shown) else None
