"""`BayesianALS`: a tensor train with a Gaussian posterior on each core, from noisy tensors."""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from bttkm.als import inputs, records, train_algebra  # noqa: F401  (records registers its codecs)
from bttkm.als.completion.fit import fit_completion
from bttkm.als.completion.observations import Observations
from bttkm.als.completion.posterior import CompletionPosterior
from bttkm.als.misfit import SampleSketch
from bttkm.als.posterior import TensorPosterior
from bttkm.als.recursion import RecursionStart, initialize_recursion
from bttkm.als.sweep import run_sweeps
from bttkm.als.train_algebra import TensorTrain
from bttkm.errors import InputError
from bttkm.inference.gaussian import NumericalError
from bttkm.model.summary import NetworkSummary
from bttkm.parameters import check_parameters
from bttkm.resources import limit_blas_threads
from bttkm.storage import model_file
from bttkm.typing import Array

_UNSUPPORTED_IN_COMPLETION = {
    "rank_tol": "a TT-SVD needs every entry; give ranks, or let them be learned",
    "prior_mean": "the prior of each core is learned from its slices",
    "prior_covariance": "the prior of each core is learned from its slices",
}


class BayesianALS(BaseEstimator):
    """Estimate a low-rank tensor from noisy samples of it, with a standard deviation per entry.

    Complete tensors go through the recursion of Menzen, Kok and Batselier (2021), in which each
    posterior is the next prior. If the first tensor has missing entries, the model is a tensor
    completion: a Gibbs sampler learns the cores, their priors, the ranks and the noise.

    Parameters
    ----------
    ranks : int or sequence of int, optional
        The maximum rank, or the rank of each bond. By default those of `prior_mean`, or else those
        from `rank_tol`, or else the number of components above the noise level.
        A complete noise-free tensor of lower ranks keeps those.
    rank_tol : float, optional
        Use the ranks at which a TT-SVD of the first tensor has this relative error.
        For complete tensors only.
    noise_variance : float, optional
        σ² of each entry. By default it is estimated from the first tensor's TT-SVD residual; a
        completion learns a product of one factor per slice.
    prior_mean : list of (r, m, r') arrays, optional
        Zero by default. The sweeps start here if it has full ranks, and otherwise at a TT-SVD.
        For complete tensors only.
    prior_covariance : float or list, optional
        One variance for every entry, or for each core a variance or the covariance matrix of
        ``core.ravel()``. ``numpy.inf`` gives plain ALS. The default is diffuse at the data's scale.
        For complete tensors only.
    orthogonalize : bool
        Keep the other cores orthogonal by QR. It gives the same tensor, better conditioned.
        A completion ignores it.
    max_iter : int
        The maximum number of sweeps per complete tensor, or of burn-in iterations of a completion.
    tol : float
        Stop when a sweep changes the estimate by less than this fraction. A completion ignores it.
    n_draws : int
        The number of posterior draws that a completion averages.
    random_state : int, RandomState or None
        The seed of a completion's sampler.

    Attributes
    ----------
    cores_ : list of (r, m, r') arrays
        The posterior mean.
    core_covariances_ : list of (r m r', r m r') arrays
        For each core, the posterior covariance of ``core.ravel()``.
    ranks_ : tuple of int
        All D + 1 ranks.
    shape_ : tuple of int
        The tensor's shape.
    noise_variance_ : float
        σ², as it was given or estimated, averaged over the entries.
    n_samples_seen_ : int
        The number of tensors that were fitted.
    n_iter_, converged_ : int, bool
        The sweeps or burn-in iterations of the latest call, and whether they converged.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> tensor = np.einsum("ir,jr,kr->ijk", *rng.normal(size=(3, 10, 2)))
    >>> first, second = tensor + 0.1 * rng.normal(size=(2, 10, 10, 10))
    >>> model = BayesianALS(ranks=2).fit(first).partial_fit(second)
    >>> model.ranks_, model.n_samples_seen_
    ((1, 2, 2, 1), 2)
    >>> mean, std = model.predict(return_std=True)
    >>> bool(np.std(mean - tensor) < 0.03), std.shape
    (True, (10, 10, 10))

    With half of the entries missing:

    >>> first[rng.random(first.shape) < 0.5] = np.nan
    >>> bool(np.std(BayesianALS().fit(first).predict() - tensor) < 0.06)
    True
    """

    _method = "als"
    model_: TensorPosterior | CompletionPosterior

    def __init__(
        self,
        ranks: int | Sequence[int] | None = None,
        *,
        rank_tol: float | None = None,
        noise_variance: float | None = None,
        prior_mean: Sequence[ArrayLike] | None = None,
        prior_covariance: float | Sequence[ArrayLike] | None = None,
        orthogonalize: bool = True,
        max_iter: int = 50,
        tol: float = 1e-4,
        n_draws: int = 100,
        random_state: Any = 0,
    ) -> None:
        self.ranks = ranks
        self.rank_tol = rank_tol
        self.noise_variance = noise_variance
        self.prior_mean = prior_mean
        self.prior_covariance = prior_covariance
        self.orthogonalize = orthogonalize
        self.max_iter = max_iter
        self.tol = tol
        self.n_draws = n_draws
        self.random_state = random_state

    def fit(self, tensor: ArrayLike, y: None = None) -> Self:
        """Start from the prior, and condition on one noisy tensor.

        Parameters
        ----------
        tensor : array with two or more axes
            Real entries. NaN and masked entries are missing.
        y : None
            Ignored.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If a parameter or the tensor is invalid, or the fit would not fit in memory.
        NumericalError
            If the tensor and the prior do not determine cores of these ranks.
        """
        self._check_parameters()
        sample = inputs.validate_tensor(tensor)
        if not np.any(sample, where=~np.isnan(sample)):
            raise InputError(
                "tensor's observed entries are all zeros, so the cores have no direction or scale"
            )
        if np.isnan(sample).any():
            return self._fit_completion(Observations.from_tensor(sample), sample_count=1)
        start = initialize_recursion(
            sample,
            ranks=self.ranks,
            rank_tol=self.rank_tol,
            noise_variance=self.noise_variance,
            prior_mean=self.prior_mean,
            prior_covariance=self.prior_covariance,
        )
        sketch = SampleSketch.from_sample(sample, start.noise_variance)
        return self._fit_recursion(sample, start, sketch, sample_count=1)

    def partial_fit(self, tensor: ArrayLike, y: None = None) -> Self:
        """Condition on one more noisy sample of the same tensor. A failure changes nothing.

        In the recursion, the last posterior is the prior and the ranks stay. A completion is fitted
        again to the pooled entries of all samples. On an unfitted model this is `fit`.

        Parameters
        ----------
        tensor : array of shape ``shape_``
            It may have missing entries if the first tensor had.
        y : None
            Ignored.

        Returns
        -------
        self

        Raises
        ------
        InputError, NumericalError
            As in `fit`.
        """
        if not hasattr(self, "model_"):
            return self.fit(tensor)
        self._check_parameters()
        sample = inputs.validate_tensor(tensor)
        if sample.shape != self.shape_:
            raise InputError(
                f"tensor has shape {sample.shape}, but the earlier ones had shape {self.shape_}"
            )
        model = self.model_
        noise_variance = float(self.noise_variance or model.noise_variance)
        sample_count = model.sample_count + 1
        if isinstance(model, CompletionPosterior):
            if model.measurements is None:
                raise InputError(
                    "partial_fit pools tensor with the entries that were observed before, which "
                    "this model's file does not hold: save it with include_training_data=True"
                )
            observations = Observations(model.pattern, model.measurements)
            pooled = observations.add_sample(sample, noise_variance / model.noise_variance)
            return self._fit_completion(pooled, sample_count)
        if np.isnan(sample).any():
            raise InputError(
                "tensor contains NaN or masked entries, but this model started from a complete "
                "tensor, and keeps no entries to pool them with: call fit on a tensor with missing "
                "entries first, and partial_fit on the others"
            )
        start = RecursionStart(model.cores, model.means, noise_variance)
        with limit_blas_threads():
            sketch = model.extend_sketch(sample, noise_variance)
        return self._fit_recursion(sample, start, sketch, sample_count)

    def predict(self, *, return_std: bool = False, include_noise: bool = False) -> Any:
        """Return the posterior mean of the tensor, and optionally each entry's standard deviation.

        Parameters
        ----------
        return_std : bool
            Whether to return the standard deviation too.
        include_noise : bool
            Whether the standard deviation is that of a measurement, such as a missing entry would
            have been. By default it is that of the noise-free tensor.

        Returns
        -------
        ndarray of shape ``shape_``, or two of them
        """
        mean = train_algebra.contract(self.cores_)
        if not return_std:
            return mean
        with limit_blas_threads():
            variances = self.model_.compute_entry_variances()
        if include_noise:
            variances += self.model_.compute_noise_variances()
        return mean, np.sqrt(variances)

    def covariance_train(self) -> list[Array]:
        """Return the covariance of the noise-free tensor, as a TT matrix.

        Returns
        -------
        list of (R, m, m, R') arrays
            The covariance of entries i and j is the product of the matrices
            ``cores[d][:, i[d], j[d], :]``. An inner R is twice the square of its bond's rank, plus
            1 if the samples show a misfit.

        Raises
        ------
        InputError
            If the cores would not fit in memory.
        """
        inputs.check_float_count(
            10 * sum(core.size**2 for core in self.cores_),
            f"the covariance train at ranks {self.ranks_}",
            "lower ranks, or use predict(return_std=True)",
        )
        return self.model_.build_covariance_train()

    @property
    def cores_(self) -> TensorTrain:
        return self._get_model().means

    @property
    def core_covariances_(self) -> list[Array]:
        sizes = [core.size for core in self.cores_]
        inputs.check_float_count(
            3 * sum(size**2 for size in sizes),
            f"the cores' covariance matrices at ranks {self.ranks_}",
            "lower ranks",
        )
        covariances = self.model_.compute_core_covariances()
        return [array.reshape(size, size) for array, size in zip(covariances, sizes, strict=True)]

    @property
    def shape_(self) -> tuple[int, ...]:
        return train_algebra.get_tensor_shape(self.cores_)

    @property
    def ranks_(self) -> tuple[int, ...]:
        return train_algebra.get_ranks(self.cores_)

    @property
    def noise_variance_(self) -> float:
        return self._get_model().noise_variance

    @property
    def n_samples_seen_(self) -> int:
        return self._get_model().sample_count

    @property
    def n_iter_(self) -> int:
        return self.summary_.sweeps

    @property
    def converged_(self) -> bool:
        return self.summary_.converged

    def save(self, path: str | os.PathLike[str], *, include_training_data: bool = False) -> None:
        """Write the model for `bttkm.load`.

        Parameters
        ----------
        path : str or path
            Exactly this file is written. It keeps its old content if the write fails.
        include_training_data : bool
            Whether the file of a completion holds the observed values. Only `partial_fit` needs
            them. The file always holds their indices.
        """
        model_file.save(self, path, include_training_data=include_training_data)

    def _check_parameters(self) -> None:
        check_parameters(self.get_params(deep=False), inputs.PARAMETER_CONSTRAINTS)

    def _get_model(self) -> TensorPosterior | CompletionPosterior:
        """Return ``model_``, or raise `NotFittedError`."""
        check_is_fitted(self)
        return self.model_

    def _fit_recursion(
        self, sample: Array, start: RecursionStart, sketch: SampleSketch, sample_count: int
    ) -> Self:
        """Condition ``start`` on the complete ``sample``; ``sketch`` already includes it."""
        try:
            with limit_blas_threads():
                result = run_sweeps(
                    sample,
                    start.priors,
                    start.initial_means,
                    start.noise_variance,
                    orthogonalize=self.orthogonalize,
                    max_sweeps=self.max_iter,
                    tol=self.tol,
                )
        except NumericalError as error:
            raise NumericalError(
                "the tensor and the prior do not determine cores of ranks "
                f"{train_algebra.get_ranks(start.initial_means)}: lower ranks or prior_covariance"
            ) from error
        self.model_ = TensorPosterior(result.cores, start.noise_variance, sample_count, sketch)
        self.summary_ = NetworkSummary([], [], [], result.sweep_count, result.converged)
        return self

    def _fit_completion(self, observations: Observations, sample_count: int) -> Self:
        """Run the Gibbs sampler on ``observations``, which pool ``sample_count`` tensors."""
        for name, reason in _UNSUPPORTED_IN_COMPLETION.items():
            if getattr(self, name) is not None:
                raise InputError(f"{name} must be None for a tensor with missing entries: {reason}")
        ranks = None
        if self.ranks is not None:
            ranks = inputs.validate_ranks(self.ranks, observations.pattern.shape)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        with limit_blas_threads():
            result = fit_completion(
                observations,
                ranks=ranks,
                noise_variance=self.noise_variance,
                max_iterations=self.max_iter,
                draw_count=self.n_draws,
                sample_count=sample_count,
                rng=np.random.default_rng(seed),
            )
        self.model_ = result.posterior
        self.summary_ = NetworkSummary([], [], [], result.iteration_count, result.converged)
        return self
