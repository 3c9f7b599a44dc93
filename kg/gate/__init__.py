"""The gate: SHACL shapes, compiled to SPARQL, checked against writes, stores and files."""
