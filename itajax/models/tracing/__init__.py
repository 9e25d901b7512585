"""The BLIM over time: its model, its fit and its scores."""
