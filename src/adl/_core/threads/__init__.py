"""The threads that run kernels, and how many there may be."""
