"""Which of two pieces of work came first. Where their times overlap, either can have."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import IntEnum

from kg.errors import KgError
from kg.model.times import format_time, parse_moment
from kg.questions.graph import Graph


class Certainty(IntEnum):
    NO = 0
    CUT = 1
    """The read came after the write, but a replacement lies between them."""
    POSSIBLE = 2
    SURE = 3


@dataclass(frozen=True, eq=False)
class Span:
    """The time within which something happened."""

    begun: datetime
    ended: datetime
    producer: str | None = None
    statement: int | None = None


@dataclass(frozen=True)
class Instant(Span):
    """A look at a table. It sees all the work that had ended by then."""

    @classmethod
    def after(cls, span: Span) -> "Instant":
        return cls(span.ended, span.ended, span.producer, span.statement)

    @classmethod
    def before(cls, span: Span) -> "Instant":
        if span.statement:
            return cls(span.begun, span.begun, span.producer, span.statement - 1)
        return cls(moment := span.begun - timedelta(microseconds=1), moment)

    @classmethod
    def parse(cls, moment: datetime | str | None) -> "Instant | None":
        """A bare date means the end of that day, and `now` is after the last recorded write."""
        if moment is None:
            return None
        if str(moment).strip().lower() == "now":
            return NOW
        try:
            time = parse_moment(str(moment))
        except ValueError:
            raise KgError(f"{moment!r} is not a time. Write it as now, 2026-01-31 or 2026-01-31T12:00:00Z.") from None
        return cls(time, time)

    def __str__(self) -> str:
        return "now" if self == NOW else f"at {format_time(self.ended)}"


BEGINNING, END = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
NOW = Instant(END, END)


def shifted(moment: datetime, by: timedelta) -> datetime:
    """No further than BEGINNING or END."""
    return moment + max(BEGINNING - moment, min(by, END - moment))


@dataclass
class _Position:
    """Where an attempt stands in its run."""

    run: str | None = None
    starter: str | None = None
    component: str | None = None
    after: set[str] = field(default_factory=set)


class Order:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._positions: dict[str | None, _Position] = {None: _Position()}

    def before(self, first: Span, second: Span) -> Certainty:
        """Whether the first was over when the second began."""
        look = isinstance(second, Instant)
        if first is second:
            return Certainty.NO
        own = first.producer is not None and first.producer == second.producer
        if own and first.statement is not None and second.statement is not None:
            return Certainty.SURE if first.statement < second.statement + look else Certainty.NO
        if first.ended <= second.begun and (look or first.begun < second.ended):
            return Certainty.SURE
        if second.ended <= first.begun and second.begun < first.ended:
            return Certainty.NO
        if own:
            return Certainty.POSSIBLE
        if not look and self._waits_for(second, first):
            return Certainty.SURE
        return Certainty.NO if not look and self._waits_for(first, second) else Certainty.POSSIBLE

    def in_one_run(self, first: Span, second: Span) -> bool:
        run = self._position(first).run
        return run is not None and run == self._position(second).run

    def is_nested(self, first: Span, second: Span) -> bool:
        """Whether the attempt behind one started the run of the other."""
        starters = self._position(first).starter, self._position(second).starter
        return any(starter is not None and starter in (first.producer, second.producer) for starter in starters)

    def _waits_for(self, later: Span, earlier: Span) -> bool:
        """A run starts a component only after those that its definition puts before it, whatever the clocks say."""
        return self.in_one_run(later, earlier) and self._position(earlier).component in self._position(later).after

    def _position(self, span: Span) -> _Position:
        if span.producer is not None and span.producer not in self._positions:
            position = self._positions[span.producer] = _Position()
            for row in self._graph.rows("attempt-order", attempt=[span.producer]):
                run, starter, component, after = (
                    row[n] and row[n].value for n in ("run", "starter", "component", "after")
                )
                position.run, position.starter, position.component = run, starter, component
                position.after.update([after] if after else ())
        return self._positions[span.producer]
