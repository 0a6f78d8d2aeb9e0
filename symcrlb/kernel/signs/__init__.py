"""The signs of formulas on a domain."""
