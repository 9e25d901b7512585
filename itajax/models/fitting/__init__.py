"""From a model and answers to estimates."""
