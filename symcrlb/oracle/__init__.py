"""The quantities from their definitions in plain mpmath, sharing no arithmetic with the closed forms."""
