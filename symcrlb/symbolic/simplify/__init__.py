"""Short ways to write a formula."""
