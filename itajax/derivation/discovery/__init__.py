"""`discover`: the relation most likely to be true when every item has its own error rates."""
