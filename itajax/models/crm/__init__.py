"""The correct response model."""
