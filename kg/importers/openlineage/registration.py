"""The formats that this package reads, and its importers."""

from kg.importers.openlineage.derivation import derive_events, scrub_event
from kg.importers.openlineage.envelope import KIND
from kg.importers.openlineage.reading import read, recognises
from kg.importers.reading import Format, Importer

FORMATS = [Format(recognises, read)]
IMPORTERS = [Importer(frozenset({KIND}), lambda events, _: derive_events(events), scrub_event)]
