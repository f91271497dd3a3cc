"""Sobol indices, Shapley values, partial dependence and suggested design points.

`output.Output` splits a latent function into one `explainers.base.Explainer` for each member. The
other modules combine what those compute, and do not depend on the member types.
"""
