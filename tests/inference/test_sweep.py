from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference_engine import (
    ADDITIVE_LEVELS,
    EXACT_TOLERANCE,
    LEVELS,
    NETWORK_NAMES,
    ReferenceEngine,
    assert_close,
    get_row_features,
    make_problem,
    to_dense_core,
    to_dense_features,
)

from bttkm.features.design import BasisConfig
from bttkm.features.points import Points
from bttkm.inference import start
from bttkm.inference.column import Column
from bttkm.inference.gamma import Gamma
from bttkm.inference.gaussian import NumericalError
from bttkm.inference.likelihoods import Observations
from bttkm.inference.priors import ZeroMeanPrior
from bttkm.inference.rows.blocks import BlockConfig
from bttkm.inference.sweep import MAX_FLOAT32_NOISE_PRECISION, Inference, Schedule
from bttkm.members.network.model import FittedNetwork

PRIOR = ZeroMeanPrior(Gamma(1e-3, 1e-2), Gamma(1e-2, 1e-3))
PLAIN = Schedule(fixed_noise=False, max_iter=4, tol=0.0)
SLICES = replace(PLAIN, covariance="slices", solver_tolerance=EXACT_TOLERANCE)
SMALL_BLOCKS = BlockConfig(min_split_rows=1, max_block_rows=11, max_batch_tiles=4)
CASES = {
    "many, few and one distinct values": {},
    "a prior mean": {"prior_mean": True},
    "row weights": {"weighted": True},
    "one input": {"inputs": [0]},
    "few values at both ends": {"inputs": [1, 0, 3], "prior_mean": True},
    "rank one": {"rank": 1},
    "powers through their few products": {"basis": BasisConfig("power", 7, False, 0.2), "rank": 2},
    "binned cosines": {
        "basis": BasisConfig("cosine", 7, True, bins=30),
        "rank": 2,
        "prior_mean": True,
    },
    "a user's basis": {
        "basis": BasisConfig(lambda x, M: np.cos(np.outer(x - 1, range(M)) / 2), 3, False)
    },
    "a category": LEVELS | {"prior_mean": True, "weighted": True},
    "categories at both ends": LEVELS | {"inputs": [1, 0, 1], "prior_mean": True},
    "a category of additive effects": ADDITIVE_LEVELS | {"prior_mean": True, "weighted": True},
    "additive effects at both ends": ADDITIVE_LEVELS | {"inputs": [1, 0, 1], "prior_mean": True},
}


def assert_matches_reference(inference, schedule=PLAIN):
    reference = ReferenceEngine(inference)
    reference.run_sweeps(PRIOR, schedule)
    inference.run(PRIOR, schedule)
    for d, factor in enumerate(inference.posterior.factors):
        assert_close(to_dense_core(factor.core)[0], reference.means[d])
        assert_close(to_dense_core(factor.core)[1], reference.covariances[d])
        assert_close(factor.core.log_det, reference.compute_log_det(d))
        assert_close(factor.feature_precision, reference.deltas[d])
    for actual, expected in zip(
        inference.posterior.rank_precisions, reference.lambdas, strict=True
    ):
        assert_close(actual, expected)
    mean, variance = reference.compute_moments(reference.features)
    assert_close(inference.mean, mean)
    assert_close(inference.variance, variance)
    assert_close(inference.likelihood.precision, reference.tau)
    assert mean.std() > 0.1  # two fits that had both collapsed would agree too
    return reference


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("schedule", [PLAIN, SLICES], ids=lambda schedule: schedule.covariance)
def test_sweeps_match_reference(network_name, case, schedule):
    inference, terms, X = make_problem(network_name, **CASES[case])
    reference = assert_matches_reference(inference, schedule)

    new_rows = X[:9] + np.random.RandomState(1).uniform(-1, 1, X[:9].shape)
    for j in np.flatnonzero(reference.is_category):
        new_rows[:, j] = [0, 1, 2, -1, np.nan, 2, 1, 0, 7]
    fitted = FittedNetwork.from_posterior(inference.posterior, terms, 0.0, np.ones(len(X)))
    features = [
        term.basis.compute_features(new_rows[:, term.variable.input_index]) for term in terms
    ]
    mean, variance = reference.compute_moments([to_dense_features(values) for values in features])
    # Fitted models store level effects and the factors of slices in single precision.
    mean_rtol = 1e-6 if any(reference.is_category) else 1e-8
    variance_rtol = 1e-6 if schedule is SLICES else mean_rtol
    assert_close(fitted.predict_mean(Points(new_rows)), mean, mean_rtol)
    assert_close(fitted.predict_moments(Points(new_rows))[0], mean, mean_rtol)
    assert_close(fitted.predict_moments(Points(new_rows))[1], variance, variance_rtol)


