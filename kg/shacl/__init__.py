"""A SHACL engine that compiles shapes to SPARQL. It knows nothing of lineage."""
