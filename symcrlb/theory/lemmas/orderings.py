"""Orderings between the bounds and the covariances, which hold in any model."""
