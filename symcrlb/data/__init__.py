"""Data as columns, from a file or from Python, and the part that each column plays."""
