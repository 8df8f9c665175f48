"""Sets the simulator, or a policy, beside a recorded flight."""
