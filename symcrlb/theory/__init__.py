"""From a divergence to metrics, bounds, estimators and geometry."""
