"""Ridge and logistic regression on standardised numbers and one-hot categories."""

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline

from .encoding import make_linear_encoder


def make_ridge_regression() -> Pipeline:
    """Return ridge regression, with its penalty chosen by leave-one-out error."""
    return make_pipeline(make_linear_encoder(), RidgeCV(np.logspace(-3, 4, 15)))


def make_logistic_regression() -> Pipeline:
    """Return logistic regression with scikit-learn's default penalty."""
    return make_pipeline(make_linear_encoder(), LogisticRegression(max_iter=1000))
