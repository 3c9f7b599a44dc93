"""The formats that this package reads, and its importers."""

from kg.sources.prov.derivation import derive, scrub
from kg.sources.prov.reading import KIND, read, recognises
from kg.sources.reading import Format, Importer

FORMATS = [Format(recognises, read)]
IMPORTERS = [Importer(frozenset({KIND}), derive, scrub)]
