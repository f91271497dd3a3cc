"""Bayesian ALS: a tensor-train posterior of a noisy tensor, which may have missing entries."""
