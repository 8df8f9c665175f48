"""The flight loop, the rigs that it runs on, and whole suites."""
