"""Frozen records, codes and digests. Nothing here knows RDF or does I/O."""
