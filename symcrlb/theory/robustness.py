"""What outliers do to the estimator."""
