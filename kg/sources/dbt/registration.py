"""The formats that this package reads, and its importers.

A dbt run is reported by events and by artifacts together, so one importer is given both.
"""

from kg.sources.dbt import derivation, reading, sqlfiles
from kg.sources.reading import Format, Importer

FORMATS = [Format(reading.recognises, reading.read), Format(sqlfiles.recognises, sqlfiles.read)]
IMPORTERS = [
    Importer(derivation.KINDS, derivation.derive, derivation.scrub),
    Importer(frozenset({sqlfiles.KIND}), sqlfiles.derive, sqlfiles.scrub),
]
