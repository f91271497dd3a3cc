"""The fitted attributes of the single-network estimators: their posterior and its diagnostics."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bttkm.errors import InputError
from bttkm.estimators.base import TableEstimator, make_target_property
from bttkm.features.points import Points
from bttkm.inference.cores.base import FittedCore
from bttkm.members.network.model import FittedNetwork
from bttkm.members.network.sampled import SampledNetwork
from bttkm.model.multi_output import MultiOutput
from bttkm.resources import get_available_memory
from bttkm.typing import Array

type NetworkMember = FittedNetwork | SampledNetwork


class NetworkAttributes(TableEstimator):
    """With more than two classes, an attribute of a network lists its value for each class."""

    @make_target_property
    def cores_(self) -> Any:
        """The posterior mean of each core: (R, M, R') in a tensor train, and (M, R) in CP.

        After Gibbs sampling, each core has a leading axis over the stored draws instead.
        """
        return self._map_members(
            lambda member: [np.moveaxis(weights, -1, -2) for weights in _get_weights(member)]
        )

    @make_target_property
    def core_covariances_(self) -> Any:
        """The variational posterior covariance of each ``cores_[d].ravel()``, as a dense matrix."""
        return self._map_members(_compute_covariances)

    @make_target_property
    def core_inputs_(self) -> Any:
        """The position of each core's input. A pruned input has no core, and a date has several."""
        return self._map_members(lambda member: [core.input_index for core in member.cores])

    @make_target_property
    def ranks_(self) -> Any:
        """R_1 … R_{D+1} of a tensor train, and [R] in CP."""

        def get_ranks(member: NetworkMember) -> list[int]:
            right_ranks = [weights.shape[-2] for weights in _get_weights(member)]
            return right_ranks[:1] if self._method == "cp" else [1, *right_ranks]

        return self._map_members(get_ranks)

    @make_target_property
    def n_basis_(self) -> Any:
        """The number of features M_d of each core, after pruning."""
        return self._map_members(
            lambda member: [weights.shape[-1] for weights in _get_weights(member)]
        )

    @make_target_property
    def rank_precisions_(self) -> Any:
        """The variational E[λ] of each bond."""
        return _unwrap_single_output(self.summary_.rank_precisions)

    @make_target_property
    def feature_precisions_(self) -> Any:
        """The variational E[δ] of each core. A category has two: shared, and of its levels."""
        return _unwrap_single_output(self.summary_.feature_precisions)

    @make_target_property
    def lower_bounds_(self) -> Any:
        """The ELBO after each variational sweep of the last ``fit``."""
        return _unwrap_single_output(self.summary_.elbos)

    @make_target_property
    def n_iter_(self) -> int:
        """The number of variational sweeps of the last ``fit``."""
        return self.summary_.sweeps

    @make_target_property
    def converged_(self) -> bool:
        """Whether the ELBO met ``tol`` or, after sampling, the chains mixed. False if collapsed."""
        return self.summary_.converged

    @make_target_property
    def collapsed_(self) -> bool:
        """Whether a network's posterior collapsed to a constant although its target varies."""
        return self.summary_.collapsed

    @make_target_property
    def r_hat_(self) -> float:
        """After sampling, the split R-hat of f that 90 % of the training rows do not exceed."""
        return max(member.r_hat for member in self._get_sampled_members())

    @make_target_property
    def effective_sample_size_(self) -> float:
        """After sampling, the effective sample size of f that 90 % of the training rows reach."""
        return min(member.effective_sample_size for member in self._get_sampled_members())

    def compute_features(self, X: Any) -> Any:
        """Return the features that each of ``cores_`` is contracted with.

        Parameters
        ----------
        X : array or data frame of shape (N, D)

        Returns
        -------
        list of arrays of shape (N, M_d)
            One for each core. With multiple targets or over two classes, one such list for each.
        """
        inputs = self._encode_inputs(X)
        if isinstance(self.model_, MultiOutput):
            return [estimator.compute_features(X) for estimator in self._split_by_target()]
        points = Points(inputs)
        return self._map_members(
            lambda member: [
                points.multiply_features(
                    core.input_index, core.basis, np.eye(len(core.feature_means))
                )
                for core in member.cores
            ]
        )

    def _get_members(self) -> list[NetworkMember]:
        """Return the network of each output."""
        return [function.members[0] for function in self.model_.functions]

    def _get_sampled_members(self) -> list[SampledNetwork]:
        members = [member for member in self._get_members() if isinstance(member, SampledNetwork)]
        if not members:
            raise AttributeError('Only a fit with inference="gibbs" has chain diagnostics.')
        return members

    def _map_members(self, function: Callable[[NetworkMember], Any]) -> Any:
        return _unwrap_single_output([function(member) for member in self._get_members()])


def _unwrap_single_output(values: list[Any]) -> Any:
    """Return the only output's value as it is, and otherwise the list."""
    return values[0] if len(values) == 1 else values


def _get_weights(member: NetworkMember) -> list[Array]:
    """Return each core's mean (*ranks, M), or its draws (S, *ranks, M)."""
    if isinstance(member, SampledNetwork):
        return [core.weights for core in member.cores]
    return [core.core.mean for core in member.cores]


def _compute_covariances(member: NetworkMember) -> list[Array]:
    """Return the covariance of each core, in the order of the entries of ``cores_``."""
    if isinstance(member, SampledNetwork):
        raise AttributeError("A sampled model has no core_covariances_; cores_ holds its draws.")
    cores = [input_core.core for input_core in member.cores]
    matrix_bytes = [8.0 * core.mean.size**2 for core in cores]
    required_bytes = sum(matrix_bytes) + 2 * max(matrix_bytes)
    if required_bytes > get_available_memory():
        raise InputError(
            f"core_covariances_ needs {required_bytes / 1e9:,.1f} GB, more than is available."
        )
    return [_reorder_covariance(core) for core in cores]


def _reorder_covariance(core: FittedCore) -> Array:
    indices = np.arange(core.mean.size).reshape(core.mean.shape)
    indices = np.moveaxis(indices, -1, -2).ravel()
    return core.compute_covariance()[np.ix_(indices, indices)]
