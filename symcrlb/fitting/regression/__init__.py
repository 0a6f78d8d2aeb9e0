"""Regressions on many rows: one row's model in its linear predictors, totalled over the rows in floating point."""
