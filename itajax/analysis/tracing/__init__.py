"""`trace`: from a practice log to a checked model, scores and pages."""
