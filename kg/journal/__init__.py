"""The record of everything stored: an append-only, hash-chained log in SQLite."""
