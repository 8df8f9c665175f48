"""Where a policy breaks: envelopes and search. Both only make trials, which fly as any others do."""
