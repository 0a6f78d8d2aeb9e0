"""The minimum-divergence estimator on data."""
