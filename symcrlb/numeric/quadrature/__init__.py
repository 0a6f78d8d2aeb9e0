"""Proved enclosures of sums and integrals."""
