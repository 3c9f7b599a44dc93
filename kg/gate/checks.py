"""A released import path."""

from kg.shacl.checks import Origin, Outcome

__all__ = ["Origin", "Outcome"]
