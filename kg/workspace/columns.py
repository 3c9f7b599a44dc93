"""The questions about what flows through columns."""

from kg.questions.disagreements import Disagreements, list_disagreements
from kg.questions.tagged import Tagged, tagged
from kg.workspace.base import Base


class Columns(Base):
    def tagged(self, tag: str, *, intended: bool = False) -> Tagged:
        """Where values that carry a tag can flow. `tag` is its name, its value, or `name=value`, in any case."""
        with self._graph() as graph:
            return tagged(graph, tag, intended=intended)

    def disagreements(
        self, name: str | None = None, *, namespace: str | None = None, run: str | None = None
    ) -> Disagreements:
        """Where a producer's column lineage and our parse of the SQL differ."""
        with self._graph() as graph:
            return list_disagreements(graph, name, namespace, run)
