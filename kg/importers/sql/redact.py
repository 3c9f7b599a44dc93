from kg.sql.redact import redact_sql

__all__ = ["redact_sql"]
