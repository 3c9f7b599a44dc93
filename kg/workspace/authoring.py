"""A released import path."""

from kg.write.matching import Match, Matches

__all__ = ["Match", "Matches"]
