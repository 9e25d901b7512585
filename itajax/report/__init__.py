"""Diagrams, plots and the HTML page."""
