"""Native kernels, their per-processor dispatch, and the threads that run them."""
