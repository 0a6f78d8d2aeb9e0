"""Connections and curvature, by Eguchi's rule."""
