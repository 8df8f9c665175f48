"""Stand-ins for devices. Each is a process of its own, and speaks the real protocol."""
