"""Answers: validation, item names, IDs, weights and batches."""
