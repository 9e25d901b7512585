"""From answers to a relation."""
