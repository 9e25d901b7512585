"""From a model and answers to what each learner knows."""
