"""Quantities drawn against a symbol."""
