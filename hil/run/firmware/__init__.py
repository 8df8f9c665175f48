"""Real autopilot firmware as the pilot of the flight loop."""
