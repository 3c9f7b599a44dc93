"""The logs of databases: those of PostgreSQL, and the query histories of warehouses."""
