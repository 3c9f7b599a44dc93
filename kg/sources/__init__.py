"""Readers of users' files. Importers are pure: evidence in, records out."""
