"""Speed and memory, beside crazyflow and RotorPy. docs/performance.md has the method."""
