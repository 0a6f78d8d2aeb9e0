"""Formulas compiled once and evaluated in balls, to certified digits."""
