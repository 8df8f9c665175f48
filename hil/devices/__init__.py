"""Drivers for things that hil did not write."""