@pytest.mark.parametrize("options", [LEVELS, ADDITIVE_LEVELS])
def test_unseen_level_has_shared_mean_and_prior_variance(options):
    inference = make_problem("train", prior_mean=True, **options).inference
    inference.update_cores(PRIOR, SLICES)
    mean, covariance = to_dense_core(inference.posterior.factors[1].core)
    unseen = covariance.reshape(9, 5, 9, 5)[:, -1, :, -1]
    variance = (
        ReferenceEngine(inference).free_masks[1][..., -1]
        / inference.posterior.compute_prior_precision(1)[..., 1]
    )
    assert_close(unseen, np.diag(variance.ravel()))
    assert np.count_nonzero(variance) == (9 if options is LEVELS else 1)
    assert not mean[..., -1].any()
    assert mean[..., -2].any()


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
@pytest.mark.parametrize("schedule", [PLAIN, SLICES], ids=lambda schedule: schedule.covariance)
def test_float32_fit_is_close_to_float64(network_name, schedule):
    single, double = (
        make_problem(
            network_name, row_count=300, prior_mean=True, use_float32=use_float32, **LEVELS
        ).inference
        for use_float32 in (True, False)
    )
    for inference in (single, double):
        inference.run(PRIOR, schedule)
    assert 1e-9 < np.abs(single.mean - double.mean).max() < 0.01
    assert np.abs(single.variance - double.variance).mean() < 0.05 * double.variance.mean()


def test_high_noise_precision_disables_float32():
    single, double = (
        make_problem("train", use_float32=use_float32).inference for use_float32 in (True, False)
    )
    for inference in (single, double):
        inference.likelihood = replace(
            inference.likelihood, precision=2 * MAX_FLOAT32_NOISE_PRECISION
        )
        inference.update_moments()
        inference.run(PRIOR, Schedule(max_iter=2))
    assert_array_equal(single.mean, double.mean)


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
def test_fixed_noise_updates_only_after_last_sweep(network_name):
    assert_matches_reference(make_problem(network_name).inference, replace(PLAIN, fixed_noise=True))


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
@pytest.mark.parametrize("use_checkpointing", [False, True])
def test_blocks_and_checkpointing_match_reference(network_name, use_checkpointing):
    config = replace(SMALL_BLOCKS, max_accumulator_bytes=0) if use_checkpointing else SMALL_BLOCKS
    inputs = [0, 1, 2, 3, 4, 1, 0, 3, 4, 2]
    inference = make_problem(
        network_name, inputs=inputs, rank=2, weighted=True, prior_mean=True, block_config=config
    ).inference
    assert [len(block.right_accumulators) for block in inference.row_blocks.blocks] == [
        4 if use_checkpointing else 10
    ] * 4
    assert_matches_reference(inference)


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
def test_blocks_without_some_levels_match_reference(network_name):
    inference, terms, _ = make_problem(network_name, prior_mean=True, **LEVELS)
    order = np.argsort(terms[1].column.codes)
    columns = [term.select_rows(order).column for term in terms]
    observations = inference.observations.select_rows(order)
    assert_matches_reference(
        Inference(
            inference.posterior,
            columns,
            observations,
            inference.likelihood,
            block_config=SMALL_BLOCKS,
        ),
        SLICES,
    )


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
def test_threaded_fit_is_bitwise_identical(network_name):
    serial = make_problem(network_name, block_config=SMALL_BLOCKS).inference
    with ThreadPoolExecutor(3) as pool:
        threaded = make_problem(
            network_name, map_function=pool.map, block_config=SMALL_BLOCKS
        ).inference
        assert threaded.run(PRIOR, PLAIN) == serial.run(PRIOR, PLAIN)
    assert_array_equal(threaded.mean, serial.mean)


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
def test_integer_weights_equal_repeated_rows(network_name):
    weighted = make_problem(network_name).inference
    repeated = make_problem(network_name).inference
    counts = np.arange(40) % 4
    weighted.observations = weighted.observations._replace(weights=counts.astype(float))
    columns = [Column(c.features, np.repeat(c.codes, counts)) for c in repeated.columns]
    observations = Observations(
        np.repeat(repeated.observations.targets, counts), np.ones(counts.sum())
    )
    repeated = Inference(repeated.posterior, columns, observations, repeated.likelihood)
    assert_close(weighted.run(PRIOR, PLAIN).elbos, repeated.run(PRIOR, PLAIN).elbos)
    assert_close(np.repeat(weighted.mean, counts), repeated.mean)


