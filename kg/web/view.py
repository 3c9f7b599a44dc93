"""One consistent look at the store, for a page that asks several questions."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Self

from kg.gate.validation import Validation
from kg.gate.validator import Validator
from kg.journal.log import Position
from kg.model.edgesets import Form
from kg.questions.graph import Graph
from kg.storage.session import Session
from kg.storage.warned import Warned
from kg.workspace import Workspace, commits
from kg.workspace.documentation import Documentation, documentation
from kg.write.inbox import Refused, list_refused
from kg.write.writer import team_shapes


class View(Workspace):
    """A workspace whose verbs share one opening of the store, and one replay of it for an as-of time."""

    _shared: Graph | None = None

    @classmethod
    @contextmanager
    def of(
        cls, folder: Path, as_of: datetime | str | None = None, *, write: bool = False, wait: bool = True
    ) -> Iterator[Self]:
        view = cls(folder).as_of(as_of)
        view._waits = wait
        with view._session(write=write) as session:
            view._held = session
            try:
                yield view
            finally:
                if view._shared:
                    view._shared.close()
                view._held = view._shared = None

    @property
    def moment(self) -> datetime | None:
        return self._as_of

    @property
    def session(self) -> Session:
        assert self._held is not None
        return self._held

    @property
    def head(self) -> Position:
        return self.session.seen

    @property
    def commit(self) -> Position:
        """The commit that the view's answers show. It is earlier than `head` for an as-of time."""
        return self.session.position_at(self._as_of)

    @property
    def graph(self) -> Graph:
        if self._shared is None:
            self._shared = Graph(self.session.index_at(self._as_of), self._refused_runs)
        return self._shared

    @contextmanager
    def _graph(self) -> Iterator[Graph]:
        commits.seen.set(self.commit.digest)
        yield self.graph

    def findings(self) -> tuple[Validation, bool]:
        """What `validate(compact=True)` gives, and whether the whole graph had to be validated for it."""
        log, warned = self.session.log, Warned(self.path)
        if (suspects := warned.suspects(log, self.commit)) is not None:
            validator = Validator(list(team_shapes(log).values()))
            if found := validator.validate_suspects(self.session.index_at(self._as_of, Form.COMPACT), suspects):
                return found, False
        found = self.validate(compact=True)
        if self._as_of is None:
            warned.note_validation(self.commit, found.findings)
        return found, True

    def documentation(self) -> Documentation:
        return documentation(self.graph, self.session.log)

    def refused(self) -> Refused:
        return Refused(list_refused(self.path))
