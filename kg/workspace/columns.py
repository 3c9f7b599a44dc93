"""The questions about what flows through columns."""

from kg.workspace.base import Base


class Columns(Base):
    pass
