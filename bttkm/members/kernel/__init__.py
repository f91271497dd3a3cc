"""The kernel member: a sum of product kernels over inducing points."""
