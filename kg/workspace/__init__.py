"""The library's front door. Each verb opens the store, calls the layer that does the work, and closes the store."""

from kg.workspace.access import Access
from kg.workspace.asking import Asking
from kg.workspace.checking import Checking
from kg.workspace.reviewing import Reviewing
from kg.workspace.sharing import Sharing
from kg.workspace.upkeep import Upkeep
from kg.workspace.writing import Writing


class Workspace(Access, Asking, Checking, Reviewing, Writing, Upkeep, Sharing):
    """A store, with the same verbs as the command line."""
