"""A released import path."""

from kg.exports.formats import FORMATS, ExportOptions

__all__ = ["FORMATS", "ExportOptions"]
