"""Users' files as typed values in SI units, and errors that name the file and line."""
