"""The parameters and attributes of the ensembles, and their conformance to scikit-learn."""

import numpy as np
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import check_estimator
from small_models import (
    fit_estimator,
    make_dataset,
    make_estimator,
    make_regressor,
    predict_moments,
    reload_model,
)

from bttkm.members.additive.model import AdditiveModel
from bttkm.members.kernel.model import KernelMember
from bttkm.members.network.model import FittedNetwork

X, y = make_dataset()
PRODUCT = y + 3 * X[:, 0] * X[:, 1]
MEMBER_CLASSES = {"additive": AdditiveModel, "kernel": KernelMember, "tensor_train": FittedNetwork}
for_both_ensembles = pytest.mark.parametrize("name", ["AutoBTTKMRegressor", "AutoBTTKMClassifier"])


@for_both_ensembles
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_passes_scikit_learn_checks(name):
    reason = "the folds, the inducing points and the bases count rows, not their weights"
    expected_failures = {"check_sample_weight_equivalence_on_dense_data": reason}
    estimator = make_estimator(name, M_max=4, max_iter=4)
    check_estimator(estimator, expected_failed_checks=expected_failures)


@for_both_ensembles
def test_result_is_independent_of_parallel_backend(name):
    def fit_and_predict(n_jobs):
        member_types = ["additive", "tensor_train"]  # only tensor trains run in workers
        model = fit_estimator(name, X, PRODUCT, member_types=member_types, n_jobs=n_jobs)
        assert model.member_weights_["tensor_train"] > 0.1
        return predict_moments(model, X)

    expected = fit_and_predict(1)
    assert_array_equal(fit_and_predict(2), expected)
    cluster = LocalCluster(
        n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster), parallel_config(backend="dask"):
        assert_array_equal(fit_and_predict(2), expected)


@for_both_ensembles
@pytest.mark.parametrize(
    "member_types",
    [["additive"], ["kernel"], ["tensor_train"], ["tensor_train", "kernel"], None],
    ids=str,
)
def test_member_types_restricts_members_and_weights(name, member_types, tmp_path):
    model = fit_estimator(name, X, PRODUCT, member_types=member_types)
    weights = model.member_weights_
    assert set(weights) == set(member_types or MEMBER_CLASSES)
    assert sum(weights.values()) == pytest.approx(1)
    assert min(weights.values()) >= 0
    expected_classes = {MEMBER_CLASSES[key] for key, weight in weights.items() if weight > 1e-6}
    classes = {type(member) for member in model.model_.functions[0].members}
    assert expected_classes <= classes <= {MEMBER_CLASSES[key] for key in weights}
    loaded = reload_model(model, tmp_path)
    assert loaded.member_weights_ == weights
    assert_array_equal(predict_moments(loaded, X), predict_moments(model, X))


def test_member_weights_lists_each_target():
    model = make_regressor("additive", "kernel").fit(X, np.column_stack([y, PRODUCT]))
    additive_target, product_target = model.member_weights_
    assert additive_target["additive"] > product_target["additive"]


def test_validation_names_fold_type():
    model = make_regressor("additive")
    assert model.fit(X, y).validation_ == "random"
    assert model.fit(X, y, groups=np.arange(len(X)) // 3).validation_ == "groups"


def test_oof_rows_are_indices_into_training_table():
    weights = np.resize([0.0, 1.0], len(X))
    model = fit_estimator("AutoBTTKMRegressor", X, y, weights, n_members=4)
    assert weights[model.oof_rows_].all()
    assert_allclose(model.oof_dist_.mean(), y[model.oof_rows_], atol=0.5)


def test_duplicate_rows_share_oof_prediction():
    model = fit_estimator("AutoBTTKMRegressor", np.vstack([X, X]), np.tile(y, 2))
    assert_array_equal(model.oof_rows_, np.arange(2 * len(X)))
    assert_array_equal(*np.split(model.oof_dist_.mean(), 2))
