"""The command line. It parses options, calls the library, and renders the results."""

from kg.cli.app import main

__all__ = ["main"]
