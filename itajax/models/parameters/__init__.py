"""Named blocks of parameters, their transforms, and their layout as one vector."""
