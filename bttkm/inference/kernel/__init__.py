"""A sparse Gaussian process: the kernel machine with no limit on its rank."""
