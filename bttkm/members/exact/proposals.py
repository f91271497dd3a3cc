"""When an ensemble evaluates the interpolating tensor train."""

from collections.abc import Iterator

from bttkm.members.base import Learner, SelectionState
from bttkm.members.exact.learner import MAX_INPUT_COUNT, MAX_ROW_COUNT, ExactLearner
from bttkm.tuning import EXACT_BASIS_COUNT, EXACT_RANK


def propose_exact(state: SelectionState) -> Iterator[Learner]:
    """Yield the exact candidate for a small regression table that may be free of noise."""
    task = state.task
    is_small = len(task.dataset) <= MAX_ROW_COUNT and len(task.variables) <= MAX_INPUT_COUNT
    if is_small and state.is_noise_free:
        rank = min(EXACT_RANK, task.limits.rank or EXACT_RANK)
        basis_count = min(EXACT_BASIS_COUNT, task.limits.basis_count or EXACT_BASIS_COUNT)
        yield ExactLearner(task, rank, basis_count)
