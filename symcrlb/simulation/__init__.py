"""Random samples from a model, and the Monte Carlo study of its estimator."""
