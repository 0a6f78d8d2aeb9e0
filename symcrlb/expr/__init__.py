"""Formulas: their nodes, names, grammar, functions and derivatives. Trusted."""
