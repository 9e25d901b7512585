"""The kinds of model, by the distribution of their states. `models.catalogue` names them."""
