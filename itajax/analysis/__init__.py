"""The whole workflow: derive, compare, fit, score and report."""
