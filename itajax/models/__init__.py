"""From a structure and answers to a fitted model, and from a model to scores."""
