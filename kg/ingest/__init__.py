"""Released import paths. They only re-export from `kg.write`, `kg.storage` and `kg.index`."""
