"""Released import paths. They only re-export from `kg.sql`."""
