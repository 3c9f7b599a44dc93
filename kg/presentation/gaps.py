"""Tells the gaps that need action from the places where the estate simply begins or ends."""

import re
from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

from kg.model.codes import Cause
from kg.model.grouping import grouped
from kg.questions.answers import Gap, Ref

G = TypeVar("G", bound=Gap)

_SEED_FILE = "it is loaded from the seed file "
# A reason must match whole. One that says more, or that is not foreseen here, needs action.
_PLAIN_ENDS = {
    Cause.NO_LINEAGE_RECORDED: re.compile(
        r"nothing is recorded (upstream|downstream) of it( in this run)?"
        r"|no definition expects an edge to lead on from it"
        rf"|it is a seed|{_SEED_FILE}.+"
    ),
    Cause.BOUNDARY: re.compile(r"(original source|external supplier)(; .*)?", re.DOTALL),
}
_ASK_THE_OWNER = "Ask the gap's owner. `kg gaps` has its horizon."
_REMEDIES = {
    Cause.UNPARSED_CODE: "Ingest the missing code or catalog. A mapping (`kg template`) adds edges, and the gap stays.",
    Cause.FAILED_ATTEMPT: "Find out what they left. `kg writes NAME` lists the attempts.",
    Cause.NO_LINEAGE_RECORDED: "Have the step report its inputs or its SQL, or record it by hand (`kg template`).",
    Cause.OPAQUE_SEGMENT: "Capture lineage inside the segment, and revise its perimeter.",
    Cause.BOUNDARY: "Ingest the lineage beyond it. `kg match NAME` proposes links.",
    Cause.TOMBSTONE: "An erased edge cannot be brought back. Ask who erased it.",
    Cause.OTHER: "Follow up each reason.",
}


class Split(NamedTuple, Generic[G]):
    needing_action: list[G]
    ends: list[G]
    """Sources, seeds, suppliers and leaves. The world is open, so there may be more beyond them too."""


class SharedGap(NamedTuple):
    """One reason, with all the places that have it."""

    cause: Cause
    reason: str
    places: list[Ref]


def is_end(gap: Gap) -> bool:
    return gap.cause in _PLAIN_ENDS and _PLAIN_ENDS[gap.cause].fullmatch(gap.reason) is not None


def split(gaps: Iterable[G]) -> Split[G]:
    """Each part keeps the order given."""
    parts = grouped(gaps, is_end)
    return Split(parts[False], parts[True])


def without_detail(end: Gap) -> Gap:
    """Seeds differ only in their files, so that they can share a line."""
    return Gap(end.at, end.cause, "it is a seed") if end.reason.startswith(_SEED_FILE) else end


def by_reason(gaps: Iterable[Gap]) -> list[SharedGap]:
    alike = grouped(gaps, lambda gap: (gap.cause, gap.reason))
    return [SharedGap(cause, reason, [gap.at for gap in same]) for (cause, reason), same in alike.items()]


def remedy(cause: Cause) -> str:
    """What to do about the gaps of one cause. The causes without an entry are those that only stewards register."""
    return _REMEDIES.get(cause, _ASK_THE_OWNER)
