"""Hardware-in-the-loop tests for learned multirotor flight controllers."""

__version__ = "0.1.0"
