"""Thrust stands: their drivers, and the process that keeps their motor safe."""
