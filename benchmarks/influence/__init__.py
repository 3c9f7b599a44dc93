"""Changes one input column at a time in DuckDB, and holds what changes in the result against the SQL analysis."""
