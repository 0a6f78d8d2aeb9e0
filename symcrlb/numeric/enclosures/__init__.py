"""Enclosures of a whole function, on a cell or a tail."""
