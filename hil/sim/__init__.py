"""The simulated plant: the equations compiled for a batch of trials, with their noise."""
