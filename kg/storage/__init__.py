"""Opens a store for reading or for writing, and looks after it."""
