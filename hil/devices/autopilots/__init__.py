"""Drivers for real autopilot firmware: PX4 and ArduCopter."""
