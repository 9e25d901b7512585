"""The training of the network of `discover`."""
