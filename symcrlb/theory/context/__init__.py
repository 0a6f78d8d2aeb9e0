"""A model at fixed values, and the steps that are taken in it."""
