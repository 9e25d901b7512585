"""Running kernels on behalf of the labelled interface: precision, shapes, threads, progress."""
