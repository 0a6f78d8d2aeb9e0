"""A script that re-checks a derivation with SymPy alone."""
