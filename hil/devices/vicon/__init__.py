"""Vicon's DataStream: its wire format, two clients, and the checks on what they read."""
