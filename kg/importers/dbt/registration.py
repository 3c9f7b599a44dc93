"""The formats that this package reads, and its importers."""

from kg.importers.reading import Format, Importer

FORMATS: list[Format] = []
IMPORTERS: list[Importer] = []