def test_tempering_scales_precision_and_offset_shifts_mean():
    tempered = make_problem("train").inference
    plain = make_problem("train").inference
    tempered.observations = tempered.observations._replace(
        targets=tempered.observations.targets + 5.0
    )
    tempered.set_offset(5.0)
    plain.likelihood = replace(plain.likelihood, precision=2.5 * plain.likelihood.precision)
    tempered.run(PRIOR, replace(PLAIN, fixed_noise=True, tempering=2.5))
    plain.run(PRIOR, replace(PLAIN, fixed_noise=True))
    assert_close(tempered.mean - 5.0, plain.mean)


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
def test_moments_match_full_weight_tensor(network_name):
    inference = make_problem(network_name, inputs=[0, 1, 4], rank=2, prior_mean=True).inference
    inference.run(PRIOR, PLAIN)
    reference = ReferenceEngine(inference)
    second_moments = [reference.compute_second_moment(d) for d in range(3)]
    if network_name == "train":
        w = np.einsum("zai,abj,bzk->ijk", *reference.means)
        ww = np.einsum("zaiyAI,abjABJ,bzkByK->ijkIJK", *second_moments, optimize=True)
    else:
        w = np.einsum("ri,rj,rk->ijk", *reference.means)
        ww = np.einsum("riRI,rjRJ,rkRK->ijkIJK", *second_moments)
    Phi = np.einsum("ni,nj,nk->nijk", *get_row_features(inference)).reshape(40, -1)
    covariance = ww.reshape(w.size, -1) - np.outer(w, w)
    assert_close(inference.mean, Phi @ w.ravel())
    assert_close(inference.variance, np.diag(Phi @ covariance @ Phi.T))


def test_run_stops_at_tolerance_and_reports_convergence():
    assert not make_problem("train").inference.run(PRIOR, PLAIN).converged
    elbos, converged = make_problem("train").inference.run(
        PRIOR, replace(PLAIN, max_iter=500, tol=1e-3)
    )
    changes = np.abs(np.diff(elbos) / elbos[1:])
    assert converged
    assert changes[-1] < 1e-3 <= changes[:-1].min()


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
def test_overflow_raises(network_name):
    inference = make_problem(network_name).inference
    huge = [1e80 * factor.core.mean for factor in inference.posterior.factors]
    posterior = start.initialize_posterior(inference.posterior.network, inference.columns, huge)
    with np.errstate(all="ignore"), pytest.raises(NumericalError):
        Inference(posterior, inference.columns, inference.observations, inference.likelihood)


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
@pytest.mark.parametrize("max_accumulator_bytes", [0, 1e9])
@pytest.mark.parametrize("inputs", [[0, 4, 1, 3, 2, 1], [1, 3, 1]])
def test_merged_rows_match_reference(network_name, max_accumulator_bytes, inputs):
    config = BlockConfig(min_merge_rows=1, max_accumulator_bytes=max_accumulator_bytes)
    inference = make_problem(
        network_name, inputs=inputs, rank=2, weighted=True, prior_mean=True, block_config=config
    ).inference
    (block,) = inference.row_blocks.blocks
    assert [tiling.is_merged for tiling in block.tilings] == [
        index in (1, 2, 3) for index in inputs
    ]
    assert_matches_reference(inference)


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
def test_merged_rows_stay_valid_when_columns_are_removed(network_name):
    inference = make_problem(
        network_name, inputs=[0, 4, 1, 3, 2], block_config=BlockConfig(min_merge_rows=1)
    ).inference
    del inference.posterior.factors[2], inference.columns[2]
    if network_name == "train":
        del inference.posterior.rank_precisions[2]
    inference.row_blocks.select_columns([0, 1, 3, 4])
    inference.update_moments()
    assert_matches_reference(inference)


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
@pytest.mark.parametrize("prior_mean", [False, True])
def test_numerical_subspace_is_smaller_and_close_to_exact_solve(network_name, prior_mean):
    options = {"basis": BasisConfig("power", 20, False, 0.2), "rank": 2, "prior_mean": prior_mean}
    exact = make_problem(network_name, inputs=[0, 1, 4], **options).inference
    reduced = make_problem(network_name, inputs=[0, 1, 4], **options).inference
    exact_elbos = exact.run(PRIOR, PLAIN).elbos
    reduced_elbos = reduced.run(PRIOR, replace(PLAIN, subspace_tol=1e-3)).elbos
    assert reduced.posterior.factors[0].core.covariance_triangle.shape[-1] < 17
    assert_close(reduced.mean, exact.mean, 1e-3)
    assert_close(reduced.variance, exact.variance, 1e-2)
    assert_close(reduced_elbos, exact_elbos, 1e-3)

    # The moments and the entropy are exact for the restricted posterior.
    reference = ReferenceEngine(reduced)
    assert_close(reduced.variance, reference.compute_moments(reference.features)[1])
    assert_close(reduced.posterior.factors[0].core.log_det, reference.compute_log_det(0))
