"""Recorded flights, inspected and graded like simulated ones."""
