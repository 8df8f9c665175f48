"""Fits a vehicle file to recorded flights, and measures how well the simulator then predicts them."""
