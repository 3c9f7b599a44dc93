"""`kg diff`: one run's manifest against another's. Two unknowns are never equal."""

from dataclasses import dataclass

from kg.model.grouping import grouped
from kg.model.manifests import PinItem
from kg.model.results import Result
from kg.model.runs import InputBinding
from kg.questions.graph import Graph
from kg.questions.pins import PinReading, part_name, read_pins
from kg.questions.scope import find_run


@dataclass(frozen=True)
class Difference(Result):
    item: PinItem
    left: str | None
    right: str | None
    """None where that run is known not to have this part."""
    part: str | None
    """The component, parameter or input, where the item has several."""


@dataclass(frozen=True)
class Undecided(Result):
    item: PinItem
    left: str
    right: str
    """How each side stands: pinned, attested, unknown or in conflict."""


@dataclass(frozen=True)
class Diff(Result):
    equal: bool | None
    """None where no difference is known, and unknowns leave it open."""
    differences: tuple[Difference, ...]
    undecided: tuple[Undecided, ...]
    left: str
    right: str


def diff(graph: Graph, first: str, second: str) -> Diff:
    runs = [find_run(graph, first), find_run(graph, second)]
    pins = read_pins(graph, runs)
    left, right = (pins[run.iri] for run in runs)
    differences = [difference for item in PinItem for difference in _differences(item, left, right)]
    standings = (Undecided(item, _standing(left, item), _standing(right, item)) for item in PinItem)
    undecided = [found for found in standings if not found.left == found.right == "pinned"]
    equal = False if differences else None if undecided else True
    return Diff(equal, tuple(differences), tuple(undecided), runs[0].id, runs[1].id)


def _standing(pin: PinReading, item: PinItem) -> str:
    if pin.in_conflict(item):
        return "in conflict"
    stated = pin.item(item)
    if stated.unknown or pin.doubts(item):
        return "attested" if stated.attested else "unknown"
    bindings = (value for value in pin.agreed(item) if isinstance(value, InputBinding))
    return "unknown" if any(not (b.reads.snapshot or b.digest) for b in bindings) else "pinned"


def _parts(pin: PinReading, item: PinItem) -> dict[str | None, str]:
    parts = grouped(pin.agreed(item), part_name)
    return {part: pin.listed(values) for part, values in parts.items()}


def _differences(item: PinItem, left: PinReading, right: PinReading) -> list[Difference]:
    sides = [_parts(left, item), _parts(right, item)]
    # Only a pinned item is known to be whole. What an attested one leaves out may just not be known.
    whole = [_standing(pin, item) == "pinned" for pin in (left, right)]
    found = []
    for part in sorted(sides[0].keys() | sides[1].keys(), key=lambda name: name or ""):
        values = [side.get(part) for side in sides]
        if values[0] != values[1] and all(value is not None or sure for value, sure in zip(values, whole, strict=True)):
            found.append(Difference(item, values[0], values[1], part))
    # "None" against some parts is already told by those parts.
    return [difference for difference in found if difference.part is not None] or found
