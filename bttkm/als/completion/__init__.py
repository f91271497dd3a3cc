"""Tensor completion: Gibbs sampling of a tensor train from the observed entries of a tensor.

`fit.fit_completion` takes `observations.Observations` to a `posterior.CompletionPosterior`.
"""
