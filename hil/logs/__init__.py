"""Recorded files, read to arrays in SI."""
