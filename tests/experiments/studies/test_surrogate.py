import numpy as np
import pandas as pd
import pytest
from command_line import get_error_message, run_command
from numpy.testing import assert_allclose

from bttkm.experiments.baselines.surrogates import SparseChaos, suggest_by_expected_improvement
from bttkm.experiments.studies import surrogate
from bttkm.experiments.studies.functions import FUNCTIONS


def test_the_true_indices_are_the_analytic_ones():
    expected = [[0.3139, 0.5576], [0.4424, 0.4424], [0, 0.2437]]
    assert_allclose(surrogate.compute_true_indices("ishigami"), expected, atol=1e-4)
    variances = 1 / (3 * (1 + np.array([0, 1, 4.5, 9, 99, 99, 99, 99])) ** 2)
    assert_allclose(
        surrogate.compute_true_indices("sobol_g")[:, 0],
        variances / (np.prod(1 + variances) - 1),
        1e-6,
    )


@pytest.mark.parametrize(
    ("name", "point", "value"),
    [("branin", [np.pi, 2.275], 0.397887), ("hartmann", [0.114614, 0.555649, 0.852547], -3.86278)],
)
def test_a_function_has_its_known_minimum(name, point, value):
    function = FUNCTIONS[name]
    assert function(pd.DataFrame([point], columns=list(function.bounds))) == pytest.approx(
        value, 1e-5
    )


def test_the_chaos_finds_a_sparse_polynomial_from_fewer_runs_than_terms():
    X = np.random.default_rng(0).random((140, 6))
    y = X[:, 0] ** 3 + X[:, 1] * X[:, 4]
    assert_allclose(SparseChaos().fit(X[:60], y[:60]).predict(X[60:]), y[60:], atol=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_expected_improvement_finds_minimum_of_noise_free_quadratic(seed):
    """The tuned kernel matrix is numerically singular here, and each point adds a row to it."""
    X = np.random.default_rng(seed).random((20, 2))
    points = suggest_by_expected_improvement(X, np.square(X - 0.3).sum(axis=1), 4, 0)
    assert points.shape == (4, 2)
    assert_allclose(points[0], [0.3, 0.3], atol=0.02)


def test_every_study_runs_and_is_reported(tmp_path):
    overrides = [
        "runs=[20,30]",
        "index_runs=30",
        "explore_start=20",
        "explore_runs=3",
        "search_batches=[1]",
    ]
    for study in ("", "index_", "explore_", "search_"):
        overrides += [f"{study}functions=[branin]", f"{study}repeats=1"]
    results = run_command(tmp_path, "experiment=surrogate", *overrides)
    counts = {"accuracy": 6, "indices": 2, "explore": 3, "search": 2}
    assert results["study"].value_counts().to_dict() == counts
    errors = results.query("study == 'accuracy' and runs == 30").set_index("model")["error"]
    ratio = pd.read_csv(tmp_path / "accuracy.csv")["auto over GP"][0]
    assert ratio == pytest.approx(errors["auto"] / errors["gp"])
    assert (tmp_path / "accuracy.png").exists()


def test_an_unknown_function_is_named(tmp_path):
    assert "borehole" in get_error_message(tmp_path, "experiment=surrogate", "functions=[nothing]")
