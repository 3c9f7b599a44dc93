"""The formats that this package reads. Events are derived together with dbt's artifacts, by that package's importer."""

from kg.sources.openlineage.reading import read, recognises
from kg.sources.reading import Format, Importer

FORMATS = [Format(recognises, read)]
IMPORTERS: list[Importer] = []
