"""What learners master, and which parts sum over it."""
