"""Verdicts on the claims of arXiv:2507.21022."""
