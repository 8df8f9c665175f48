"""Unattended runs, and the accepted reference that they are compared with."""
