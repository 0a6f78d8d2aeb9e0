"""Closed forms of sums and integrals."""
