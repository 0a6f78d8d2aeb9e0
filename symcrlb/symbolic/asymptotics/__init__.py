"""Expansions at the ends of a range, and the conditions of convergence that follow."""
