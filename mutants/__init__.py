"""Checks that no slip in the untrusted code leaves a wrong result proved."""
