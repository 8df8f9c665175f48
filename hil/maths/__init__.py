"""Vectors, quaternions and frames, on components of any numeric type."""
