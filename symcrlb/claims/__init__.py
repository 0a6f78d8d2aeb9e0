"""Verdicts on users' claims and on the paper's."""
