"""The ways to sum over the states."""
