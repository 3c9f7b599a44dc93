"""SPARQL as text, and the protocol of anything that answers it."""
