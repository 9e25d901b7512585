"""The distributions of the states: a file for each, and a line in `models.catalogue`."""
