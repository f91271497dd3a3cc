"""Gibbs sampling of the same model, on the passes over the rows of variational inference."""
