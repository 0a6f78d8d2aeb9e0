"""The normal form, by which identities are proved."""
