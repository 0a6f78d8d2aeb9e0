"""Divergences, and what Eguchi's rule makes of them."""
