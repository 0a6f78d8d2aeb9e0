"""The geometry that a divergence gives a model: connections, curvature and volume."""
