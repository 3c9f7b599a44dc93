"""A look at a place at some time, and the writes whose contents it can see."""

from dataclasses import dataclass
from typing import NamedTuple

from kg.model.codes import Effect
from kg.questions.standing.feeds import ROWS
from kg.questions.walk.hops import Place
from kg.questions.walk.order import BEGINNING, END, Certainty, Instant, Span
from kg.questions.walk.timeline import Contents, Read, Timeline
from kg.questions.walk.writes import Write

_STARTS_AFRESH = (Effect.REPLACE, Effect.DROP, Effect.RENAME, Effect.VIEW)


@dataclass(frozen=True)
class Period(Span):
    """Any moment between two times."""


class Look(NamedTuple):
    place: Place
    named: Span
    """When the name is looked up."""
    shown: Span
    """When a view of that name shows its sources. It is later than `named` for a view that was then renamed."""
    is_asked: bool = False
    """It is the question's own look at the target."""
    unknown_version: str | None = None
    """The snapshot that was read, if no recorded write made it."""
    is_whole_span: bool = False
    """It is the question's own look, at all that the target has held since it was made anew within the span."""


def starts_afresh(write: Write) -> bool:
    return write.effect in _STARTS_AFRESH and write.record.certain and not write.record.if_absent


def visible(timeline: Timeline, look: Look) -> tuple[list[Write], Write | None]:
    """The writes whose contents a look can see, the latest first, and the one that ended all earlier ones."""
    dataset, moment, before = look.place.dataset, look.named, timeline.order.before
    # The recent writes are at hand. The rest of the history is read only if none of them started afresh.
    for since in (END, BEGINNING):
        writes = timeline.writes.into(dataset, since)
        earlier = (writes[i] for i in reversed(range(len(writes))))
        if base := next((w for w in earlier if starts_afresh(w) and before(w, moment) is Certainty.SURE), None):
            writes = timeline.since(dataset, base.begun)
            break
    if look.is_whole_span:
        writes = [write for write in writes if write.begun >= moment.begun]
        base = None
    found = (w for w in reversed(writes) if not (base and before(w, base) is Certainty.SURE))
    return [write for write in found if before(write, moment)], base


def keeps(timeline: Timeline, write: Write, look: Look) -> bool:
    """Whether what a write put into the column of a look can still be there. It may be overwritten or dropped."""
    if (column := look.place.column) in (None, ROWS):
        return True
    return timeline.saw(Contents(write, column), Read(look.named)).certainty > Certainty.CUT


def while_named(timeline: Timeline, write: Write, shown: Span) -> Span:
    """The part of a period for which a name stood for what a write left."""
    if not isinstance(shown, Period):
        return shown
    ends = [e for sure, e in timeline.enders(Contents(write)) if e and sure is Certainty.SURE]
    ended = END if write.effect is Effect.RENAME else min((end.ended for end in ends), default=END)
    begun = max(shown.begun, write.ended)
    return Period(begun, max(begun, min(shown.ended, ended)))


def pinned(timeline: Timeline, place: Place, read: Span, snapshot: str, reader: Span) -> Look:
    version = timeline.version(place.dataset, Read(reader, snapshot))
    moment = Instant.after(version) if version else read
    return Look(place, moment, moment, unknown_version=None if version else snapshot)
