"""The quantities that users ask for."""
