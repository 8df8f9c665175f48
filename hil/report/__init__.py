"""Run records as text for the terminal, as a page, and single flights as a plot and a table."""
