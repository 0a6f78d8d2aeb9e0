"""Ordinary model files that ship with the package."""
