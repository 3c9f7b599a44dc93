"""The gate: SHACL shapes, compiled to SPARQL, held against writes, stores and files."""
