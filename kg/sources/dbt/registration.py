"""dbt's artifacts, as the registry sees them. They give no facts alone, since they are read with the run's reports."""

from kg.sources.dbt.artifacts import KINDS
from kg.sources.dbt.derivation import amend, scrub
from kg.sources.dbt.reading import read, recognises
from kg.sources.reading import Format, Importer

IMPORTER = Importer([Format(recognises, read)], KINDS, scrub=scrub, amend=amend)
