"""Knowledge tracing: the model of one learner's attempts over time."""
