"""From flights to metrics, and from metrics to verdicts."""
