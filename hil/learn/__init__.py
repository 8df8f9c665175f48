"""Training policies in the simulator, tuning baselines on the same conditions, and export."""
