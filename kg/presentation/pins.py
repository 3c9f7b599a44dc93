"""What keeps a run from being reproducible, with each thing said once."""

from collections.abc import Iterable
from typing import NamedTuple

from kg.model.grouping import grouped
from kg.model.manifests import PinItem
from kg.questions.pins import Statement
from kg.questions.reproducible import Missing

_PINNED = frozenset(PinItem)


class Lack(NamedTuple):
    """Several items that are missing for one reason, or one item that is missing for several."""

    items: tuple[str, ...]
    reasons: tuple[str, ...]
    remedies: tuple[str, ...]
    attested: tuple[Statement, ...]


def lacks(unknowns: Iterable[Missing]) -> list[Lack]:
    """What is particular to this run comes before the items that its tool never pins."""
    alike = grouped(unknowns, lambda m: m.reason if m.item in _PINNED and not m.attested else m)
    alone = grouped((same[0] for same in alike.values() if len(same) == 1), lambda m: (m.item, m.remedy))
    return [_joined(same) for same in (*alone.values(), *(same for same in alike.values() if len(same) > 1))]


def _joined(same: list[Missing]) -> Lack:
    items, reasons, remedies = (
        tuple(dict.fromkeys(part)) for part in zip(*((m.item, m.reason, m.remedy) for m in same), strict=True)
    )
    return Lack(items, reasons, remedies, tuple(said for missing in same for said in missing.attested))
