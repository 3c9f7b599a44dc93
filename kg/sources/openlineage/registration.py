"""OpenLineage events, as the registry sees them."""

from kg.sources.openlineage.derivation import facts_of, scrub
from kg.sources.openlineage.envelope import KIND
from kg.sources.openlineage.reading import read, recognises
from kg.sources.reading import Format, Importer

IMPORTER = Importer([Format(recognises, read)], {KIND}, facts_of, scrub)
