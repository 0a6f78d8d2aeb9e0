"""Proofs of inequalities, and conditions in their simplest form."""
