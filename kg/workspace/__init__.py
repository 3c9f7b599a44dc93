"""The library's front door."""

from kg.workspace.asking import Asking
from kg.workspace.authoring import Authoring
from kg.workspace.checking import Checking
from kg.workspace.columns import Columns
from kg.workspace.exchange import Exchange
from kg.workspace.writing import Writing

__all__ = ["Workspace"]


class Workspace(Asking, Columns, Authoring, Writing, Checking, Exchange):
    """A store, with the same verbs as the command line."""
