"""OpenLineage events (spec 2-0-2): read, redacted, and derived into records."""
