"""The verb that checks a change before it is made."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from kg.storage import files
from kg.workspace.view import PathLike, View

# This module is slow to import, so the verb imports it.
if TYPE_CHECKING:
    from kg.check.results import Check


class Checking(View):
    def check(self, new: PathLike, *, base: PathLike | None = None, namespace: str | None = None) -> "Check":
        """What a change to a compiled dbt project, or to SQL files, would do. It writes nothing.

        Without `base`, the store's latest version is the base. With one, the store is optional.
        """
        from kg.check.bases import Stored, check
        from kg.check.inputs import read_side
        from kg.journal.documents import Documents
        from kg.sql.cache import SqlCache

        with ExitStack() as stack:
            # The two versions share most of their SQL, and the store may have analysed it already.
            stack.enter_context(SqlCache(self.path).in_use())
            after = read_side(Path(new), namespace)
            before = None if base is None else read_side(Path(base), namespace)
            stored = None
            if before is None or files.exists(self.path):
                session = stack.enter_context(self._session())
                stored = Stored(stack.enter_context(self._graph_in(session)), Documents(session.log))
            return check(after, before, namespace, stored)
