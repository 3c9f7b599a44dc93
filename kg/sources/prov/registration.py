"""PROV-O documents, as the registry sees them."""

from kg.sources.prov.derivation import facts_of, scrub
from kg.sources.prov.reading import KIND, read, recognises
from kg.sources.reading import Format, Importer

IMPORTER = Importer([Format(recognises, read)], {KIND}, facts_of, scrub)
