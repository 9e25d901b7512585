"""The distributions of the states. Each subclasses `Model`, and is named in `models.catalogue`."""
