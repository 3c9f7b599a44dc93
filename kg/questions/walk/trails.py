"""The parts of a path: the assertions that it crosses, and what it carries from one to the next."""

from typing import NamedTuple

from kg.model.codes import Effect
from kg.questions.walk.hops import Sighting
from kg.questions.walk.order import Certainty
from kg.questions.walk.steps import Step
from kg.questions.walk.timeline import Contents, Junction, Read
from kg.questions.walk.writes import Write


class Transfer(NamedTuple):
    """One assertion, placed in time: the read that it made, and the contents that it left."""

    sighting: Sighting
    read: Read
    left: tuple[Contents, ...]
    """The last is its own. A view that follows renames also needs its source to have the name that the step has."""
    happened: bool
    """False where the write may have done nothing."""
    moving: Write | None = None
    """Downstream: a later rename of this view. Under its new name, the view shows rows that came after that too."""

    @property
    def write(self) -> Write:
        return self.left[-1].write

    @property
    def stores(self) -> bool:
        """A view holds nothing, and a rename only moves what is there. Every other write stores what it read."""
        return self.write.effect not in (Effect.VIEW, Effect.RENAME)


class Trail(NamedTuple):
    """What a path carries to the next step.

    Downstream, that is the contents that `held` lists: the rows of a table, and each view through which they show.
    Upstream, it is the `read` to be explained. If that may be at any time, `held` has the views that it went through.
    """

    held: tuple[Contents, ...] = ()
    read: Read = Read(None)
    renamed: Write | None = None
    """The rename that took the contents away from this name. The path goes on as of that moment."""


class Arrival(NamedTuple):
    """The last step of a path."""

    step: Step
    transfer: Transfer
    trail: Trail
    certainty: Certainty
    junction: Junction
    """How sure it is that this step follows the one before, whatever the rest of the path is."""
    before: "Arrival | None"

    def path(self) -> list["Arrival"]:
        """Listed from the start of the walk."""
        steps: list[Arrival] = [self]
        while steps[-1].before is not None:
            steps.append(steps[-1].before)
        return steps[::-1]
