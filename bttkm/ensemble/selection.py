"""Forward selection: a candidate joins the stack if it removes enough of the out-of-fold loss."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from bttkm.ensemble.candidates import Candidate
from bttkm.ensemble.options import EnsembleOptions
from bttkm.ensemble.stacking import Stack, fit_stack
from bttkm.members.additive.learner import AdditiveLearner
from bttkm.members.base import Learner
from bttkm.members.network.ordering import MAX_ORDERED_INPUTS, estimate_dataset_interactions
from bttkm.members.registry import MEMBER_TYPES
from bttkm.members.task import get_fold_numbers
from bttkm.model.regression import NOISE_FREE_ROWS
from bttkm.tuning import MIN_IMPROVEMENT, MIN_STACK_WEIGHT
from bttkm.typing import Array

MAX_MODEL_BYTES = 6e6


class ForwardSelection:
    """The selection under one family. It is the `bttkm.members.base.SelectionState` of proposers.

    ``stack`` weights the components of the ``accepted`` candidates, on all validation rows.
    """

    def __init__(self, baseline: AdditiveLearner, options: EnsembleOptions) -> None:
        self.task = baseline.task
        self.baseline = baseline
        self.accepted: list[Candidate] = []
        self._options = options
        self._fold_numbers = get_fold_numbers(self.task.folds)
        self._improvements: dict[Learner, float] = {}
        self.stack = self._fit_stack(self.task.validation_mask, [])
        self._constant_loss = self.stack.loss
        self._candidates = self._iter_candidates()
        self._pending: Candidate | None = None

    @property
    def has_additive_member(self) -> bool:
        return self.is_accepted(self.baseline)

    @property
    def oof_latent(self) -> Array:
        return self.stack.latent

    @property
    def unexplained_fraction(self) -> float:
        return self.stack.loss / self._constant_loss

    @property
    def improvement_over_additive(self) -> float:
        if not self.has_additive_member or len(self._improvements) == 1:
            return 1.0
        additive_fraction = 1.0 - self._improvements[self.baseline]
        return 1.0 - self.unexplained_fraction / max(additive_fraction, 1e-300)

    @property
    def is_noise_free(self) -> bool:
        is_small = self.unexplained_fraction * len(self.task.dataset) < NOISE_FREE_ROWS
        return self.task.family.has_dispersion and is_small

    @property
    def interpolates(self) -> bool:
        return any(candidate.learner.interpolates for candidate in self.accepted)

    @cached_property
    def interactions(self) -> Array:
        dataset = self.task.dataset
        if dataset.input_count <= MAX_ORDERED_INPUTS:
            for candidate in reversed(self.accepted):
                if (interactions := candidate.learner.estimate_interactions()) is not None:
                    return interactions
        return estimate_dataset_interactions(dataset, np.random.RandomState(self.task.seed))

    def is_accepted(self, learner: Learner) -> bool:
        return any(candidate.learner is learner for candidate in self.accepted)

    def get_improvement(self, learner: Learner) -> float:
        return self._improvements.get(learner, 0.0)

    def get_component_weights(self) -> list[Array]:
        """Return the stack's weights, split into those of each accepted candidate."""
        counts = [len(candidate.components) for candidate in self.accepted]
        return np.split(self.stack.weights, np.cumsum(counts)[:-1])

    def evaluate_next(self, only_compared: bool = False) -> bool:
        """Evaluate the next proposed candidate, and return whether there was one.

        With ``only_compared``, stop before a candidate that takes no part in comparing families.
        """
        candidate = self._pending or next(self._candidates, None)
        self._pending = None
        if candidate is None:
            return False
        if only_compared and self.accepted and not candidate.learner.compares_families:
            self._pending = candidate
            return False
        self._evaluate_candidate(candidate)
        return True

    def drop_light_candidates(self) -> None:
        """Drop the candidates with under `MIN_STACK_WEIGHT` of the weight, and stack the rest.

        An interpolating candidate stands alone if that halves the median loss. Its out-of-fold
        error comes from a few rows and vanishes in the final fit, where the others would only harm.
        """
        min_weight = MIN_STACK_WEIGHT * self.stack.weights.sum()
        weighted = zip(self.accepted, self.get_component_weights(), strict=True)
        kept = [candidate for candidate, weights in weighted if weights.sum() >= min_weight]
        for candidate in (candidate for candidate in kept if candidate.learner.interpolates):
            latent = candidate.components[0][:, self.task.validation_mask]
            if 2.0 * self._compute_median_loss(latent) < self._compute_median_loss(
                self.stack.latent
            ):
                self.accepted = [candidate]
                self.stack = Stack(np.ones(1), latent, self.stack.loss)
                return
        if len(kept) < len(self.accepted):
            self.accepted = kept
            self.stack = self._fit_stack(self.task.validation_mask, kept)

    def drop_redundant_candidates(self) -> None:
        """Drop, last first, each candidate without which the loss rises by under `MIN_IMPROVEMENT`.

        On a large table, such a member costs more time in the final fit and in prediction than its
        gain is worth.
        """
        max_loss = (1.0 + MIN_IMPROVEMENT) * self.stack.loss
        for candidate in self.accepted[:0:-1]:
            others = [other for other in self.accepted if other is not candidate]
            stack = self._fit_stack(self.task.validation_mask, others)
            if stack.loss < max_loss:
                self.accepted = others
                self.stack = stack

    def _compute_median_loss(self, latent: Array) -> float:
        targets = self.task.dataset.targets[:, self.task.validation_mask]
        return float(np.median(self.task.family.compute_deviances(targets, latent)))

    def _iter_candidates(self) -> Iterator[Candidate]:
        for member_type, proposers in MEMBER_TYPES.items():
            if self._options.member_types is None or member_type in self._options.member_types:
                for propose_learners in proposers:
                    for learner in propose_learners(self):
                        yield Candidate(member_type, learner)

    def _evaluate_candidate(self, candidate: Candidate) -> None:
        """Accept ``candidate`` if it improves the stack by its ``min_improvement``.

        A costly candidate must reach that on the first fold, before the other folds are fitted.
        """
        learner = candidate.learner
        threshold = learner.min_improvement
        if self.accepted and learner.is_costly:
            if not self._has_capacity(candidate):
                return
            if self._stack_candidate(candidate, 1)[1] <= threshold:
                return
            threshold = 0.0  # its time is spent after the next line, so any improvement is enough
        stack, improvement = self._stack_candidate(candidate, len(self.task.folds))
        self._improvements[learner] = improvement
        if not candidate.has_failed and (improvement > threshold or not self.accepted):
            self.accepted = self._add_candidate(candidate)
            self.stack = stack

    def _add_candidate(self, candidate: Candidate) -> list[Candidate]:
        """Return the accepted candidates with ``candidate``, and without one that it supersedes."""
        superseded = candidate.learner.supersedes
        return [*(other for other in self.accepted if other.learner is not superseded), candidate]

    def _has_capacity(self, candidate: Candidate) -> bool:
        """Return whether one more costly candidate fits the limits on members and on file size."""
        costly_count = sum(accepted.learner.is_costly for accepted in self.accepted)
        byte_count = sum(other.learner.byte_count for other in (candidate, *self.accepted))
        if costly_count == self._options.max_round_count:
            return False
        return costly_count == 0 or byte_count < MAX_MODEL_BYTES

    def _stack_candidate(self, candidate: Candidate, fold_count: int) -> tuple[Stack, float]:
        """Add ``candidate`` to the stack on ``fold_count`` folds; also return the improvement.

        The improvement is the fraction of the loss that the candidate removes.
        """
        candidate.predict_folds(fold_count)
        if candidate.has_failed:
            return self.stack, 0.0
        rows = (self._fold_numbers >= 0) & (self._fold_numbers < fold_count)
        is_complete = fold_count >= len(self.task.folds)
        before = self.stack if is_complete else self._fit_stack(rows, self.accepted)
        after = self._fit_stack(rows, self._add_candidate(candidate))
        # One more fitted weight lowers the deviance by one dispersion in expectation.
        dispersion = after.loss if self.task.family.has_dispersion else 1.0
        complexity_penalty = dispersion / self.task.dataset.weights[rows].sum()
        return after, 1.0 - (after.loss + complexity_penalty) / before.loss

    def _fit_stack(self, rows: np.ndarray, candidates: list[Candidate]) -> Stack:
        family = self.task.family
        dataset = self.task.dataset.select_rows(rows)
        if not candidates:
            constant = family.intercept + np.zeros(len(dataset))
            return Stack(np.empty(0), constant, family.compute_loss(dataset, constant))
        latents = np.concatenate([candidate.components[..., rows] for candidate in candidates])
        row_fraction = len(dataset) / len(self.task.dataset)
        optimism = np.repeat(
            [row_fraction * candidate.learner.optimism for candidate in candidates],
            [len(candidate.components) for candidate in candidates],
        )
        return fit_stack(family, dataset, latents, optimism)
