import numpy as np
import pytest
from als.reference_als import draw_cores
from numpy.testing import assert_allclose

from bttkm.als import train_algebra as algebra

SHAPE = (3, 4, 5)
RANKS = (1, 2, 3, 1)


@pytest.fixture
def cores():
    return draw_cores(np.random.default_rng(0), SHAPE, RANKS)


def test_contraction_is_product_of_slices(cores):
    tensor = algebra.contract(cores)
    assert_allclose(tensor, np.einsum("aib,bjc,ckd->ijk", *cores))
    assert_allclose(algebra.contract(algebra.reverse_cores(cores)), tensor.T)


def test_interfaces_factorize_each_unfolding(cores):
    right_interfaces = algebra.compute_right_interfaces(cores)
    for bond, left in enumerate(algebra.compute_left_interfaces(cores)):
        right = right_interfaces[bond]
        assert_allclose(left @ right.T, algebra.unfold_tensor(algebra.contract(cores), bond))
        assert_allclose(algebra.compute_right_grams(cores)[bond], right.T @ right)


def test_qr_returns_orthogonal_core(cores):
    orthogonal, triangular = algebra.factorize_core(cores[1])
    assert_allclose(orthogonal @ triangular, cores[1])
    assert_allclose(algebra.propagate_gram(np.eye(2), orthogonal), np.eye(3), atol=1e-12)


def test_tt_svd_recovers_exact_tensor_train(cores):
    tensor = algebra.contract(cores)
    assert algebra.select_ranks_by_tolerance(tensor, 1e-10) == RANKS
    assert_allclose(algebra.contract(algebra.compute_tt_svd(tensor, RANKS)), tensor)


@pytest.mark.parametrize("tolerance", [0.1, 0.4, 0.7, 0.95])
def test_tt_svd_meets_tolerance(tolerance):
    tensor = np.random.default_rng(2).normal(size=(4, 3, 5, 4))
    cores = algebra.compute_tt_svd(tensor, algebra.select_ranks_by_tolerance(tensor, tolerance))
    assert np.linalg.norm(algebra.contract(cores) - tensor) <= tolerance * np.linalg.norm(tensor)


def test_clipped_ranks_are_bounded_from_both_sides():
    assert algebra.clip_ranks((2, 3, 2, 2), (1, 9, 9, 1, 1)) == (1, 2, 2, 1, 1)


def test_full_ranks_have_one_degree_of_freedom_per_entry():
    cores = algebra.compute_tt_svd(np.ones(SHAPE), (1, 3, 5, 1))
    assert algebra.count_degrees_of_freedom(cores) == 60


def test_sum_and_distance_match_dense_tensors(cores):
    other = draw_cores(np.random.default_rng(1), SHAPE, (1, 3, 2, 1))
    difference = algebra.contract(cores) - algebra.contract(other)
    assert_allclose(
        algebra.contract(algebra.add_tensor_trains(cores, 2, other, -2)), 2 * difference
    )
    assert algebra.compute_squared_distance(cores, other) == pytest.approx(np.sum(difference**2))


def test_truncation_removes_redundant_ranks(cores):
    truncated = algebra.truncate_ranks(algebra.add_tensor_trains(cores, 0.5, cores, 0.5), RANKS)
    assert algebra.get_ranks(truncated) == RANKS
    assert_allclose(algebra.contract(truncated), algebra.contract(cores))
