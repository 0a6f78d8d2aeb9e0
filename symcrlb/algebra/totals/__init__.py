"""Closed forms of sums and integrals, with their conditions of convergence."""
