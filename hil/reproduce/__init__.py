"""Checks the claims of the two papers against our own flights."""
