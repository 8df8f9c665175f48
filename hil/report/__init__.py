"""Run records as text, pages, figures and tables."""
