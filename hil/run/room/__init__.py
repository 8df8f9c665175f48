"""A real vehicle in a motion-capture room."""
