"""Tensor networks fitted by sweeps: single networks, and the tensor trains of an ensemble."""
