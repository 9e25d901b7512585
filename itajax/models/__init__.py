"""A model is its latent `units`, their `distributions` and a `summation` over the states."""
