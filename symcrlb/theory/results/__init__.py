"""A result: the conclusion of its proof, as users see it."""
