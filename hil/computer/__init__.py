"""The program on the flight computer. It needs no compiler, SciPy or plotting."""
