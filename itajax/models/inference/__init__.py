"""What can be identified, and how far a fit can be trusted."""
