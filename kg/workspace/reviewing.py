"""The verb that lists what awaits a steward."""

from typing import TYPE_CHECKING

from kg.model.times import now
from kg.workspace import commits
from kg.workspace.view import View

if TYPE_CHECKING:
    from kg.questions.review.queue import Review


@commits.naming_the_commit
class Reviewing(View):
    def review(self, *, owner: str | None = None, kind: str | None = None) -> "Review":
        """What awaits a steward, with what matters most first. `owner` is part of an owner's name or address."""
        from kg.questions.review.queue import review

        with self._graph() as graph:
            return review(graph, self._as_of or now(), owner, kind)
