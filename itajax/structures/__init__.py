"""Relations between items, and families of knowledge states."""
