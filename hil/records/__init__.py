"""Stored runs. The run record is the one source of every output and of the exit code."""
