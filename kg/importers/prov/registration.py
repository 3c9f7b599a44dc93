"""The formats that this package reads, and its importers."""

from kg.importers.prov.derivation import derive, scrub
from kg.importers.prov.reading import KIND, read, recognises
from kg.importers.reading import Format, Importer

FORMATS = [Format(recognises, read)]
IMPORTERS = [Importer(frozenset({KIND}), derive, scrub)]
