"""What variables and temporary tables hold at one point of a script, and what they hold where two paths meet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple, TypeVar

from kg.model.codes import Subtype
from kg.sql.relations import Column, Relation, stacked_by_name
from kg.sql.results import Table
from kg.sql.session import Session, Temporary
from kg.sql.values import Value, combined, one_of

K = TypeVar("K")
V = TypeVar("V")


class State(NamedTuple):
    variables: Mapping[str, Value]
    records: Mapping[str, Relation]
    temporaries: Mapping[Table, Temporary]

    @classmethod
    def of(cls, session: Session) -> "State":
        return cls(dict(session.variables), dict(session.records), dict(session.temporaries))

    def restore(self, session: Session) -> None:
        session.variables, session.records = dict(self.variables), dict(self.records)
        session.temporaries = dict(self.temporaries)


def joined(states: Sequence[State], condition: Value) -> State:
    """Any one of the states. The condition that chose among them steers whatever differs."""
    chosen, kept = condition.steering(Subtype.CONDITIONAL), condition.steering(Subtype.FILTER)
    return State(
        _each([state.variables for state in states], lambda values: one_of([*values, chosen])),
        _each([state.records for state in states], partial(_either, steering=chosen)),
        _each([state.temporaries for state in states], partial(_either_table, steering=kept)),
    )


def _each(versions: Sequence[Mapping[K, V]], join: Callable[[list[V]], V]) -> dict[K, V]:
    result = {}
    for name in dict.fromkeys(name for version in versions for name in version):
        held = [version[name] for version in versions if name in version]
        result[name] = held[0] if len(held) == len(versions) and all(each == held[0] for each in held) else join(held)
    return result


def _either(relations: Sequence[Relation], steering: Value) -> Relation:
    """A record that is one of these. Only the fields that differ are steered."""
    names = dict.fromkeys(item.name for r in relations for item in r.items if isinstance(item, Column) and item.name)
    items = []
    for name in names:
        values = [_field(relation, name) for relation in relations]
        items.append(Column(name, one_of([*values, steering]) if len(set(values)) > 1 else values[0]))
    others = [tuple(i for i in r.items if not (isinstance(i, Column) and i.name)) for r in relations]
    rest = others[0]
    if len(set(others)) > 1:
        value = combined([*(item.value for each in others for item in each), steering])
        rest = tuple(replace(item, value=value) for item in max(others, key=len)[:1])
    return Relation((*items, *rest), combined(relation.rows for relation in relations))


def _field(record: Relation, name: str) -> Value:
    named = [item.value for item in record.items if isinstance(item, Column) and item.name == name]
    return one_of(named or (item.value.at(name) for item in record.items if not isinstance(item, Column)))


def _either_table(tables: Sequence[Temporary], steering: Value) -> Temporary:
    relations = [table.relation for table in tables]
    if len({tuple(getattr(item, "name", None) for item in relation.items) for relation in relations}) > 1:
        relation = reduce(stacked_by_name, relations)
    else:
        columns = zip(*(relation.items for relation in relations), strict=True)
        items = tuple(replace(same[0], value=one_of(item.value for item in same)) for same in columns)
        relation = Relation(items, combined(relation.rows for relation in relations))
    read_at = frozenset(pair for table in tables for pair in table.read_at)
    view = tables[0].view if len(tables) == 1 else None
    return replace(tables[0], relation=relation.with_rows(steering), read_at=read_at, view=view)
