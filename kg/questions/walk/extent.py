"""Guesses how far back the latest few records lie, from their number and their span."""

from datetime import datetime
from typing import NamedTuple

from kg.model.times import parse_time
from kg.questions.walk.order import BEGINNING, END
from kg.sparql.protocol import Row

_FEW = 4


class Extent(NamedTuple):
    """How many dated records there are, and the times of the first and the last."""

    number: int = 0
    first: datetime = BEGINNING
    last: datetime = BEGINNING

    @classmethod
    def of(cls, rows: list[Row]) -> "Extent":
        if not rows or not (number := int(rows[0]["number"].value)):
            return cls()
        return cls(number, parse_time(rows[0]["first"].value), parse_time(rows[0]["last"].value))

    def stretch(self, step: int, until: datetime = END) -> datetime:
        """A time about two records before `until` at step 0, and four times as many at each further step."""
        length = (self.last - self.first) * min(1.5 * 4**step / max(self.number - 1, 1), 1)
        end = min(self.last, until)
        return BEGINNING if self.number <= _FEW or end - self.first <= length else end - length
