"""Redaction and lineage analysis of SQL text. Pure functions; the only package that imports sqlglot."""
