"""The fit of the single-network estimators: variational inference, then optional sampling."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from bttkm.data.dataset import Dataset
from bttkm.data.schema import Schema
from bttkm.errors import InputError, Option
from bttkm.estimators.bounds import get_input_index
from bttkm.estimators.network_attributes import NetworkAttributes
from bttkm.estimators.network_parameters import NetworkParameters
from bttkm.features.design import Term, build_terms
from bttkm.features.variables import extract_variables
from bttkm.inference.likelihoods import GaussianLikelihood, Likelihood, Observations
from bttkm.members.base import Member
from bttkm.members.network import sampling
from bttkm.members.network.collapse import is_collapsed
from bttkm.members.network.ordering import estimate_dataset_interactions, order_inputs
from bttkm.members.network.restarts import NetworkFit, fit_with_restarts
from bttkm.members.network.trainer import NetworkConfig, NetworkTrainer
from bttkm.members.network.warm_start import Checkpoint, create_checkpoint, resume_fit
from bttkm.model.ensemble import Ensemble
from bttkm.model.noise import StudentNoise
from bttkm.model.summary import NetworkSummary
from bttkm.resources import open_thread_map
from bttkm.typing import Array

PACKAGE_DIRECTORY = str(Path(__file__).parents[1])
COLLAPSE_MESSAGE = (
    "The posterior collapsed to f = 0, so the model predicts a constant although the target "
    "varies. The prior precisions (c0/d0 of the ranks, g0/h0 of the features) outweigh the noise "
    "precision (a0/b0). Lower c0 or g0, raise a0, or use the default prior and init."
)


class OutputFit(NamedTuple):
    """The result for one output. ``noise`` is None for a Bernoulli likelihood."""

    member: Member
    noise: StudentNoise | None
    checkpoint: Checkpoint
    elbos: Array
    converged: bool
    collapsed: bool


class TargetFit(NamedTuple):
    """The latent function and noise model of each output of one target, and their summary."""

    functions: list[Ensemble]
    noises: list[StudentNoise]
    summary: NetworkSummary


@dataclass
class FitState:
    """What one call of ``fit`` collects, and ``warm_start`` continues from.

    ``structure`` has the settings that must not change in a warm start. For each target,
    ``checkpoints`` has one entry per output, and ``chosen_orders`` has the order of the inputs.
    ``input_order`` is the parameter as positions, if it is a list.
    """

    structure: dict[str, Any] = field(default_factory=dict)
    checkpoints: list[list[Checkpoint]] = field(default_factory=list)
    chosen_orders: list[Sequence[int]] = field(default_factory=list)
    input_order: list[int] | None = None


class SingleNetwork(NetworkParameters, NetworkAttributes):
    """One network for each output. A subclass calls `_fit_outputs` in its ``_fit_dataset``."""

    _fitted_state: FitState
    _pending_state: FitState

    def _fit_table(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        self._pending_state = FitState()
        try:
            super()._fit_table(X, y, sample_weight, groups)
            self._fitted_state = self._pending_state
        finally:
            del self._pending_state
        for estimator in self._split_by_target():
            estimator._warn_if_unreliable()
        return self

    def _fit_target(self, unfiltered: Dataset, schema: Schema) -> tuple[Any, Any]:
        state = self._pending_state
        state.structure = {"R_max": self.R_max, "prior": self.prior, "the inputs": schema.names}
        if self._has_labels:
            state.structure["the classes"] = set(unfiltered.targets[unfiltered.weights > 0])
        if not isinstance(self.input_order, str):
            state.input_order = _resolve_input_order(self.input_order, schema)
        state.structure["input_order"] = state.input_order or self.input_order
        return super()._fit_target(unfiltered, schema)

    def _fit_outputs(
        self,
        dataset: Dataset,
        outputs: list[Observations],
        likelihood: Likelihood,
        rng: np.random.RandomState,
    ) -> TargetFit:
        """Fit one network to the inputs of ``dataset`` for each of ``outputs``."""
        config = self._build_config(len(dataset), dataset.input_count)
        self._check_memory(config, dataset, len(outputs))
        checkpoints = self._get_checkpoints()
        fits = []
        with open_thread_map(self.n_jobs) as map_function:
            input_order = self._choose_input_order(dataset, outputs, checkpoints, rng)
            terms = self._build_terms(dataset, config, input_order)
            for output_index, observations in enumerate(outputs):
                create_trainer = partial(
                    NetworkTrainer, config, dataset.inputs, terms, map_function
                )
                checkpoint = checkpoints[output_index] if checkpoints else None
                fit = self._fit_variational(
                    create_trainer, checkpoint, observations, likelihood, rng
                )
                fits.append(self._finalize_output(fit, rng))
        self._pending_state.chosen_orders.append(input_order)
        self._pending_state.checkpoints.append([fit.checkpoint for fit in fits])
        return TargetFit(
            functions=[Ensemble.from_member(fit.member) for fit in fits],
            noises=[fit.noise for fit in fits if fit.noise is not None],
            summary=_summarize_outputs(fits),
        )

    def _check_memory(self, config: NetworkConfig, dataset: Dataset, output_count: int) -> None:
        if self.inference == "gibbs":  # a draw of a core needs its full precision matrix
            config = replace(config, schedule=replace(config.schedule, covariance="full"))
        config.check_memory(len(dataset), dataset.input_count, output_count)

    def _choose_input_order(
        self,
        dataset: Dataset,
        outputs: list[Observations],
        checkpoints: list[Checkpoint] | None,
        rng: np.random.RandomState,
    ) -> Sequence[int]:
        """Return the positions of all inputs, in the order of their cores."""
        if checkpoints:
            return self._fitted_state.chosen_orders[len(self._pending_state.checkpoints)]
        if self._pending_state.input_order is not None:
            return self._pending_state.input_order
        if self.input_order == "given" or self._method == "cp" or dataset.input_count < 3:
            return range(dataset.input_count)
        targets = np.array([observations.targets for observations in outputs])
        interactions = estimate_dataset_interactions(replace(dataset, targets=targets), rng)
        return order_inputs(interactions).tolist()

    def _build_terms(
        self, dataset: Dataset, config: NetworkConfig, input_order: Sequence[int]
    ) -> list[Term]:
        """Return the term of each core. A date's terms stay adjacent."""
        has_cycles = self.basis == "cosine" and config.basis.centred
        variables = extract_variables(
            dataset.inputs, dataset.column_types, dataset.weights, has_cycles
        )
        positions = np.argsort(input_order)
        variables.sort(key=lambda variable: positions[variable.input_index])
        return build_terms(variables, config.basis)

    def _get_checkpoints(self) -> list[Checkpoint] | None:
        """Return the previous fit's checkpoints for the current target, if it is a warm start."""
        if not (self.warm_start and hasattr(self, "model_")):
            return None
        option = Option("warm_start", True)
        previous = getattr(self, "_fitted_state", None)
        if previous is None:
            raise InputError(option, " cannot continue a model that was loaded from a file.")
        for name, value in self._pending_state.structure.items():
            if value != previous.structure[name]:
                raise InputError(option, f" needs {name} to be the same as in the previous fit.")
        target_index = len(self._pending_state.checkpoints)
        if target_index >= len(previous.checkpoints):
            raise InputError(option, " got more targets than the previous fit had.")
        return previous.checkpoints[target_index]

    def _fit_variational(
        self,
        create_trainer: Callable[[], NetworkTrainer],
        checkpoint: Checkpoint | None,
        observations: Observations,
        likelihood: Likelihood,
        rng: np.random.RandomState,
    ) -> NetworkFit:
        """Fit one network, from ``checkpoint`` or else from ``n_init`` random starts."""
        if checkpoint is not None:
            trainer = create_trainer()
            history = resume_fit(trainer, checkpoint, observations, likelihood, rng)
            return NetworkFit(trainer, history)
        return fit_with_restarts(
            create_trainer, observations, likelihood, rng, self.n_init, self.min_evidence
        )

    def _finalize_output(self, fit: NetworkFit, rng: np.random.RandomState) -> OutputFit:
        """Turn a variational ``fit`` into a member and its noise model, sampling if requested."""
        trainer, history = fit
        likelihood = trainer.inference.likelihood
        noise = None
        if isinstance(likelihood, GaussianLikelihood):
            total_weight = float(trainer.inference.observations.weights.sum())
            noise = StudentNoise.from_likelihood(likelihood, total_weight)
        member: Member
        if self.inference == "gibbs":
            options = sampling.SamplingOptions(
                self.n_chains, self.n_draws, self.n_jobs, self.verbose
            )
            member, noise_precisions = sampling.sample_network(trainer, options, rng)
            converged = sampling.has_mixed(member)
            if noise is not None:
                noise = replace(noise, constant=float(np.mean(1.0 / noise_precisions)))
        else:
            member = trainer.to_member()
            converged = history.converged
        collapsed = is_collapsed(trainer)
        return OutputFit(
            member=member,
            noise=noise,
            checkpoint=create_checkpoint(trainer),
            elbos=np.array(history.elbos),
            converged=bool(converged) and not collapsed,
            collapsed=collapsed,
        )

    def _warn_if_unreliable(self) -> None:
        """Warn if the fit of this estimator's only target collapsed, or its chains did not mix."""
        if self.collapsed_:
            message = COLLAPSE_MESSAGE
        elif self.inference == "gibbs" and not self.converged_:
            message = (
                f"The Gibbs chains have not mixed: R-hat is {self.r_hat_:.2f} (at most "
                f"{sampling.MAX_R_HAT} is expected), and the effective sample size is "
                f"{self.effective_sample_size_:.0f} (at least "
                f"{sampling.MIN_EFFECTIVE_SAMPLE_SIZE:.0f} is expected). Raise n_draws."
            )
        else:
            return
        warnings.warn(message, ConvergenceWarning, skip_file_prefixes=(PACKAGE_DIRECTORY,))


def _resolve_input_order(input_order: Any, schema: Schema) -> list[int]:
    """Return the positions of the inputs in ``input_order``, which must list each exactly once."""
    indices = [get_input_index(schema, name) for name in input_order]
    if sorted(indices) != list(range(len(schema.names))):
        raise InputError(
            Option("input_order"), f" must list each of the {len(schema.names)} inputs once."
        )
    return indices


def _summarize_outputs(fits: list[OutputFit]) -> NetworkSummary:
    posteriors = [fit.checkpoint.state.posterior for fit in fits]
    return NetworkSummary(
        rank_precisions=[posterior.rank_precisions for posterior in posteriors],
        feature_precisions=[
            [factor.feature_precision for factor in posterior.factors] for posterior in posteriors
        ],
        elbos=[fit.elbos for fit in fits],
        sweeps=max(len(fit.elbos) for fit in fits),
        converged=all(fit.converged for fit in fits),
        collapsed=any(fit.collapsed for fit in fits),
    )
