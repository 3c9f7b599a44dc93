"""Keeps secrets out of what is stored."""
