"""Exact arithmetic, with no statistics in it."""
