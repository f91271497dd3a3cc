"""Which tensor trains an ensemble evaluates, and in which order."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from bttkm.members.base import Learner, SelectionState
from bttkm.members.network.learner import TensorTrainLearner
from bttkm.members.task import Limits
from bttkm.tuning import (
    GROWTH_IMPROVEMENT,
    HARD_CLASS_FRACTION,
    MIN_NONADDITIVE_ROWS,
    NOISE_FREE_SIZE,
    TENSOR_TRAIN_SIZES,
    TensorTrainSize,
)


def propose_tensor_trains(state: SelectionState) -> Iterator[Learner]:
    """Yield tensor trains, if the kernel member shows that the table is not additive."""
    outputs = _select_hard_outputs(state)
    improvement = state.improvement_over_additive
    evidence = improvement * len(state.task.dataset) / len(outputs)
    if evidence < MIN_NONADDITIVE_ROWS and improvement < 1.0:
        return
    for sizes in TENSOR_TRAIN_SIZES:
        for size in sizes:
            learner = TensorTrainLearner(state, _limit_size(size, state.task.limits), outputs)
            yield learner
            if state.get_improvement(learner) < GROWTH_IMPROVEMENT:
                break
    if state.is_noise_free and not state.interpolates:
        yield TensorTrainLearner(state, _limit_size(NOISE_FREE_SIZE, state.task.limits), outputs)


def _limit_size(size: TensorTrainSize, limits: Limits) -> TensorTrainSize:
    """Apply the user's ``limits``. The largest built-in size also grows to a higher limit."""

    def apply_limit(field_name: str, limit: int | None) -> int:
        value = getattr(size, field_name)
        if limit and value >= max(
            getattr(other, field_name) for other in chain(*TENSOR_TRAIN_SIZES)
        ):
            return limit
        return min(value, limit or value)

    return size._replace(
        rank=apply_limit("rank", limits.rank),
        basis_count=apply_limit("basis_count", limits.basis_count),
        sweeps=min(size.sweeps, limits.sweeps or size.sweeps),
    )


def _select_hard_outputs(state: SelectionState) -> list[int]:
    """Return the outputs that hold `HARD_CLASS_FRACTION` of the squared out-of-fold residuals.

    The other outputs keep the additive model, so without that member every output is selected.
    """
    task = state.task
    if not state.has_additive_member:
        return list(range(task.family.output_count))
    dataset = task.dataset.select_rows(task.validation_mask)
    errors = task.family.compute_gradient(dataset.targets, state.oof_latent) ** 2 @ dataset.weights
    order = np.argsort(-errors, kind="stable")
    count = np.searchsorted(np.cumsum(errors[order]), HARD_CLASS_FRACTION * errors.sum()) + 1
    return sorted(order[:count].tolist())
