"""Small, fast configurations of every estimator, a table for them to learn, and shared metrics."""

import numpy as np
from sklearn.base import is_classifier

import bttkm

SINGLE_PARAMETERS = {"R_max": 2, "M_max": 6, "max_iter": 12}
AUTO_PARAMETERS = {"R_max": 2, "M_max": 6, "max_iter": 5, "n_members": 2}
PARAMETERS = {
    "BTTKMRegressor": SINGLE_PARAMETERS,
    "BTNRegressor": SINGLE_PARAMETERS,
    "AutoBTTKMRegressor": AUTO_PARAMETERS,
    "BTTKMClassifier": SINGLE_PARAMETERS,
    "BTNClassifier": SINGLE_PARAMETERS,
    "AutoBTTKMClassifier": AUTO_PARAMETERS,
}
DETERMINISTIC = {"n_jobs": 1, "random_state": 0}
ALL = list(PARAMETERS)
REGRESSORS = ALL[:3]
CLASSIFIERS = ALL[3:]


def make_estimator(name, **parameters):
    """Return a small, seeded estimator of the class ``name``."""
    return getattr(bttkm, name)(**PARAMETERS[name] | DETERMINISTIC | parameters)


def make_regressor(*member_types, **parameters):
    """Return a seeded ensemble of ``member_types``, by default all, with no limit on its size."""
    parameters = DETERMINISTIC | {"member_types": member_types or None} | parameters
    return bttkm.AutoBTTKMRegressor(**parameters)


def make_classifier(*member_types, **parameters):
    """Return the classifier that corresponds to `make_regressor`."""
    parameters = DETERMINISTIC | {"member_types": member_types or None} | parameters
    return bttkm.AutoBTTKMClassifier(**parameters)


def make_dataset(row_count=150, seed=0):
    """Return two relevant inputs and an irrelevant one, and a target with a noise std of 0.1."""
    rng = np.random.RandomState(seed)
    X = rng.uniform(-1, 1, (row_count, 3))
    return X, evaluate_true_function(X) + 0.1 * rng.standard_normal(row_count)


def evaluate_true_function(X):
    return np.sin(2 * X[:, 0]) + X[:, 1]


def fit_estimator(name, X, y, sample_weight=None, **parameters):
    """Fit the result of `make_estimator`. A classifier learns the sign of ``y``."""
    model = make_estimator(name, **parameters)
    return model.fit(X, y > 0 if is_classifier(model) else y, sample_weight=sample_weight)


def predict_moments(model, X):
    """Return (2, rows): a regressor's mean and std, or a classifier's two probabilities."""
    if is_classifier(model):
        return model.predict_proba(X).T
    return np.array(model.predict(X, return_std=True))


def has_learned(model, X, expected):
    """Return whether ``model`` predicts ``expected``, or its sign, nearly to the noise level."""
    if is_classifier(model):
        return np.mean(model.predict(X) == (expected > 0)) > 0.88
    return np.sqrt(np.mean((model.predict(X) - expected) ** 2)) < 0.15


def compute_coverage(distribution, y, level=0.95):
    """Return the fraction of ``y`` inside the central intervals of ``distribution``."""
    lower, upper = distribution.interval(level)
    return np.mean((lower <= y) & (y <= upper))


def get_members(model, member_class, output=0):
    """Return the members of exactly ``member_class`` in one output of a fitted ensemble."""
    members = model.model_.functions[output].members
    return [member for member in members if type(member) is member_class]


def reload_model(model, directory):
    """Save ``model`` with the default options in ``directory``, and return the loaded copy."""
    model.save(directory / "model.npz")
    return bttkm.load(directory / "model.npz")
